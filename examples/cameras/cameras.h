/* Reads each camera's frames, gives them to the batcher, and writes the answers back. */
#ifndef CAMERAS_CAMERAS_H
#define CAMERAS_CAMERAS_H

#include <weir/uv.h>
#include <weir/weir.h>

#include "settings.h"

enum { MAX_CAMERAS = 1024 };

void cameras_start(weir_context *context, uv_loop_t *uv, const settings *with);

/* Closes every connection, and takes no more. */
void cameras_stop(void);

#endif
