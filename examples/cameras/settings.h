#ifndef CAMERAS_SETTINGS_H
#define CAMERAS_SETTINGS_H

#include <stdint.h>

enum { MIN_SIDE = 16, MAX_SIDE = 8192 };

/* The command line. The usage text in main.c explains each field. */
typedef struct settings {
    uint32_t port, width, height, max_cameras, timeout_ms;
    uint32_t batch_size, wait_ms, tensor_side;
} settings;

#endif
