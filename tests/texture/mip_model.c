#include "mip_model.h"

#include <math.h>

__extension__ typedef __int128 wide;

static bool is_float(weir_format format) {
    return format == WEIR_FORMAT_F16 || format == WEIR_FORMAT_F32;
}

static size_t count_images(const weir_array_options *options) {
    return (size_t)(options->num_layers ? options->num_layers : 1) * (options->is_cubemap ? 6 : 1);
}

static size_t count_texels(const weir_array_options *options, uint32_t level) {
    return count_images(options) * level_extent(options, level, 0) *
           level_extent(options, level, 1) * (options->depth ? level_extent(options, level, 2) : 1);
}

/* A 10-10-10-2 texel has four bytes for its four channels. */
static size_t bytes_of(weir_format format) {
    static const size_t sizes[] = {[WEIR_FORMAT_UNORM8] = 1,
                                   [WEIR_FORMAT_UNORM16] = 2,
                                   [WEIR_FORMAT_SNORM8] = 1,
                                   [WEIR_FORMAT_SNORM16] = 2,
                                   [WEIR_FORMAT_UNORM_10_10_10_2] = 1};
    return format <= WEIR_FORMAT_F32 ? channel_bytes(format) : sizes[format];
}

size_t model_level_bytes(const weir_array_options *options, uint32_t level) {
    return count_texels(options, level) * options->num_channels * bytes_of(options->format);
}

/* `index` counts channels. */
static uint32_t load_bits(weir_format format, const uint8_t *texels, size_t index) {
    uint32_t bits = 0;
    if (format == WEIR_FORMAT_UNORM_10_10_10_2) {
        memcpy(&bits, texels + index / 4 * 4, 4);
        return bits >> index % 4 * 10 & 1023;
    }
    const size_t size = bytes_of(format);
    memcpy(&bits, texels + index * size, size);
    return bits;
}

static void store_bits(weir_format format, uint8_t *texels, size_t index, uint32_t bits) {
    if (format == WEIR_FORMAT_UNORM_10_10_10_2) {
        uint32_t word;
        memcpy(&word, texels + index / 4 * 4, 4);
        word = (word & ~(1023U << index % 4 * 10)) | bits << index % 4 * 10;
        memcpy(texels + index / 4 * 4, &word, 4);
        return;
    }
    const size_t size = bytes_of(format);
    memcpy(texels + index * size, &bits, size);
}

double model_light(double code) {
    const double share = code / 255;
    return share <= 0.04045 ? share / 12.92 : pow((share + 0.055) / 1.055, 2.4);
}

/* The light of a code counted in halves, in the integer units that it is averaged in. */
static double whole_light(uint32_t half_codes) {
    static double known[511];
    if (known[half_codes] == 0)
        known[half_codes] = round(model_light(half_codes / 2.0) * 510 * 12.92 * 512);
    return known[half_codes];
}

static uint32_t nearest_code(uint32_t light) {
    uint32_t code = 0;
    for (uint32_t bit = 128; bit; bit /= 2)
        if (whole_light(2 * (code | bit) - 1) <= light)
            code |= bit;
    return code;
}

static double half_value(uint32_t bits) {
    const uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size =
        exponent ? ldexp(1024 + fraction, (int)exponent - 25) : ldexp(fraction, -24);
    return bits & 0x8000 ? -size : size;
}

static uint32_t nearest_half(double value) {
    const double size = fabs(value);
    uint32_t below = 0;
    for (uint32_t bit = 0x4000; bit; bit /= 2)
        if (half_value(below | bit) <= size)
            below |= bit;
    const double middle = (half_value(below) + half_value(below + 1)) / 2;
    const bool is_up = size > middle || (size == middle && below % 2);
    return (below + is_up) | (value < 0 ? 0x8000 : 0);
}

/* A double holds every format's values exactly. */
static double value_of(weir_format format, uint32_t bits) {
    float single;
    memcpy(&single, &bits, sizeof single);
    switch (format) {
    case WEIR_FORMAT_I8: return (int8_t)bits;
    case WEIR_FORMAT_I16: return (int16_t)bits;
    case WEIR_FORMAT_I32: return (int32_t)bits;
    case WEIR_FORMAT_SNORM8: return fmax((int8_t)bits, -127);
    case WEIR_FORMAT_SNORM16: return fmax((int16_t)bits, -32767);
    case WEIR_FORMAT_F16: return half_value(bits);
    case WEIR_FORMAT_F32: return single;
    default: return bits;
    }
}

static uint32_t float_bits(weir_format format, double value) {
    const float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return format == WEIR_FORMAT_F16 ? nearest_half(value) : bits;
}

typedef struct mean {
    wide sum, total;
    double float_sum, float_total;
} mean;

