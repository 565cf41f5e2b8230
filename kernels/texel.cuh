/* Texels whose size is known only at run time. */
#ifndef WEIR_KERNELS_TEXEL_CUH
#define WEIR_KERNELS_TEXEL_CUH

#include "block.cuh"

/* The bits of a texel of up to 16 bytes, from the lowest of `x` on. The rest are zero. */
typedef weir_uint4 texel;

SPECIALIZED texel texel_read(weir_surf surface, weir_at at, uint32_t bytes) {
    texel value = {0, 0, 0, 0};
    if (bytes == 16) {
        value = weir_surf_read_u32x4(surface, at);
    } else if (bytes == 8) {
        weir_uint2 pair = weir_surf_read_u32x2(surface, at);
        value.x = pair.x;
        value.y = pair.y;
    } else if (bytes == 4) {
        value.x = weir_surf_read_u32(surface, at);
    } else if (bytes == 2) {
        value.x = weir_surf_read_u16(surface, at);
    } else {
        value.x = weir_surf_read_u8(surface, at);
    }
    return value;
}

SPECIALIZED void texel_write(weir_surf surface, weir_at at, uint32_t bytes, texel value) {
    weir_uint2 pair = {value.x, value.y};
    if (bytes == 16)
        weir_surf_write_u32x4(surface, at, value);
    else if (bytes == 8)
        weir_surf_write_u32x2(surface, at, pair);
    else if (bytes == 4)
        weir_surf_write_u32(surface, at, value.x);
    else if (bytes == 2)
        weir_surf_write_u16(surface, at, (uint16_t)value.x);
    else
        weir_surf_write_u8(surface, at, (uint8_t)value.x);
}

/* Splits a texel into channels of 8, 16 or 32 bits. */
SPECIALIZED void texel_split(texel value, uint32_t bits, uint32_t channels[4]) {
    channels[0] = bits == 8 ? value.x & 0xff : bits == 16 ? value.x & 0xffff : value.x;
    channels[1] = bits == 8 ? value.x >> 8 & 0xff : bits == 16 ? value.x >> 16 : value.y;
    channels[2] = bits == 8 ? value.x >> 16 & 0xff : bits == 16 ? value.y & 0xffff : value.z;
    channels[3] = bits == 8 ? value.x >> 24 : bits == 16 ? value.y >> 16 : value.w;
}

SPECIALIZED texel texel_join(const uint32_t c[4], uint32_t bits) {
    texel narrow = {c[0] | c[1] << 8 | c[2] << 16 | c[3] << 24, 0, 0, 0};
    texel middle = {c[0] | c[1] << 16, c[2] | c[3] << 16, 0, 0};
    texel wide = {c[0], c[1], c[2], c[3]};
    return bits == 8 ? narrow : bits == 16 ? middle : wide;
}

#endif
