/*
 * A blit whose sources are in ordinary memory. The rows that it reads of them are first gathered
 * into one scratch buffer. That is one staged copy, as a copy for each frame would never fill the
 * link.
 */
#ifndef WEIR_BLIT_UPLOADS_H
#define WEIR_BLIT_UPLOADS_H

#include "blit/op.h"

/* `images` and `uses` are the blit's. It changes `blit` and `uses` to read the scratch buffer. */
weir_status weir__enqueue_staged_blit(weir_stream *stream, weir__blit *blit,
                                      const weir__checked_image *images, void **uses,
                                      const char *label);

#endif
