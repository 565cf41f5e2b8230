"""weir_blit's filters against OpenCV, Pillow and PyTorch, and its colours against ffmpeg.

Each comparison prints its largest difference, in steps of an 8-bit colour.
"""

import ctypes as c
import importlib
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import binding as weir
import images as im

try:
    import numpy as np
except ModuleNotFoundError as error:
    weir.skip(error)

device = os.environ.setdefault("WEIR_DEVICE", "cpu")
is_gpu = device.startswith("cuda:")
if is_gpu and int(device.removeprefix("cuda:")) >= weir.lib.weir_count_gpus():
    weir.skip(f"there is no {device}")
context = weir.make("context_create", None)
stream = weir.make("stream_create", context, None)
random = np.random.default_rng(15)
failures = []

FILTERS = {
    "nearest": im.NEAREST,
    "bilinear": im.BILINEAR,
    "bicubic": im.BICUBIC,
    "antialias": im.ANTIALIAS,
}
# The source's size, its region, and the result's size.
RESIZES = [
    ((96, 54), None, (32, 18)),
    ((64, 48), None, (32, 24)),
    ((101, 67), None, (37, 29)),
    ((640, 359), None, (23, 11)),
    ((31, 17), None, (31, 17)),
    ((16, 12), None, (64, 48)),
    ((23, 19), None, (101, 53)),
    ((97, 13), None, (41, 59)),
    ((1, 1), None, (5, 3)),
    ((2, 3), None, (9, 7)),
    ((45, 33), None, (1, 1)),
    ((101, 67), (13, 7, 71, 45), (29, 19)),
    ((101, 67), (50, 31, 11, 9), (47, 38)),
    ((101, 67), (60, 40, 41, 27), (33, 35)),
]
# Floats differ by the rounding of a position, times an edge of 255. Bytes are rounded as well.
RESIZE_LIMITS = {np.float32: 0.03, np.uint8: 1}

MATRICES = {"bt601": im.BT601, "bt709": im.BT709, "bt2020": im.BT2020}
# Where the first chroma sample lies, in 256ths of a pixel from the centre of the first.
SITINGS = {im.LEFT: (0, 128), im.CENTER: (128, 128), im.TOP_LEFT: (0, 0)}
FORMATS = {"nv12": im.NV12, "yuv420p": im.I420, "p010le": im.P010, "yuyv422": im.YUYV}
COLOURS = list(itertools.product(MATRICES, (False, True), SITINGS))
WIDTH, HEIGHT = 96, 64
EXACTLY = "bilinear+accurate_rnd+full_chroma_int+full_chroma_inp+bitexact"


def as_memory(array):
    return (c.c_char * array.nbytes).from_buffer(array)


def blit(result, dst, pixels, source, **choices):
    """Fills the array `result`, which the fields `dst` describe, as `source` does `pixels`."""
    frame, tensor = (im.new_buffer(context, array.nbytes) for array in (pixels, result))
    weir.copy(stream, frame, as_memory(pixels))
    sources = [im.Image(span=weir.span(frame), **source)]
    im.blit(stream, im.Image(span=weir.span(tensor), **dst), sources, **choices)
    weir.copy(stream, as_memory(result), tensor)
    weir.call("stream_sync", stream)
    weir.release(frame, tensor)
    return result


def to_rgb(pixels, source, size, kind, **choices):
    dst = {"width": size[0], "height": size[1], "type": im.U8 if kind is np.uint8 else im.F32}
    return blit(np.zeros((size[1], size[0], 3), kind), dst, pixels, source, **choices)


def differ(ours, theirs):
    assert ours.shape == theirs.shape
    return np.nan_to_num(np.abs(ours.astype(float) - theirs), nan=np.inf)


def judge(name, differences, limit):
    """`differences` has the largest of each case."""
    case = max(differences, key=differences.get)
    verdict = "passed" if differences[case] <= limit else "FAILED"
    print(f"{verdict}: {name}: {differences[case]:.3g} of {limit} allowed, at {case}")
    if verdict == "FAILED":
        failures.append(name)


