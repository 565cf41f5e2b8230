#ifndef WARP_PIPELINE_H
#define WARP_PIPELINE_H

#include "feed.h"

/* Warps every image of the feed. Returns false if any failed, and has then reported why. */
bool pipeline_run(weir_context *context, feed *source);

#endif
