#include "texture/format.h"

#include "base/error.h"
#include "base/memory.h"
#include "texture/names.h"

static const weir__format formats[] = {
    [WEIR_FORMAT_U8] = {"uint8", CU_AD_FORMAT_UNSIGNED_INT8, WEIR__UNSIGNED, 1},
    [WEIR_FORMAT_U16] = {"uint16", CU_AD_FORMAT_UNSIGNED_INT16, WEIR__UNSIGNED, 2},
    [WEIR_FORMAT_U32] = {"uint32", CU_AD_FORMAT_UNSIGNED_INT32, WEIR__UNSIGNED, 4},
    [WEIR_FORMAT_I8] = {"int8", CU_AD_FORMAT_SIGNED_INT8, WEIR__SIGNED, 1},
    [WEIR_FORMAT_I16] = {"int16", CU_AD_FORMAT_SIGNED_INT16, WEIR__SIGNED, 2},
    [WEIR_FORMAT_I32] = {"int32", CU_AD_FORMAT_SIGNED_INT32, WEIR__SIGNED, 4},
    [WEIR_FORMAT_F16] = {"float16", CU_AD_FORMAT_HALF, WEIR__FLOAT, 2},
    [WEIR_FORMAT_F32] = {"float32", CU_AD_FORMAT_FLOAT, WEIR__FLOAT, 4},
};

const char *weir_format_name(weir_format format) {
    return (uint32_t)format < WEIR__COUNT(formats) ? formats[format].name : NULL;
}

WEIR__DEFINE_FROM_NAME(weir_format, "format")

weir_status weir__read_element(weir_format format, uint32_t num_channels, weir__element *element) {
    if (!weir_format_name(format))
        return weir__invalid("format is %d, which is not a weir_format", (int)format);
    if (num_channels != 1 && num_channels != 2 && num_channels != 4)
        return weir__invalid("num_channels is %u, but must be 1, 2 or 4%s", num_channels,
                             num_channels == 3 ? " (the hardware has no texel of 3; try 4)" : "");
    *element = (weir__element){
        .id = format,
        .format = &formats[format],
        .num_channels = num_channels,
        .bytes = formats[format].channel_bytes * num_channels,
    };
    return WEIR_OK;
}
