/*
 * The weighted mean of some texels, with the same bits on every device.
 *
 * Integers are summed exactly and rounded once, with halves going up. Floats are summed as doubles,
 * and each multiply-add is an explicit fma(), which leaves a compiler nothing to contract.
 */
#ifndef WEIR_KERNELS_MIP_MEAN_CUH
#define WEIR_KERNELS_MIP_MEAN_CUH

#include "mip_params.h"
#include "mip_srgb.cuh"
#include "texel.cuh"

/* An area, a 32-bit alpha and a 32-bit colour multiply to more than 64 bits. */
__extension__ typedef unsigned __int128 wide_uint;

/*
 * Integer and float sums both hold colour times area and, if asked for, colour times area and
 * alpha.
 */
typedef struct integer_sums {
    wide_uint plain[4];
    wide_uint weighted[3];
    wide_uint coverage;
} integer_sums;

typedef struct float_sums {
    double plain[4];
    double weighted[3];
    double coverage;
} float_sums;

/* Patches across a strip. With RGBA8 those are the 64 bytes of an array's tile. */
enum { MIP_STRIP = 4 };

/* A format that is all constants. */
SPECIALIZED weir__mip_format mip_common(uint32_t channel_bits, uint32_t num_channels,
                                        uint32_t sum_bits, uint32_t is_srgb) {
    const weir__mip_format format = {
        WEIR_CPU_2D, channel_bits, num_channels, sum_bits, 0, 0, is_srgb, 0};
    return format;
}

SPECIALIZED uint32_t mip_texel_bytes(weir__mip_format format) {
    return format.channel_bits == WEIR__MIP_PACKED_BITS
               ? 4
               : format.channel_bits / 8 * format.num_channels;
}

/* `bits` is a constant in each kernel, so the parts of a sum above it cost nothing. */
SPECIALIZED wide_uint multiply_add(uint64_t weight, uint32_t value, wide_uint sum, uint32_t bits) {
    if (bits == 32)
        return (uint32_t)weight * value + (uint32_t)sum;
    if (bits <= 64)
        return weight * value + (uint64_t)sum;
    return (wide_uint)weight * value + sum;
}

SPECIALIZED uint32_t divide_rounded(wide_uint sum, wide_uint total, uint32_t bits) {
    if (bits == 32)
        return ((uint32_t)sum + (uint32_t)total / 2) / (uint32_t)total;
    /*
     * A GPU divides 64-bit integers slowly. With half added, the quotient is further from a whole
     * number than the two roundings can move it, so this is exact.
     */
    if (bits == WEIR__MIP_DOUBLE_BITS) {
        const uint64_t halves = 2 * ((uint64_t)sum + (uint64_t)total / 2) + 1;
        return (uint32_t)((double)halves * (0.5 / (double)(uint64_t)total));
    }
    if (bits == 64)
        return (uint32_t)(((uint64_t)sum + (uint64_t)total / 2) / (uint64_t)total);
    return (uint32_t)((sum + total / 2) / total);
}

/* Flipping this bit moves signed values into unsigned ones in the same order, and back. */
SPECIALIZED uint32_t sign_bit(weir__mip_format format) {
    return format.is_signed << (format.channel_bits - 1);
}

/* As the texture unit has it, the last of two or four channels is alpha. */
SPECIALIZED bool is_light(weir__mip_format format, uint32_t channel) {
    return format.is_srgb && channel < (format.num_channels == 4 ? 3U : 1U);
}

/* Splits a texel into the numbers that are averaged. */
SPECIALIZED void integer_decode(texel value, weir__mip_format format, uint32_t channels[4]) {
    const uint32_t sign = sign_bit(format);
    texel_split(value, format.channel_bits, channels);
    UNROLLED for (uint32_t c = 0; c < 4; c++) {
        if (format.channel_bits == WEIR__MIP_PACKED_BITS)
            channels[c] = value.x >> 10 * c & 0x3ff;
        /* The two lowest SNORM codes both mean -1. */
        if (format.is_snorm && channels[c] == sign)
            channels[c]++;
        if (is_light(format, c))
            channels[c] = srgb_decode(channels[c]);
    }
}

