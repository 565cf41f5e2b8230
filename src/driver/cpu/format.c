/* The formats, and how their texels turn into what a fetch gives. */
#include <weir/kernel/vector.h>

#include "driver/cpu/array.h"

/* Defines a cpu_decode_fn that sets `field` to `value`, an expression of the stored `channel`. */
#define DECODER(name, type, field, value)                                                          \
    static void name(const cpu_image *image, const size_t at[3], cpu_texel *out) {                 \
        const unsigned char *texel =                                                               \
            weir__cpu_row(image, at[1], at[2]) + at[0] * image->texel_bytes;                       \
        for (size_t i = 0; i < image->num_channels; i++) {                                         \
            type channel;                                                                          \
            memcpy(&channel, texel + i * sizeof channel, sizeof channel);                          \
            out->field[i] = (value);                                                               \
        }                                                                                          \
    }

DECODER(decode_u8, uint8_t, u, channel)
DECODER(decode_u16, uint16_t, u, channel)
DECODER(decode_i8, int8_t, u, (uint32_t)(int32_t)channel)
DECODER(decode_i16, int16_t, u, (uint32_t)(int32_t)channel)
DECODER(decode_bits32, uint32_t, u, channel)
DECODER(decode_unorm8, uint8_t, f, (float)channel / UINT8_MAX)
DECODER(decode_unorm16, uint16_t, f, (float)channel / UINT16_MAX)
DECODER(decode_snorm8, int8_t, f, channel == INT8_MIN ? -1.0f : (float)channel / INT8_MAX)
DECODER(decode_snorm16, int16_t, f, channel == INT16_MIN ? -1.0f : (float)channel / INT16_MAX)
DECODER(decode_half, uint16_t, f, weir_half_to_float(channel))

static const cpu_format formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, 1, decode_unorm8, decode_u8},
    {CU_AD_FORMAT_UNSIGNED_INT16, 2, decode_unorm16, decode_u16},
    {CU_AD_FORMAT_UNSIGNED_INT32, 4, NULL, decode_bits32},
    {CU_AD_FORMAT_SIGNED_INT8, 1, decode_snorm8, decode_i8},
    {CU_AD_FORMAT_SIGNED_INT16, 2, decode_snorm16, decode_i16},
    {CU_AD_FORMAT_SIGNED_INT32, 4, NULL, decode_bits32},
    {CU_AD_FORMAT_HALF, 2, decode_half, NULL},
    {CU_AD_FORMAT_FLOAT, 4, decode_bits32, NULL},
};

CUresult weir__cpu_image_init(cpu_image *image, CUarray_format format, unsigned num_channels,
                              const size_t size[3]) {
    *image = (cpu_image){.num_channels = num_channels};
    for (size_t i = 0; i < WEIR__COUNT(formats); i++)
        if (formats[i].id == format)
            image->format = &formats[i];
    CPU_REQUIRE(image->format && (num_channels == 1 || num_channels == 2 || num_channels == 4));
    for (int axis = 0; axis < 3; axis++)
        image->size[axis] = WEIR__MAX(size[axis], 1);
    image->texel_bytes = (size_t)image->format->channel_bytes * num_channels;
    image->row_bytes = image->size[0] * image->texel_bytes;
    image->slice_bytes = image->size[1] * image->row_bytes;
    return CUDA_SUCCESS;
}
