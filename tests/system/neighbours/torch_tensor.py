"""NV12 frames to a tensor that PyTorch takes through DLPack, against PyTorch's preprocessing."""

import ctypes as c

import binding as weir
import images as im

torch, ordinal = weir.start("torch")
torch.cuda.set_device(ordinal)
torch.manual_seed(15)
functional = torch.nn.functional
context = weir.make("context_create", None)
stream = weir.make("stream_create", context, None)

SIDE, BAR = 640, 114
MEANS, DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Widths and heights, whose pictures and bars in the tensor are whole pixels.
SIZES = [(1920, 1080), (1280, 720), (720, 1280), (320, 240), (1000, 500)]
# weir's name, DLPack's, and the steps of a colour that are allowed for rounding.
TYPES = {
    torch.float32: (im.F32, (2, 32), 0.2),
    torch.float16: (im.F16, (2, 16), 0.25),
    torch.bfloat16: (im.BF16, (4, 16), 0.7),
}


def per_channel(values):
    return torch.tensor(values, device="cuda").view(1, 3, 1, 1)


def with_weir(frames, dtype, siting):
    """`frames` stay in use until the result is ready. Nothing here waits for it."""
    sample, dlpack_type, _ = TYPES[dtype]
    shape = (len(frames), 3, SIDE, SIDE)
    tensor = im.new_buffer(context, torch.Size(shape).numel() * dlpack_type[1] // 8)
    sources = [
        im.Image(
            format=im.NV12,
            width=frame.shape[1],
            height=frame.shape[0] * 2 // 3,
            span=weir.span((c.c_char * frame.numel()).from_address(frame.data_ptr())),
            matrix=im.BT709,
            siting=siting,
        )
        for frame in frames
    ]
    im.blit(
        stream,
        im.Image(im.RGB_PLANAR, SIDE, SIDE, sample, weir.span(tensor)),
        sources,
        fit=im.LETTERBOX,
        fill=(BAR,) * 3,
        scale=tuple(1 / (255 * deviation) for deviation in DEVIATIONS),
        offset=tuple(-mean / deviation for mean, deviation in zip(MEANS, DEVIATIONS, strict=True)),
    )
    result = torch.from_dlpack(weir.Offer(context, stream, ordinal, tensor, shape, dlpack_type))
    assert result.data_ptr() == weir.lib.weir_buffer_get_address(tensor), "it was copied"
    assert (result.dtype, tuple(result.shape)) == (dtype, shape)
    weir.release(tensor)
    return result


def to_rgb(luma, chroma):
    grey = (luma - 16) * (255 / 219)
    u, v = ((chroma - 128) * (255 / 224)).split(1, dim=1)
    colours = [grey + 1.5748 * v, grey - 0.187324 * u - 0.468124 * v, grey + 1.8556 * u]
    return torch.cat(colours, dim=1).clamp(0, 255)


def resize(planes, size):
    return functional.interpolate(planes, size, mode="bilinear", align_corners=False)


def resize_then_convert(luma, chroma, size):
    return to_rgb(resize(luma, size), resize(chroma, size))


def convert_then_resize(luma, chroma, size):
    return resize(to_rgb(luma, functional.interpolate(chroma, scale_factor=2.0)), size)


def with_pytorch(frame, make_picture):
    height, width = frame.shape[0] * 2 // 3, frame.shape[1]
    samples = frame.cuda().float()
    luma = samples[None, None, :height]
    chroma = samples[height:].view(1, height // 2, width // 2, 2).permute(0, 3, 1, 2).contiguous()
    rows, columns = (extent * SIDE // max(width, height) for extent in (height, width))
    left, top = (SIDE - columns) // 2, (SIDE - rows) // 2
    picture = make_picture(luma, chroma, (rows, columns))
    boxed = functional.pad(picture, (left, left, top, top), value=BAR)
    return (boxed / 255 - per_channel(MEANS)) / per_channel(DEVIATIONS)


def expect_near(ours, frames, make_picture, limit):
    theirs = torch.cat([with_pytorch(frame, make_picture) for frame in frames])
    steps = ((ours.float() - theirs).abs() * 255 * per_channel(DEVIATIONS)).amax((1, 2, 3)).tolist()
    print(f"{ours.dtype}, {make_picture.__name__}: {max(steps):.3g} of {limit} steps of a colour")
    assert all(step <= limit for step in steps), steps


def noise_equals_resizing_each_plane():
    """PyTorch's resize puts chroma at the centre."""
    frames = [torch.randint(256, (h * 3 // 2, w), dtype=torch.uint8) for w, h in SIZES]
    for dtype, (_, _, limit) in TYPES.items():
        expect_near(with_weir(frames, dtype, im.CENTER), frames, resize_then_convert, limit)


def slopes_are_near_the_usual_recipe():
    """That repeats each chroma sample, which shifts it by up to half a step of these slopes."""

    def draw(width, height):
        y, x = torch.arange(height * 3 // 2)[:, None], torch.arange(width)
        luma = 16 + ((x + y[:height]) % 438 - 219).abs()
        chroma = 64 + ((x // 2 + y[height:] + x % 2 * 100) % 256 - 128).abs()
        return torch.cat([luma, chroma]).to(torch.uint8)

    frames = [draw(*size) for size in SIZES]
    expect_near(with_weir(frames, torch.float16, im.LEFT), frames, convert_then_resize, 3)


weir.run(noise_equals_resizing_each_plane, slopes_are_near_the_usual_recipe)
torch.cuda.synchronize()
weir.release(stream, context)
