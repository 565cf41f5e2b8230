/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Texel formats. */
#ifndef WEIR_FORMAT_H
#define WEIR_FORMAT_H

#include <weir/base.h>

/** How each channel of a texel is stored. */
typedef enum weir_format {
    WEIR_FORMAT_U8 = 0,  /**< "uint8". */
    WEIR_FORMAT_U16 = 1, /**< "uint16". */
    WEIR_FORMAT_U32 = 2, /**< "uint32". */
    WEIR_FORMAT_I8 = 3,  /**< "int8". */
    WEIR_FORMAT_I16 = 4, /**< "int16". */
    WEIR_FORMAT_I32 = 5, /**< "int32". */
    WEIR_FORMAT_F16 = 6, /**< "float16". */
    WEIR_FORMAT_F32 = 7  /**< "float32". */
} weir_format;

/** Returns the format's name, or NULL if `format` is not one. */
WEIR_API const char *weir_format_name(weir_format format);

/** Finds a format by name. @retval WEIR_ERR_NOT_FOUND There is none; the detail lists them. */
WEIR_API weir_status weir_format_from_name(const char *name, weir_format *out);

#endif
