#ifndef WARP_CHART_H
#define WARP_CHART_H

#include <stdbool.h>
#include <stdint.h>

/* Writes a test chart. A zero size is the default. Reports a failure and returns false. */
bool chart_write(const char *path, uint32_t width, uint32_t height);

#endif
