/* An upload is decoded, copied to a new mipmap band by band, and only then given its name. */
#include "uploads.h"

#include <inttypes.h>
#include <stdlib.h>

#include "demo.h"
#include "offload.h"

/* Queueing a copy costs the loop a few driver calls for each chunk, so one turn takes this much. */
enum { BAND_BYTES = 8 << 20 };

/* The decoder's thread has it from uv_queue_work() to on_decoded(), and otherwise the loop's. */
typedef struct upload {
    queue_link link;
    uploads *owner;
    conditions only_if;
    FILE *file;
    uv_work_t decoding;
    uint8_t *pixels;
    panorama *entry;
    uint32_t num_rows_sent;
    upload_result result;
    upload_done_fn done;
    void *data;
} upload;

/* Goes by the header, before a small file can claim a lot of memory. */
static bool check_size(const uploads *self, const image *header, problem *why) {
    if ((uint64_t)header->width * header->height > self->max_pixels)
        return refuse(why, 400, "the image is %ux%u, above the limit of %" PRIu64 " pixels",
                      header->width, header->height, self->max_pixels);
    return true;
}

static bool allocate(image *picture, problem *why) {
    picture->pixels = malloc(image_bytes(picture->width, picture->height));
    return picture->pixels || refuse(why, 503, "out of memory");
}

/* The decoder then reduces the image as it reads it. */
static void fit_device(upload *job, image *header) {
    const uint32_t *max = job->owner->device->info.max_mipmap_2d;
    image full = *header;
    image_fit_within(header, max[0], max[1]);
    if (header->width != full.width || header->height != full.height)
        snprintf(job->entry->reduced_from, sizeof job->entry->reduced_from, "%ux%u", full.width,
                 full.height);
}

static void read_file(upload *job, image *picture, problem *why) {
    image_error error;
    image_reader *reader = image_open(job->file, picture, &error);
    bool is_wanted = reader && check_size(job->owner, picture, why);
    if (is_wanted)
        fit_device(job, picture);
    if (!reader || (is_wanted && allocate(picture, why) && !image_read(reader, picture, &error)))
        refuse(why, error.is_out_of_memory ? 503 : 400, "cannot decode the image: %s", error.text);
    image_close(reader);
    fclose(job->file);
}

static void decode(uv_work_t *work) {
    upload *job = work->data;
    image picture = {.width = DEMO_WIDTH, .height = DEMO_HEIGHT};
    if (job->file)
        read_file(job, &picture, &job->result.problem);
    else if (allocate(&picture, &job->result.problem))
        demo_paint(&picture);
    job->pixels = picture.pixels;
    picture.pixels = NULL;
    job->entry->header = picture;
}

static void on_decoded(uv_work_t *work, int error);
static void on_band_sent(weir_status status, void *data);

static void start_next(uploads *self) {
    self->running = queue_pop(&self->waiting);
    if (self->running)
        uv_queue_work(self->device->uv, &self->running->decoding, decode, on_decoded);
}

/* The stream no longer reads the pixels. */
static void finish(upload *job, weir_status status) {
    uploads *self = job->owner;
    if (status != WEIR_OK)
        device_refuse(&job->result.problem, status);
    /* The name may have changed hands since the request began, so this check is the one that
     * counts. */
    if (!job->result.problem.status &&
        conditions_check(&job->only_if, store_find(self->store, job->entry->name.text),
                         &job->result.problem)) {
        job->result.is_replacement = store_put(self->store, job->entry);
        job->result.version = job->entry->version;
        job->result.stored = job->entry;
    }
    job->done(&job->result, job->data);
    offload_free(self->device->uv, job->pixels);
    panorama_release(job->entry);
    free(job);
    start_next(self);
}

static weir_status send_band(upload *job) {
    const image *size = &job->entry->header;
    size_t row_bytes = image_bytes(size->width, 1);
    weir_region band = {.y = job->num_rows_sent, .height = (uint32_t)(BAND_BYTES / row_bytes)};
    if (band.height > size->height - band.y)
        band.height = size->height - band.y;
    job->num_rows_sent += band.height;

    WEIR_AUTO weir_array *base = NULL;
    weir_span rows = weir_span_host(job->pixels + band.y * row_bytes, band.height * row_bytes);
    TRY(weir_mipmap_get_level(job->entry->mipmap, 0, &base));
    TRY(weir_array_copy_from(job->owner->stream, base, rows, &band));
    return device_notify(job->owner->device, job->owner->stream, on_band_sent, job);
}

static void on_levels_built(weir_status status, void *data) {
    finish(data, status);
}

static weir_status build_levels(upload *job) {
    TRY(weir_mipmap_generate(job->owner->stream, job->entry->mipmap,
                             WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true)));
    return device_notify(job->owner->device, job->owner->stream, on_levels_built, job);
}

static void on_band_sent(weir_status status, void *data) {
    upload *job = data;
    if (status == WEIR_OK)
        status =
            job->num_rows_sent < job->entry->header.height ? send_band(job) : build_levels(job);
    if (status != WEIR_OK)
        finish(job, status);
}

static void on_decoded(uv_work_t *work, int error) {
    (void)error;
    upload *job = work->data;
    panorama *entry = job->entry;
    problem *why = &job->result.problem;
    if (why->status || !store_check_room(job->owner->store, entry, why)) {
        finish(job, WEIR_OK);
        return;
    }
    weir_array_options *shape =
        WEIR_ARRAY_OPTIONS(.label = "panorama", .width = entry->header.width,
                           .height = entry->header.height, .num_channels = 4);
    on_band_sent(weir_mipmap_create(job->owner->device->context, shape, &entry->mipmap), job);
}

void uploads_add(uploads *self, const image_name *name, const conditions *only_if, FILE *file,
                 upload_done_fn done, void *data) {
    bool has_room = !self->running || self->waiting.length < self->max_waiting;
    panorama *entry = has_room ? malloc(sizeof *entry) : NULL;
    upload *job = entry ? malloc(sizeof *job) : NULL;
    if (!job) {
        free(entry);
        if (file)
            fclose(file);
        done(&(upload_result){{503, "too many uploads are waiting"}}, data);
        return;
    }
    *entry = (panorama){.num_references = 1, .name = *name};
    *job = (upload){.owner = self,
                    .only_if = *only_if,
                    .file = file,
                    .decoding = {.data = job},
                    .entry = entry,
                    .done = done,
                    .data = data};
    queue_push(&self->waiting, &job->link);
    if (!self->running)
        start_next(self);
}

weir_status uploads_open(uploads *self, device *shared, store *images, const options *config) {
    *self = (uploads){.device = shared,
                      .store = images,
                      .max_pixels = config->max_pixels,
                      .max_waiting = config->max_queue};
    /* Pinning takes milliseconds, so the stream does it now and not for the first upload. */
    return weir_stream_create(shared->context,
                              WEIR_STREAM_OPTIONS(.label = "uploads", .staging_bytes = BAND_BYTES),
                              &self->stream);
}

void uploads_close(uploads *self) {
    weir_clear(&self->stream);
}
