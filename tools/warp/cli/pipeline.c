/*
 * Keeps several images in flight on one libuv loop. Each goes through these stages:
 *
 *   open (worker) -> take a slot -> read (worker) -> replay the graph (device) -> write (worker)
 *
 * The loop's thread only starts stages, and never waits for a file or for the device.
 */
#include "pipeline.h"

#include <stdlib.h>
#include <weir/uv.h>

#include "report.h"
#include "slots.h"

enum { MAX_IN_FLIGHT = 4 };

typedef enum stage { IDLE, OPENING, OPENED, READING, WARPING, WARPED, WRITING } stage;
typedef struct pipeline pipeline;

typedef struct task {
    pipeline *pipeline;
    stage stage;
    bool is_ok;
    job job;
    slot *slot;
    uv_work_t work;
} task;

struct pipeline {
    /* Constant while the loop runs. */
    weir_context *context;
    weir_device_info device;
    weir_kernel *kernel;
    const warp_request *request;
    feed *feed;
    /* The loop's thread alone touches the rest, but lends a task to the worker of its stage. */
    uv_loop_t uv;
    weir_loop *loop;
    slots slots;
    task tasks[MAX_IN_FLIGHT];
    size_t num_started, num_done;
    size_t end; /* No job from this index on is wanted. */
    bool has_failed;
};

static void advance(pipeline *p);

static bool check(const task *t, weir_status status) {
    return status == WEIR_OK || report("%s: %s", t->job.name, weir_last_error());
}

static warp_plan plan_of(const task *t) {
    return warp_make_plan(t->pipeline->request, t->job.image.width, t->job.image.height);
}

static bool check_device_limit(const task *t) {
    const weir_device_info *device = &t->pipeline->device;
    warp_plan plan = plan_of(t);
    const uint32_t *limit = plan.level ? device->max_mipmap_2d : device->max_array_2d;
    return (plan.source_width <= limit[0] && plan.source_height <= limit[1]) ||
           report("%s: %ux%u is above this device's limit of %ux%u%s", t->job.name,
                  plan.source_width, plan.source_height, limit[0], limit[1],
                  plan.level ? " for shrinking this much" : "");
}

static void open_job(uv_work_t *work) {
    task *t = work->data;
    t->is_ok = t->pipeline->feed->open(t->pipeline->feed, &t->job) && check_device_limit(t);
}

/* Captures the slot's graph, unless it has one for this shape. Decoding can turn the shape. */
static weir_status capture(const task *t) {
    pipeline *p = t->pipeline;
    slot *s = t->slot;
    if (s->exec && s->captured_width == t->job.image.width)
        return WEIR_OK;
    weir_clear(&s->exec);
    s->captured_width = t->job.image.width;
    warp_plan plan = plan_of(t);
    weir_status status = s->stream ? WEIR_OK : weir_stream_create(p->context, NULL, &s->stream);
    if (status != WEIR_OK)
        return status;
    return warp_capture(s->stream, p->kernel, &plan,
                        weir_span_host(s->in, image_bytes(plan.source_width, plan.source_height)),
                        weir_span_host(s->out, image_bytes(plan.map.width, plan.map.height)),
                        &s->exec);
}

static void read_job(uv_work_t *work) {
    task *t = work->data;
    t->job.image.pixels = t->slot->in;
    t->is_ok = (t->slot->in && t->slot->out) || report("%s: out of memory", t->job.name);
    t->is_ok =
        t->is_ok && t->pipeline->feed->read(t->pipeline->feed, &t->job) && check(t, capture(t));
}

static void write_job(uv_work_t *work) {
    task *t = work->data;
    warp_map map = plan_of(t).map;
    image result = {map.width, map.height, t->slot->out, t->job.image.profile,
                    t->job.image.profile_size};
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
    t->is_ok = check(t, status);
    if (!t->is_ok)
        retire(t);
    advance(p);
}

static bool launch(task *t) {
    t->stage = WARPING;
    if (!check(t, weir_graph_launch(t->slot->stream, t->slot->exec)))
        return false;
    if (check(t, weir_stream_notify(t->slot->stream, t->pipeline->loop, on_warped, t)))
        return true;
    /* The launch is using the slot's memory, and nothing else will say when it has stopped. */
    weir_stream_sync(t->slot->stream);
    return false;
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
            warp_plan plan = plan_of(t);
            t->slot = slots_take(&p->slots, &plan);
            if (t->slot)
                start(t, READING, read_job);
        } else if (t->stage == WARPED && (p->feed->count || t->job.index == p->num_done)) {
            start(t, WRITING, write_job);
        }
    }
}

bool pipeline_run(weir_context *context, const warp_request *request, feed *source) {
    pipeline p = {.context = context,
                  .device = WEIR_OPTIONS_INIT(weir_device_info),
                  .request = request,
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

    slots_free(&p.slots);
    weir_release(p.kernel);
    weir_release(p.loop);
    uv_run(&p.uv, UV_RUN_DEFAULT); /* Lets the weir loop close its handle. */
    uv_loop_close(&p.uv);
    return !p.has_failed;
}
