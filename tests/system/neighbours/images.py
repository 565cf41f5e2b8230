"""weir/blit.h through ctypes."""

import ctypes as c

import binding as weir
from binding import POINTER, U32, U64

RGB, RGB_PLANAR, NV12, I420, P010, YUYV = 0, 4, 7, 8, 9, 10
U8, F16, BF16, F32 = range(4)
BT601, BT709, BT2020 = 1, 2, 3
LEFT, CENTER, TOP_LEFT = range(3)
STRETCH, LETTERBOX = 0, 1
BILINEAR, NEAREST, BICUBIC, ANTIALIAS = range(4)

Image = weir.struct(
    format=U32,
    width=U32,
    height=U32,
    type=U32,
    span=weir.Span,
    plane_offsets=U64 * 2,
    plane_pitches=U64 * 2,
    arrays=POINTER * 3,
    matrix=U32,
    is_full_range=U32,
    siting=U32,
    region=U32 * 4,
    quarter_turns=U32,
    is_flipped_x=U32,
    is_flipped_y=U32,
    reserved=U32 * 4,
)
Options = weir.struct(
    struct_size=U32,
    fit=U32,
    filter=U32,
    fill=c.c_float * 3,
    scale=c.c_float * 3,
    offset=c.c_float * 3,
    label=c.c_char_p,
)


def new_buffer(context, size):
    return weir.make("buffer_create", context, weir.options(weir.BufferOptions, size=size))


def blit(stream, dst, sources, **choices):
    batch = (Image * len(sources))(*sources)
    weir.call(
        "blit", stream, c.byref(dst), batch, U64(len(batch)), weir.options(Options, **choices)
    )
