/* A view waits for a slot, is sampled in the slot's stream, is encoded, and is sent. */
#include "views.h"

#include <stdlib.h>
#include <string.h>

/* A strip thinner than this is cheap to encode on the CPU, which is known to take any shape. */
enum { MIN_NVJPEG_SIDE = 32 };

/* The loop's thread has it, but a worker writes `jpeg` while it encodes. */
typedef struct view {
    queue_link link;
    views *owner;
    view_slot *slot; /* NULL while it waits. */
    bool is_abandoned;
    http_request *request;
    panorama *source;
    warp_request angles;
    image picture; /* It has pixels only if the CPU is to encode them. */
    encoded jpeg;
} view;

/* The status is nginx's. It shows in the metrics, and to a client that has only stopped sending. */
static const problem client_gone = {499, "the client closed the connection"};

static void start_waiting(views *self);

static void answer(view *job) {
    if (job->is_abandoned || job->jpeg.problem.status) {
        http_refuse(job->request, job->is_abandoned ? &client_gone : &job->jpeg.problem);
        free(job->jpeg.bytes);
    } else {
        http_reply(job->request, 200, "image/jpeg", job->jpeg.bytes, job->jpeg.size);
        http_add_number(job->request, "Image-Version", job->source->version);
    }
    panorama_release(job->source);
    free(job);
}

static void finish(view_slot *slot) {
    answer(slot->view);
    slot->view = NULL;
    slot->owner->num_running--;
    start_waiting(slot->owner);
}

static void encode(uv_work_t *work) {
    view *job = work->data;
    image_error error;
    if (!image_encode(&job->picture, IMAGE_JPEG, &job->jpeg.bytes, &job->jpeg.size, &error))
        refuse(&job->jpeg.problem, 503, "cannot encode the view: %s", error.text);
}

static void on_encoded(uv_work_t *work, int error) {
    (void)error;
    finish((view_slot *)((char *)work - offsetof(view_slot, encoding)));
}

/* One notification reports the first failure of all the view's work in the stream. */
static void on_stream_done(weir_status status, void *data) {
    view_slot *slot = data;
    view *job = slot->view;
    if (status == WEIR_OK && job->picture.pixels && !job->is_abandoned) {
        slot->encoding.data = job;
        uv_queue_work(slot->owner->device->uv, &slot->encoding, encode, on_encoded);
        return;
    }
    /* nvJPEG's own account of a failure says more than weir's. */
    if (status != WEIR_OK && (status != WEIR_ERR_STEP_FAILED || !job->jpeg.problem.status))
        device_refuse(&job->jpeg.problem, status);
    finish(slot);
}

/* A JPEG has no alpha, so the picture goes over white. */
static warp_plan make_plan(const view *job) {
    const image *source = &job->source->header;
    const image_sphere *at = &source->sphere;
    warp_request request = job->angles;
    request.part = (warp_part){at->left, at->top, at->width, at->height};
    request.is_flat = true;
    memset(request.background, UINT8_MAX, sizeof request.background);
    return warp_make_plan(&request, source->width, source->height);
}

/* Borrowed from the panorama: a new texture for each view would cost as much as its launch. */
static weir_status get_texture(panorama *source, uint32_t index, weir_texture **out) {
    if (!source->textures[index]) {
        WEIR_AUTO weir_array *level = NULL;
        TRY(weir_mipmap_get_level(source->mipmap, index, &level));
        TRY(warp_create_texture(level, &source->textures[index]));
    }
    *out = source->textures[index];
    return WEIR_OK;
}

static weir_status sample(view_slot *slot, const view *job, weir_buffer *out) {
    weir_texture *level;
    warp_plan plan = make_plan(job);
    TRY(get_texture(job->source, plan.level, &level));
    return warp_sample_texture(slot->stream, slot->owner->device->warp, &plan, level, out);
}