static void add(mean *m, weir_format format, int64_t area, double alpha, double value) {
    if (is_float(format)) {
        m->float_sum = fma((double)area * alpha, value, m->float_sum);
        m->float_total = fma((double)area, alpha, m->float_total);
    } else {
        m->sum += (wide)area * (int64_t)alpha * (int64_t)value;
        m->total += (wide)area * (int64_t)alpha;
    }
}

static uint32_t bits_of(const mean *m, weir_format format) {
    if (is_float(format))
        return float_bits(format, m->float_sum / m->float_total);
    if (m->total == 0)
        abort();
    /* The floor of the mean plus a half. */
    const wide top = 2 * m->sum + m->total, bottom = 2 * m->total;
    return (uint32_t)(top / bottom - (top % bottom < 0));
}

/* Laid over one length, how much texel `i` of `m` shares with texel `j` of `n`, in lowest terms. */
static int64_t overlap(int64_t i, int64_t m, int64_t j, int64_t n) {
    const int64_t start = i * n > j * m ? i * n : j * m;
    const int64_t end = (i + 1) * n < (j + 1) * m ? (i + 1) * n : (j + 1) * m;
    return (end - start) / (n % m ? 1 : m);
}

typedef struct step {
    const weir_array_options *options;
    const uint8_t *texels;
    int64_t from[3], to[3];
    const weir_mipgen_options *how;
} step;

static uint32_t reduce(const step *s, const int64_t at[3], uint32_t channel) {
    const weir_format format = s->options->format;
    const bool is_srgb = s->how->is_srgb && channel < (s->options->num_channels == 4 ? 3U : 1U);
    int64_t first[3], last[3];
    for (int axis = 0; axis < 3; axis++) {
        first[axis] = at[axis] * s->from[axis] / s->to[axis];
        last[axis] = ((at[axis] + 1) * s->from[axis] - 1) / s->to[axis];
    }
    mean plain = {0}, weighted = {0};
    for (int64_t z = first[2]; z <= last[2]; z++) {
        for (int64_t y = first[1]; y <= last[1]; y++) {
            for (int64_t x = first[0]; x <= last[0]; x++) {
                const int64_t area = overlap(at[0], s->to[0], x, s->from[0]) *
                                     overlap(at[1], s->to[1], y, s->from[1]) *
                                     overlap(at[2], s->to[2], z, s->from[2]);
                const size_t i =
                    (size_t)((z * s->from[1] + y) * s->from[0] + x) * s->options->num_channels;
                const uint32_t bits = load_bits(format, s->texels, i + channel);
                const double value = is_srgb ? whole_light(2 * bits) : value_of(format, bits);
                add(&plain, format, area, 1, value);
                if (s->how->is_alpha_weighted && channel < 3)
                    add(&weighted, format, area,
                        fmax(value_of(format, load_bits(format, s->texels, i + 3)), 0), value);
            }
        }
    }
    const uint32_t bits =
        bits_of(weighted.total > 0 || weighted.float_total > 0 ? &weighted : &plain, format);
    return is_srgb ? nearest_code(bits) : bits;
}

uint8_t *model_next_level(const weir_array_options *options, uint32_t level, const uint8_t *texels,
                          const weir_mipgen_options *how) {
    step s = {.options = options, .texels = texels, .how = how};
    for (int axis = 0; axis < 3; axis++) {
        s.from[axis] = level_extent(options, level, axis);
        s.to[axis] = level_extent(options, level + 1, axis);
    }
    /* Layers and faces are slices that do not shrink. */
    if (!options->depth)
        s.from[2] = s.to[2] = (int64_t)count_images(options);
    uint8_t *next = random_bytes(model_level_bytes(options, level + 1), 0);
    size_t index = 0;
    int64_t at[3];
    for (at[2] = 0; at[2] < s.to[2]; at[2]++)
        for (at[1] = 0; at[1] < s.to[1]; at[1]++)
            for (at[0] = 0; at[0] < s.to[0]; at[0]++)
                for (uint32_t channel = 0; channel < options->num_channels; channel++)
                    store_bits(options->format, next, index++, reduce(&s, at, channel));
    return next;
}

uint8_t *model_random_image(const weir_array_options *options, uint64_t seed) {
    const weir_format format = options->format;
    const size_t size = model_level_bytes(options, 0), count = size / bytes_of(format);
    uint8_t *texels = random_bytes(size, seed);
    for (size_t i = 0; is_float(format) && i < count; i++)
        store_bits(format, texels, i, float_bits(format, test_random(&seed) * 0x1p-27 - 4));
    for (size_t i = 0; options->num_channels == 4 && i < count / 4; i++) {
        const size_t stripe = i % options->width / 6 % 4;
        if (stripe < 2)
            store_bits(format, texels, i * 4 + 3, stripe ? load_bits(format, texels, 0) : 0);
    }
    return texels;
}
