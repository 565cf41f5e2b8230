/*
 * Encodes JPEG on the GPU, with nvJPEG. Its calls block, so they are made in native launches: weir
 * runs those on its workers, in the order of a stream, and skips them after a failure or a cancel.
 */
#ifndef VIEWSERVER_ENCODER_H
#define VIEWSERVER_ENCODER_H

#include "device.h"
#include "image.h"
#include "scratch.h"

/* An encoder belongs to one stream, and so is never used by two threads at once. */
typedef struct encoder {
    const nvjpeg *api;
    weir_stream *stream; /* Borrowed, as are the next two. */
    weir_buffer *pinned; /* Where the JPEG arrives. */
    weir_buffer *rgba;   /* The input, on the device, with room for the largest view. */
    weir_buffer *rgb;
    nvjpeg_handle handle;
    nvjpeg_state state;
    nvjpeg_params params;
    scratch device_memory, pinned_memory;
    nvjpeg_allocator allocators[2]; /* Of those two. */
} encoder;

typedef struct encoded {
    char *bytes; /* From malloc. */
    size_t size;
    problem problem;
} encoded;

/* Waits for the device. `pinned` has the size of `rgba`. Close it after a failure too. */
bool encoder_open(encoder *self, const nvjpeg *api, const device *shared, weir_stream *stream,
                  weir_buffer *pinned, problem *why);

/* Waits for the device. Leaves the encoder zeroed, and one that is zeroed is fine. */
void encoder_close(encoder *self);

/*
 * Enqueues the encoding of `self->rgba`, with the size and the profile of `header`. The profile and
 * `out` belong to that work until it has ended.
 */
weir_status encoder_enqueue(encoder *self, const image *header, encoded *out);

#endif