SPECIALIZED texel integer_encode(uint32_t c[4], weir__mip_format format) {
    UNROLLED for (uint32_t i = 0; i < 3; i++) {
        if (is_light(format, i))
            c[i] = srgb_encode(c[i]);
    }
    const texel packed = {c[0] | c[1] << 10 | c[2] << 20 | c[3] << 30, 0, 0, 0};
    return format.channel_bits == WEIR__MIP_PACKED_BITS ? packed
                                                        : texel_join(c, format.channel_bits);
}

SPECIALIZED void integer_add(integer_sums *sums, weir__mip_format format, texel value,
                             uint64_t area) {
    const uint32_t bits = format.sum_bits, sign = sign_bit(format);
    uint32_t channels[4];
    integer_decode(value, format, channels);
    UNROLLED for (uint32_t c = 0; c < 4; c++) {
        if (c < format.num_channels)
            sums->plain[c] = multiply_add(area, channels[c] ^ sign, sums->plain[c], bits);
    }
    if (!format.is_alpha_weighted || channels[3] & sign)
        return;
    const uint64_t weight = area * channels[3];
    sums->coverage = multiply_add(weight, 1, sums->coverage, bits);
    UNROLLED for (uint32_t c = 0; c < 3; c++) {
        sums->weighted[c] = multiply_add(weight, channels[c] ^ sign, sums->weighted[c], bits);
    }
}

SPECIALIZED texel integer_mean(const integer_sums *sums, weir__mip_format format, uint64_t area) {
    uint32_t channels[4] = {0, 0, 0, 0};
    UNROLLED for (uint32_t c = 0; c < 4; c++) {
        const bool is_weighted = c < 3 && sums->coverage != 0;
        /*
         * If every alpha is zero, so are the weighted sums, and adding the plain sum selects it. A
         * conditional that picks one of the two hangs nvcc 12.8.
         */
        const wide_uint sum = (c < 3 ? sums->weighted[c] : 0) + (is_weighted ? 0 : sums->plain[c]);
        if (c < format.num_channels)
            channels[c] = sign_bit(format) ^
                          divide_rounded(sum, is_weighted ? sums->coverage : area, format.sum_bits);
    }
    return integer_encode(channels, format);
}

SPECIALIZED double float_decode(uint32_t channel, uint32_t bits) {
    return bits == 16 ? weir_half_to_float((uint16_t)channel) : weir_bits_float(channel);
}

WEIR_DEVICE uint32_t float_encode(double value, uint32_t bits) {
    const float nearest = (float)value;
    uint32_t word = weir_float_bits(nearest);
    if (bits == 16) {
        /* Rounding to odd on the way keeps the second rounding from meeting a false tie. */
        const double back = nearest;
        word = (word - (fabs(back) > fabs(value) ? 1U : 0U)) | (back != value ? 1U : 0U);
        word = weir_float_to_half(weir_bits_float(word));
    }
    /* Devices differ in which NaN they make. */
    return !isnan(nearest) ? word : bits == 16 ? 0x7fffU : 0x7fffffffU;
}

SPECIALIZED void float_add(float_sums *sums, weir__mip_format format, texel value, double area) {
    uint32_t channels[4];
    double values[4] = {0, 0, 0, 0};
    texel_split(value, format.channel_bits, channels);
    UNROLLED for (uint32_t c = 0; c < 4; c++) {
        if (c < format.num_channels) {
            values[c] = float_decode(channels[c], format.channel_bits);
            sums->plain[c] = fma(area, values[c], sums->plain[c]);
        }
    }
    /* Skipping a transparent texel also keeps out an infinity or a NaN in its colour. */
    if (!format.is_alpha_weighted || !(values[3] > 0))
        return;
    sums->coverage = fma(area, values[3], sums->coverage);
    UNROLLED for (uint32_t c = 0; c < 3; c++) {
        sums->weighted[c] = fma(area * values[3], values[c], sums->weighted[c]);
    }
}

SPECIALIZED texel float_mean(const float_sums *sums, weir__mip_format format, double area) {
    uint32_t channels[4] = {0, 0, 0, 0};
    UNROLLED for (uint32_t c = 0; c < 4; c++) {
        const bool is_weighted = c < 3 && sums->coverage > 0;
        if (c < format.num_channels)
            channels[c] = float_encode((is_weighted ? sums->weighted[c] : sums->plain[c]) /
                                           (is_weighted ? sums->coverage : area),
                                       format.channel_bits);
    }
    return texel_join(channels, format.channel_bits);
}

#endif