def find_ties(old, new):
    """The results whose centre lies just between two pixels, where rounding picks either."""
    return (2 * np.arange(new) + 1) * old % (2 * new) == 0


def compare_resizes(library, resize, filters, kinds=tuple(RESIZE_LIMITS)):
    for name, kind in itertools.product(filters, kinds):
        differences = {}
        for (width, height), region, size in RESIZES:
            pixels = random.integers(0, 256, (height, width, 3), np.uint8)
            x, y, columns, rows = region or (0, 0, width, height)
            source = {"width": width, "height": height, "region": region or ()}
            ours = to_rgb(pixels, source, size, kind, filter=FILTERS[name])
            theirs = resize(pixels[y : y + rows, x : x + columns].astype(kind), size, name)
            difference = differ(ours, theirs.clip(0, 255))
            if name == "nearest":
                difference[find_ties(rows, size[1]) & (rows % size[1] != 0)] = 0
                difference[:, find_ties(columns, size[0]) & (columns % size[0] != 0)] = 0
            differences[(width, height), region, size] = difference.max()
        limit = 0 if name == "nearest" else RESIZE_LIMITS[kind]
        judge(f"{name} is {library}'s, in {kind.__name__}", differences, limit)


def filters_equal_opencv(cv2):
    modes = {"bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}

    def resize(pixels, size, name):
        return cv2.resize(pixels, size, interpolation=modes[name])

    compare_resizes("OpenCV", resize, modes)


def filters_equal_pillow(pillow):
    modes = {"nearest": pillow.NEAREST, "antialias": pillow.BILINEAR}

    def resize(pixels, size, name):
        planes = [pillow.fromarray(pixels[..., i].copy()) for i in range(3)]
        return np.dstack([np.asarray(plane.resize(size, modes[name])) for plane in planes])

    compare_resizes("Pillow", resize, modes)


def filters_equal_pytorch(torch):
    modes = {
        "nearest": {"mode": "nearest-exact"},
        "bilinear": {"mode": "bilinear", "align_corners": False},
        "bicubic": {"mode": "bicubic", "align_corners": False},
        "antialias": {"mode": "bilinear", "align_corners": False, "antialias": True},
    }

    def resize(pixels, size, name):
        batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous()
        resized = torch.nn.functional.interpolate(batch, size[::-1], **modes[name])
        return resized[0].permute(1, 2, 0).numpy()

    compare_resizes("PyTorch", resize, modes, [np.float32])


def describe(side, name, matrix, is_full_range, siting):
    """The fields of a weir_image, and the same as options of ffmpeg's scale filter."""
    fields = {"format": FORMATS[name], "width": WIDTH, "height": HEIGHT, "siting": siting}
    fields |= {"matrix": MATRICES[matrix], "is_full_range": is_full_range}
    x, y = SITINGS[siting]
    words = f"{side}_color_matrix={matrix}:{side}_range={'pc' if is_full_range else 'tv'}"
    return fields, f"{words}:{side}_h_chr_pos={x}:{side}_v_chr_pos={0 if name == 'yuyv422' else y}"


def run_ffmpeg(program, pixels, old_format, new_format, scalings):
    """Gives the bytes of each scaling. They share one process, as ffmpeg is slow to start."""
    command = [program, "-v", "error", "-f", "rawvideo", "-pix_fmt", old_format]
    command += ["-s", f"{WIDTH}x{HEIGHT}", "-i", "pipe:0"]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(i)) for i in range(len(scalings))]
        for path, scaling in zip(paths, scalings, strict=True):
            command += ["-vf", f"scale={scaling}:flags={EXACTLY},format={new_format}"]
            command += ["-f", "rawvideo", path]
        subprocess.run(command, input=pixels.tobytes(), check=True, timeout=weir.PATIENCE_S)
        return [np.fromfile(path, np.uint8) for path in paths]


