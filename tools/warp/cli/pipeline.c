/*
 * Keeps several images in flight on one libuv loop. Each goes through these stages:
 *
 *   open (worker) -> take a slot -> read (worker) -> launch a graph (device) -> write (worker)
 *
 * The loop's thread only starts stages, and never waits for a file or for the device.
 */
#include "pipeline.h"

#include <stdlib.h>
#include <weir/uv.h>

#include "fit.h"
#include "report.h"
#include "slots.h"
#include "warp.h"

enum { MAX_IN_FLIGHT = NUM_SLOTS };

typedef enum stage { IDLE, OPENING, OPENED, READING, WARPING, WARPED, WRITING } stage;
typedef struct pipeline pipeline;

/* Warps one image at a time, in any slot. Each has its own device memory, so lanes overlap. */
typedef struct lane {
    weir_stream *stream;
    warp_graph graph;
    bool is_busy;
} lane;

typedef struct task {
    pipeline *pipeline;
    stage stage;
    bool is_ok;
    job job;
    slot *slot; /* Holds the source, and then the result. */
    lane *lane;
    uv_work_t work;
} task;

struct pipeline {
    /* Constant while the loop runs. */
    weir_context *context;
    weir_device_info device;
    weir_kernel *kernel;
    feed *feed;
    /* The loop's thread alone touches the rest, but lends a task to the worker of its stage. */
    uv_loop_t uv;
    weir_loop *loop;
    slots slots;
    lane lanes[MAX_IN_FLIGHT];
    warp_plan plan; /* Of the lanes' graphs. */
    task tasks[MAX_IN_FLIGHT];
    size_t num_started, num_done;
    size_t end; /* No job from this index on is wanted. */
    bool has_failed;
};

static void advance(pipeline *p);

static bool check(const task *t, weir_status status) {
    return status == WEIR_OK || report("%s: %s", t->job.name, weir_last_error());
}

static void open_job(uv_work_t *work) {
    task *t = work->data;
    t->is_ok = t->pipeline->feed->open(t->pipeline->feed, &t->job) &&
               fit_job(&t->job, &t->pipeline->device);
}

static void read_job(uv_work_t *work) {
    task *t = work->data;
    t->job.image.pixels = t->slot->bytes;
    t->is_ok = t->slot->bytes ? t->pipeline->feed->read(t->pipeline->feed, &t->job)
                              : report("%s: out of memory", t->job.name);
}

static void write_job(uv_work_t *work) {
    task *t = work->data;
    image result = t->job.image;
    result.width = t->job.plan.map.width;
    result.height = t->job.plan.map.height;
    result.pixels += t->job.plan.source_bytes;
    t->is_ok = t->pipeline->feed->write(t->pipeline->feed, &t->job, &result);
}

static void retire(task *t) {
    pipeline *p = t->pipeline;
    p->has_failed |= !t->is_ok && !t->job.is_past_end;
    if (p->feed->count || t->stage == WRITING)
        report_progress(++p->num_done, p->feed->count);
    if (!t->is_ok && !p->feed->count && t->job.index < p->end) {
        p->end = t->job.index;
        p->feed->cancel(p->feed);
    }
    if (t->slot)
        slots_return(t->slot);
    image_close(t->job.reader);
    if (t->job.file)
        (void)fclose(t->job.file);
    free(t->job.image.profile);
    *t = (task){0};
}

static void on_warped(weir_status status, void *data) {
    task *t = data;
    pipeline *p = t->pipeline;
    t->stage = WARPED;
    t->lane->is_busy = false;
    t->is_ok = check(t, status);
    if (!t->is_ok)
        retire(t);
    advance(p);
}

/* Takes the first idle lane, so that no more graphs are captured than ever run at once. */
static weir_status choose_lane(task *t) {
    pipeline *p = t->pipeline;
    if (!warp_plans_match(&p->plan, &t->job.plan))
        for (lane *at = p->lanes; at < p->lanes + MAX_IN_FLIGHT; at++)
            warp_clear(&at->graph); /* A launch keeps its own until it ends. */
    p->plan = t->job.plan;

    lane *idle = p->lanes;
    while (idle->is_busy)
        idle++;
    t->lane = idle;
    weir_status status =
        idle->stream ? WEIR_OK : weir_stream_create(p->context, NULL, &idle->stream);
    if (status != WEIR_OK || idle->graph.exec)
        return status;
    return warp_capture(idle->stream, p->kernel, &p->plan, &idle->graph);
}

