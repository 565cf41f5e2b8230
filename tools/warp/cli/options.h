/* The command line. */
#ifndef WARP_OPTIONS_H
#define WARP_OPTIONS_H

#include "warp.h"

typedef struct options {
    char **inputs;
    size_t num_inputs;
    const char *output;
    const char *device; /* NULL is weir's default. */
    warp_request request;
    uint32_t raw_width, raw_height;         /* Zero without --raw. */
    bool has_result_format, has_color_flag; /* --to-pix-fmt; --colorspace or --color-range. */
    bool has_background;
    bool is_chart, is_help, is_version;
} options;

extern const char options_help[];

/* Reports an output's size that `request` has asked for, if it is above the limits. */
bool options_check_size(const char *name, uint32_t width, uint32_t height,
                        const warp_request *request);

/* Reports the first mistake, if there is one, and returns false. */
bool options_parse(int argc, char **argv, options *out);

#endif
