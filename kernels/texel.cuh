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

/* Reads 16 bytes at a time. `at.x` counts runs of `count` texels, which fill whole such reads. */
SPECIALIZED void texel_read_run(weir_surf surface, weir_at at, uint32_t bytes, uint32_t count,
                                texel *run) {
    const uint32_t num_reads = count * bytes / 16;
    at.x *= (int32_t)num_reads;
    UNROLLED for (size_t i = 0; i < num_reads; i++, at.x++) {
        const texel all = weir_surf_read_u32x4(surface, at);
        const texel low = {all.x, all.y, 0, 0}, high = {all.z, all.w, 0, 0};
        const texel words[4] = {
            {all.x, 0, 0, 0}, {all.y, 0, 0, 0}, {all.z, 0, 0, 0}, {all.w, 0, 0, 0}};
        UNROLLED for (size_t j = 0; j < 16 / bytes; j++) {
            run[i * (16 / bytes) + j] = bytes == 16 ? all : bytes == 4 ? words[j] : j ? high : low;
        }
    }
}

/* For texels of 4 bytes or more. `at.x` counts pairs. */
SPECIALIZED void texel_write_pair(weir_surf surface, weir_at at, uint32_t bytes,
                                  const texel pair[2]) {
    const texel narrow = {pair[0].x, pair[1].x, 0, 0};
    const texel middle = {pair[0].x, pair[0].y, pair[1].x, pair[1].y};
    if (bytes < 16) {
        texel_write(surface, at, 2 * bytes, bytes == 4 ? narrow : middle);
        return;
    }
    at.x *= 2;
    texel_write(surface, at, bytes, pair[0]);
    at.x++;
    texel_write(surface, at, bytes, pair[1]);
}

/*
 * In shared memory, each word of the texels has a plane of its own, so that lanes spread over the
 * banks. The planes are `plane` words apart.
 */
SPECIALIZED void texel_keep(uint32_t *words, size_t plane, uint32_t bytes, texel value) {
    words[0] = value.x;
    if (bytes > 4)
        words[plane] = value.y;
    if (bytes > 8) {
        words[2 * plane] = value.z;
        words[3 * plane] = value.w;
    }
}

SPECIALIZED texel texel_recall(const uint32_t *words, size_t plane, uint32_t bytes) {
    const texel value = {words[0], bytes > 4 ? words[plane] : 0, bytes > 8 ? words[2 * plane] : 0,
                         bytes > 8 ? words[3 * plane] : 0};
    return value;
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
