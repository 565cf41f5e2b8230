/* Cuts views from panoramas on the device, and encodes them there or on the thread pool. */
#ifndef VIEWSERVER_VIEWS_H
#define VIEWSERVER_VIEWS_H

#include "device.h"
#include "encoder.h"
#include "http.h"
#include "queue.h"
#include "store.h"

/* All that one view needs, made at start-up for the largest size. So no size is ever new. */
typedef struct view_slot {
    struct views *owner;
    weir_stream *stream;
    weir_buffer *pixels; /* Pinned: the kernel writes where the CPU's encoder reads. */
    encoder encoder;     /* Open if `has_nvjpeg`. */
    struct view *view;   /* NULL while the slot is free. */
    uv_work_t encoding;
} view_slot;

typedef struct views {
    device *device;
    view_slot slots[MAX_WORKERS];
    size_t num_slots, num_running, max_waiting;
    queue waiting;
    nvjpeg nvjpeg;
    bool has_nvjpeg;
} views;

/* Waits for the device. Close it after a failure too. */
weir_status views_open(views *self, device *shared, const options *config);
void views_close(views *self);

/* Waits for the device. After a failure, the CPU goes on encoding. */
bool views_use_nvjpeg(views *self, problem *why);

/* All that nvJPEG has allocated, on the device and pinned. */
uint64_t views_count_nvjpeg_bytes(const views *self);

/* Answers `request` with a JPEG or a problem, now or later. */
void views_serve(views *self, http_request *request, panorama *source, const warp_request *angles);

#endif
