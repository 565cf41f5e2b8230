/* Output files that appear whole or not at all. Failures are reported here. */
#ifndef WARP_OUTPUT_H
#define WARP_OUTPUT_H

#include <limits.h>

#include "image.h"

typedef struct output {
    FILE *file;
    const char *name;
    char target[PATH_MAX];    /* The path with its links followed. */
    char temporary[PATH_MAX]; /* Empty when writing in place. */
    struct output *next;      /* In the list of temporaries. */
} output;

/*
 * Makes SIGINT, SIGTERM and SIGHUP remove unfinished files, and makes a closed pipe or a file size
 * limit an ordinary write error. Call it before any other thread exists.
 */
bool output_handle_signals(void);

/* Says whether `path` cannot be replaced, only written to: "-", stdout, a FIFO or a device. */
bool output_is_stream(const char *path);

bool output_open(output *out, const char *path);

/* Puts the file in place if `is_complete`, and otherwise removes it. True if it is in place. */
bool output_close(output *out, bool is_complete);

/* Reports a path whose format cannot be told. A stream needs no extension, and gets a PNG. */
bool output_check_image_path(const char *path);

image_format output_choose_format(const char *path);

bool output_image(const char *path, const image *source);

#endif
