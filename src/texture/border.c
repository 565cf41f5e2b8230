/* The border colour, which the hardware takes in the type that a fetch returns. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "texture/sampler.h"

typedef struct range {
    double least, most;
} range;

static range range_of(const weir__format *format, bool is_integer) {
    const bool is_signed = format->number == WEIR__SIGNED;
    if (format->number == WEIR__FLOAT) {
        const double most = format->channel_bytes == 4 ? (double)FLT_MAX : 65504;
        return (range){format->native == CU_AD_FORMAT_BC6H_UF16 ? 0 : -most, most};
    }
    if (!is_integer)
        return (range){is_signed ? -1 : 0, 1};
    const double count = (double)(UINT64_C(1) << (8 * format->channel_bytes - is_signed));
    return (range){is_signed ? -count : 0, count - 1};
}

static bool has_border(const weir_texture_options *options, const weir__resource *resource) {
    for (uint32_t axis = 0; axis < resource->num_axes; axis++)
        if (options->address[axis] == WEIR_ADDRESS_BORDER)
            return true;
    return false;
}

weir_status weir__read_border(const weir_texture_options *options, const weir__resource *resource,
                              CUDA_TEXTURE_DESC *sampler) {
    const weir__format *format = resource->element.format;
    const bool is_integer = sampler->flags & CU_TRSF_READ_AS_INTEGER;
    const range allowed = range_of(format, is_integer);
    for (uint32_t i = 0; i < 4; i++) {
        const double value = (double)options->border_color[i];
        if (value != 0 && !has_border(options, resource))
            return weir__invalid(
                "border_color[%u] is %g, but no axis of the resource has the address mode border",
                i, value);
        /* A float texture may mark what lies outside with an infinity or a NaN. */
        const bool is_marker =
            format->number == WEIR__FLOAT && !format->is_compressed && !isfinite(value);
        if (!is_marker && !(value >= allowed.least && value <= allowed.most))
            return weir__invalid(
                "border_color[%u] is %g, but this texture reads %s as %.10g to %.10g", i, value,
                format->name, allowed.least, allowed.most);
        sampler->borderColor[i] = options->border_color[i];
        if (!is_integer)
            continue;
        if (value != (double)(int64_t)value)
            return weir__invalid("border_color[%u] is %g, but %s is read as integers", i, value,
                                 format->name);
        const uint32_t bits = (uint32_t)(int64_t)value;
        memcpy(&sampler->borderColor[i], &bits, sizeof bits);
    }
    return WEIR_OK;
}
