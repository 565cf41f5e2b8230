/* Gathers frames into batches, and runs the model on each. Only the loop's thread calls this. */
#ifndef CAMERAS_BATCHER_H
#define CAMERAS_BATCHER_H

#include <weir/uv.h>
#include <weir/weir.h>

#include "model.h"
#include "settings.h"

/* `found` is in the frame's own pixels, or NULL. */
typedef void (*answer_fn)(const box *found, void *data);

void batcher_start(weir_loop *loop, uv_loop_t *uv, const settings *with);

/* The frame's memory must stay as it is until `answer` runs, which is never within this call. */
void batcher_add(const weir_image *frame, answer_fn answer, void *data);

/* The frames that were added are still answered. */
void batcher_stop(void);

#endif
