/* The table of formats. */
#ifndef WEIR_TEXTURE_FORMAT_H
#define WEIR_TEXTURE_FORMAT_H

#include <weir/format.h>

#include "driver/driver.h"

typedef enum weir__number { WEIR__UNSIGNED, WEIR__SIGNED, WEIR__FLOAT } weir__number;

typedef struct weir__format {
    const char *name;
    CUarray_format native;
    weir__number number;
    uint32_t channel_bytes;
} weir__format;

/* A format and a channel count that go together. */
typedef struct weir__element {
    weir_format id;
    const weir__format *format;
    uint32_t num_channels;
    uint32_t bytes;
} weir__element;

/* Checks the `format` and `num_channels` fields of some options. */
weir_status weir__read_element(weir_format format, uint32_t num_channels, weir__element *element);

#endif