static weir_status enqueue(view_slot *slot, view *job) {
    image *picture = &job->picture;
    *picture = job->source->header;
    picture->sphere = (image_sphere){0};
    picture->width = job->angles.width;
    picture->height = job->angles.height;
    if (slot->owner->has_nvjpeg && picture->width >= MIN_NVJPEG_SIDE &&
        picture->height >= MIN_NVJPEG_SIDE) {
        TRY(sample(slot, job, slot->encoder.rgba));
        TRY(encoder_enqueue(&slot->encoder, picture, &job->jpeg));
    } else {
        picture->pixels = weir_buffer_get_host(slot->pixels);
        TRY(sample(slot, job, slot->pixels));
    }
    return device_notify(slot->owner->device, slot->stream, on_stream_done, slot);
}

static bool start(views *self, view *job) {
    if (!http_check_room_to_reply(job->request, &job->jpeg.problem))
        return false;
    view_slot *slot = self->slots;
    while (slot->view)
        slot++;
    weir_status status = enqueue(slot, job);
    if (status != WEIR_OK)
        return device_refuse(&job->jpeg.problem, status);
    slot->view = job;
    job->slot = slot;
    self->num_running++;
    return true;
}

static void start_waiting(views *self) {
    for (view *job; self->num_running < self->num_slots && (job = queue_pop(&self->waiting));)
        if (!start(self, job))
            answer(job);
}

/*
 * A cancel skips what is not yet on the device, and the notification comes once the rest has ended.
 * So the slot is freed in the usual way, and its next view starts on a clean stream.
 */
static void on_hang_up(void *data) {
    view *job = data;
    job->is_abandoned = true;
    if (job->slot) {
        (void)weir_stream_cancel(job->slot->stream);
    } else {
        queue_remove(&job->owner->waiting, &job->link);
        answer(job);
    }
}

void views_serve(views *self, http_request *request, panorama *source, const warp_request *angles) {
    bool has_room = self->num_running + self->waiting.length < self->num_slots + self->max_waiting;
    view *job = has_room ? malloc(sizeof *job) : NULL;
    if (!job) {
        http_refuse(request, &(problem){503, "too many views are waiting"});
        return;
    }
    *job = (view){
        .owner = self, .request = request, .source = panorama_retain(source), .angles = *angles};
    http_watch_client(request, on_hang_up, job);
    queue_push(&self->waiting, &job->link);
    start_waiting(self);
}

weir_status views_open(views *self, device *shared, const options *config) {
    *self = (views){
        .device = shared, .num_slots = config->num_workers, .max_waiting = config->max_queue};
    for (view_slot *slot = self->slots; slot < self->slots + self->num_slots; slot++) {
        slot->owner = self;
        TRY(weir_stream_create(shared->context, WEIR_STREAM_OPTIONS(.label = "views"),
                               &slot->stream));
        TRY(weir_buffer_create(shared->context,
                               WEIR_BUFFER_OPTIONS(.label = "view", .is_pinned = true,
                                                   .size = image_bytes(MAX_VIEW_PIXELS, 1)),
                               &slot->pixels));
    }
    return WEIR_OK;
}

static void close_encoders(views *self) {
    for (size_t i = 0; i < self->num_slots; i++)
        encoder_close(&self->slots[i].encoder);
}

bool views_use_nvjpeg(views *self, problem *why) {
    bool is_ok = nvjpeg_load(&self->nvjpeg, self->device->info.device, why);
    for (view_slot *slot = self->slots; is_ok && slot < self->slots + self->num_slots; slot++)
        is_ok = encoder_open(&slot->encoder, &self->nvjpeg, self->device, slot->stream,
                             slot->pixels, why);
    if (!is_ok)
        close_encoders(self);
    self->has_nvjpeg = is_ok;
    return is_ok;
}

uint64_t views_count_nvjpeg_bytes(const views *self) {
    uint64_t bytes = 0;
    for (const view_slot *slot = self->slots; slot < self->slots + self->num_slots; slot++)
        bytes += slot->encoder.device_memory.bytes + slot->encoder.pinned_memory.bytes;
    return bytes;
}

void views_close(views *self) {
    close_encoders(self);
    for (size_t i = 0; i < self->num_slots; i++) {
        weir_clear(&self->slots[i].stream);
        weir_clear(&self->slots[i].pixels);
    }
}
