/* A view waits for a slot, is sampled in the slot's stream, is encoded, and is sent. */
#include "views.h"

#include <stdlib.h>
#include <string.h>

/* The encoder's thread has it from uv_queue_work() to on_encoded(), and otherwise the loop's. */
typedef struct view {
    queue_link link;
    http_request *request;
    panorama *source;
    warp_request angles;
    image picture;
    char *jpeg;
    size_t jpeg_size;
    problem problem;
} view;

static void start_waiting(views *self);

static void answer(view *job) {
    if (job->problem.status) {
        http_refuse(job->request, &job->problem);
    } else {
        http_reply(job->request, 200, "image/jpeg", job->jpeg, job->jpeg_size);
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
    if (!image_encode(&job->picture, IMAGE_JPEG, &job->jpeg, &job->jpeg_size, &error))
        refuse(&job->problem, 503, "cannot encode the view: %s", error.text);
}

static void on_encoded(uv_work_t *work, int error) {
    (void)error;
    finish((view_slot *)((char *)work - offsetof(view_slot, encoding)));
}

static void on_sampled(weir_status status, void *data) {
    view_slot *slot = data;
    view *job = slot->view;
    if (status != WEIR_OK) {
        device_refuse(&job->problem, status);
        finish(slot);
        return;
    }
    job->picture = job->source->header;
    job->picture.sphere = (image_sphere){0};
    job->picture.width = job->angles.width;
    job->picture.height = job->angles.height;
    job->picture.pixels = weir_buffer_get_host(slot->pixels);
    slot->encoding.data = job;
    uv_queue_work(slot->owner->device->uv, &slot->encoding, encode, on_encoded);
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

static weir_status sample(view_slot *slot, const view *job) {
    device *shared = slot->owner->device;
    weir_texture *level;
    warp_plan plan = make_plan(job);
    TRY(get_texture(job->source, plan.level, &level));
    TRY(warp_sample_texture(slot->stream, shared->warp, &plan, level, slot->pixels));
    return device_notify(shared, slot->stream, on_sampled, slot);
}

static bool start(views *self, view *job) {
    if (!http_check_room_to_reply(job->request, &job->problem))
        return false;
    view_slot *slot = self->slots;
    while (slot->view)
        slot++;
    weir_status status = sample(slot, job);
    if (status != WEIR_OK)
        return device_refuse(&job->problem, status);
    slot->view = job;
    self->num_running++;
    return true;
}

static void start_waiting(views *self) {
    for (view *job; self->num_running < self->num_slots && (job = queue_pop(&self->waiting));)
        if (!start(self, job))
            answer(job);
}

void views_serve(views *self, http_request *request, panorama *source, const warp_request *angles) {
    bool has_room = self->num_running + self->waiting.length < self->num_slots + self->max_waiting;
    view *job = has_room ? malloc(sizeof *job) : NULL;
    if (!job) {
        http_refuse(request, &(problem){503, "too many views are waiting"});
        return;
    }
    *job = (view){.request = request, .source = panorama_retain(source), .angles = *angles};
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

void views_close(views *self) {
    for (size_t i = 0; i < self->num_slots; i++) {
        weir_clear(&self->slots[i].stream);
        weir_clear(&self->slots[i].pixels);
    }
}
