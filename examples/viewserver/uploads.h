/*
 * Brings images into the store. They go one at a time, so only one is ever decoded in host memory,
 * and the last to arrive under a name is the one that stays.
 */
#ifndef VIEWSERVER_UPLOADS_H
#define VIEWSERVER_UPLOADS_H

#include "conditions.h"
#include "device.h"
#include "queue.h"
#include "store.h"

typedef struct upload_result {
    problem problem;
    uint64_t version;
    bool is_replacement;
    const panorama *stored; /* Borrowed. NULL after a problem. */
} upload_result;

typedef void (*upload_done_fn)(const upload_result *result, void *data);

typedef struct uploads {
    device *device;
    store *store;
    weir_stream *stream;
    uint64_t max_pixels, max_waiting;
    struct upload *running;
    queue waiting;
} uploads;

/* Waits for the device. Close it after a failure too. */
weir_status uploads_open(uploads *self, device *shared, store *images, const options *config);
void uploads_close(uploads *self);

/*
 * Takes `file`, and decodes it on the thread pool. NULL stands for the demo. `done` runs once,
 * from inside this call if the upload is turned away. The text of `only_if` is borrowed until then.
 */
void uploads_add(uploads *self, const image_name *name, const conditions *only_if, FILE *file,
                 upload_done_fn done, void *data);

#endif