static bool launch(task *t) {
    const warp_plan *plan = &t->job.plan;
    weir_span in = weir_span_host(t->slot->bytes, plan->source_bytes);
    weir_span out = weir_span_host(t->slot->bytes + plan->source_bytes, plan->result_bytes);
    t->stage = WARPING;
    if (!check(t, choose_lane(t)) ||
        !check(t, warp_launch(t->lane->stream, &t->lane->graph, in, out)))
        return false;
    t->lane->is_busy =
        check(t, weir_stream_notify(t->lane->stream, t->pipeline->loop, on_warped, t));
    /* Without a notification, nothing else will say when the launch has left the slot. */
    if (!t->lane->is_busy)
        weir_stream_sync(t->lane->stream);
    return t->lane->is_busy;
}

static void on_worked(uv_work_t *work, int status) {
    (void)status;
    task *t = work->data;
    pipeline *p = t->pipeline;
    if (t->is_ok && t->stage == OPENING)
        t->stage = OPENED;
    else if (t->is_ok && t->stage == READING)
        t->is_ok = launch(t);
    if (!t->is_ok || t->stage == WRITING)
        retire(t);
    advance(p);
}

static void start(task *t, stage next, uv_work_cb work) {
    t->stage = next;
    t->work.data = t;
    uv_queue_work(&t->pipeline->uv, &t->work, work, on_worked);
}

static bool may_open(const pipeline *p) {
    for (const task *t = p->tasks; t < p->tasks + MAX_IN_FLIGHT && !p->feed->count; t++)
        if (t->stage >= OPENING && t->stage <= READING)
            return false;
    return p->num_started < p->end;
}

/* Moves each waiting task on, if its turn has come. */
static void advance(pipeline *p) {
    for (task *t = p->tasks; t < p->tasks + MAX_IN_FLIGHT; t++) {
        if ((t->stage == OPENED || t->stage == WARPED) && t->job.index >= p->end) {
            retire(t);
        } else if (t->stage == IDLE && may_open(p)) {
            *t = (task){.pipeline = p, .job.index = p->num_started++};
            start(t, OPENING, open_job);
        } else if (t->stage == OPENED) {
            t->slot = slots_take(&p->slots, t->job.plan.source_bytes + t->job.plan.result_bytes);
            if (t->slot)
                start(t, READING, read_job);
        } else if (t->stage == WARPED && (p->feed->count || t->job.index == p->num_done)) {
            start(t, WRITING, write_job);
        }
    }
}

bool pipeline_run(weir_context *context, feed *source) {
    pipeline p = {.context = context,
                  .device = WEIR_OPTIONS_INIT(weir_device_info),
                  .feed = source,
                  .end = source->count ? source->count : SIZE_MAX};
    int error = uv_loop_init(&p.uv);
    if (error)
        return report("cannot make a loop: %s", uv_strerror(error));
    if (weir_context_get_info(context, &p.device) == WEIR_OK &&
        warp_load_kernel(context, &p.kernel) == WEIR_OK &&
        weir_loop_create(context, &p.uv, NULL, &p.loop) == WEIR_OK) {
        report("using %s (%s)", p.device.device, p.device.name);
        report_progress(0, source->count);
        advance(&p);
        uv_run(&p.uv, UV_RUN_DEFAULT);
        report_clear_progress();
    } else {
        p.has_failed = true;
        report("%s", weir_last_error());
    }

    for (lane *at = p.lanes; at < p.lanes + MAX_IN_FLIGHT; at++) {
        warp_clear(&at->graph);
        weir_release(at->stream);
    }
    slots_free(&p.slots);
    weir_release(p.kernel);
    weir_release(p.loop);
    uv_run(&p.uv, UV_RUN_DEFAULT); /* Lets the weir loop close its handle. */
    uv_loop_close(&p.uv);
    return !p.has_failed;
}