def make_noise(name):
    """Noise shows any shift of the chroma. It stays short of where swscale's sums overflow."""
    count = WIDTH * HEIGHT
    luma, chroma = random.integers(16 * 4, 236 * 4, count), random.integers(48 * 4, 208 * 4, count)
    if name == "yuyv422":
        return (np.stack([luma, chroma], 1) >> 2).astype(np.uint8)
    samples = np.concatenate([luma, chroma[: count // 2]])
    return (samples << 6).astype("<u2") if name == "p010le" else (samples >> 2).astype(np.uint8)


def colours_equal_ffmpeg(program):
    # swscale's bilinear filter widens as it shrinks.
    sizes = {"as it is": (WIDTH, HEIGHT), "enlarged": (192, 128), "shrunk": (32, 16)}
    for name in FORMATS:
        pixels = make_noise(name)
        cases = list(itertools.product(sizes, COLOURS))
        sources, scalings = [], []
        for change, colour in cases:
            fields, words = describe("in", name, *colour)
            sources.append(fields)
            scalings.append(f"{sizes[change][0]}:{sizes[change][1]}:{words}")
        # For packed RGB of the same height, swscale takes a shortcut with the rows of chroma.
        results = run_ffmpeg(program, pixels, name, "gbrp", scalings)
        differences = {}
        for (change, colour), source, theirs in zip(cases, sources, results, strict=True):
            how = im.ANTIALIAS if change == "shrunk" else im.BILINEAR
            ours = to_rgb(pixels, source, sizes[change], np.float32, filter=how)
            difference = differ(ours, np.dstack(theirs.reshape(3, *ours.shape[:2])[[2, 0, 1]]))
            # At an edge, swscale repeats the last pixel where Pillow drops the weights.
            inside = difference[1:-1, 1:-1] if change == "shrunk" else difference
            differences.setdefault(colour[1], {})[change, colour] = inside.max()
        judge(f"{name} of limited range has ffmpeg's colours", differences[False], 0.6)
        # swscale takes 1,020 for the white of 10 bits, where the standards have 1,023.
        limit = 1.35 if name == "p010le" else 0.6
        judge(f"{name} of full range has ffmpeg's colours", differences[True], limit)


def encoding_equals_ffmpeg(program):
    # On slopes, all filters that halve the chroma agree, and a shift by half a pixel shows.
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    period = 32
    ramps = [x % period, y % period, (period - 1 - x % period + y % period) // 2]
    pixels = (np.dstack(ramps) * 8).astype(np.uint8)
    is_sloped = np.all([np.isin(at[::2, ::2] % period, range(2, period - 3)) for at in (x, y)], 0)
    described = [describe("out", "nv12", *colour) for colour in COLOURS]
    results = run_ffmpeg(program, pixels, "rgb24", "nv12", [words for _, words in described])
    lumas, chromas = {}, {}
    for colour, (dst, _), theirs in zip(COLOURS, described, results, strict=True):
        ours = blit(np.zeros_like(theirs), dst, pixels, {"width": WIDTH, "height": HEIGHT})
        luma, chroma = np.split(differ(ours, theirs), [WIDTH * HEIGHT])
        lumas[colour] = luma.max()
        chromas[colour] = chroma.reshape(HEIGHT // 2, WIDTH // 2, 2)[is_sloped].max()
    judge("RGB to NV12 has ffmpeg's luma", lumas, 1)
    judge("RGB to NV12 has ffmpeg's chroma", chromas, 1)


def find_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


tests = [
    (filters_equal_opencv, "OpenCV", find_module("cv2")),
    (filters_equal_pillow, "Pillow", find_module("PIL.Image")),
    (colours_equal_ffmpeg, "ffmpeg", shutil.which("ffmpeg")),
    (encoding_equals_ffmpeg, "ffmpeg", shutil.which("ffmpeg")),
]
if is_gpu:
    tests.append((filters_equal_pytorch, "PyTorch", find_module("torch")))
for test, name, reference in tests:
    if reference:
        test(reference)
    else:
        print(f"skipped: {test.__name__}: {name} is missing")
weir.release(stream, context)
weir.lib.weir_wait_for_teardown()
assert not failures, failures
if not any(reference for _, _, reference in tests):
    weir.skip("every reference is missing")
