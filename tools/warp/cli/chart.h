#ifndef WARP_CHART_H
#define WARP_CHART_H

#include "warp.h"

/* Writes a test chart, as if `size` had resized one of 1600x800. Reports a failure. */
bool chart_write(const char *path, const warp_request *size);

#endif
