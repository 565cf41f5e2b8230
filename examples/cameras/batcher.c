#include "batcher.h"

#include <math.h>

#include "check.h"
#include "model_kernels.h"

typedef struct batch {
    uint32_t count;
    weir_image frames[WEIR_MAX_BLIT_SOURCES];
    box boxes[WEIR_MAX_BLIT_SOURCES];
    struct {
        answer_fn answer;
        void *data;
    } senders[WEIR_MAX_BLIT_SOURCES];
} batch;

static struct {
    const settings *settings;
    weir_loop *loop;
    weir_stream *stream;
    weir_kernel *model;
    weir_buffer *tensor, *boxes; /* All batches share them, as the stream runs one at a time. */
    weir_image input;            /* One image of the tensor. */
    batch *filling;              /* NULL while no frame waits. */
    uv_timer_t deadline;
} batcher;

static const weir_blit_options letterbox = {.struct_size = sizeof letterbox,
                                            .fit = WEIR_FIT_LETTERBOX,
                                            .scale = {1 / 255.0f, 1 / 255.0f, 1 / 255.0f}};

static int map_axis(const float row[3], int x, int y) {
    return (int)lroundf(row[0] * (float)x + row[1] * (float)y + row[2]);
}

static box place_on_frame(box in_tensor, const weir_image *frame) {
    weir_blit_mapping mapping = WEIR_OPTIONS_INIT(weir_blit_mapping);
    check(weir_blit_get_mapping(&batcher.input, frame, &letterbox, &mapping));
    return (box){map_axis(mapping.to_source[0], in_tensor.left, in_tensor.top),
                 map_axis(mapping.to_source[1], in_tensor.left, in_tensor.top),
                 map_axis(mapping.to_source[0], in_tensor.right, in_tensor.bottom),
                 map_axis(mapping.to_source[1], in_tensor.right, in_tensor.bottom)};
}

static void on_batch_done(weir_status status, void *data) {
    batch *b = data;
    check(status);
    for (uint32_t i = 0; i < b->count; i++) {
        const box found = place_on_frame(b->boxes[i], &b->frames[i]);
        b->senders[i].answer(b->boxes[i].right ? &found : NULL, b->senders[i].data);
    }
    free(b);
}

/* No call here waits, so the loop goes on reading frames while the device works. */
static void run_batch(uv_timer_t *deadline) {
    batch *b = batcher.filling;
    batcher.filling = NULL;
    uv_timer_stop(deadline);

    check(weir_blit(batcher.stream, &batcher.input, b->frames, b->count, &letterbox));
    check(weir_launch(batcher.stream, batcher.model,
                      WEIR_LAUNCH_OPTIONS(.grid = {b->count}, .block = {32, 16}),
                      WEIR_ARGS(weir_arg_buffer(batcher.tensor), weir_arg_u32(batcher.input.width),
                                weir_arg_buffer(batcher.boxes))));
    check(weir_copy(batcher.stream, weir_span_host(b->boxes, sizeof b->boxes),
                    weir_span_slice(weir_span_buffer(batcher.boxes), 0, b->count * sizeof(box))));
    check(weir_stream_notify(batcher.stream, batcher.loop, on_batch_done, b));
}

void batcher_add(const weir_image *frame, answer_fn answer, void *data) {
    if (!batcher.filling) {
        batcher.filling = calloc(1, sizeof(batch));
        check_uv(batcher.filling ? 0 : UV_ENOMEM, "batch");
        uv_timer_start(&batcher.deadline, run_batch, batcher.settings->wait_ms, 0);
    }
    batch *b = batcher.filling;
    b->frames[b->count] = *frame;
    b->senders[b->count].answer = answer;
    b->senders[b->count].data = data;
    if (++b->count == batcher.settings->batch_size)
        run_batch(&batcher.deadline);
}

void batcher_start(weir_loop *loop, uv_loop_t *uv, const settings *with) {
    WEIR_AUTO weir_module *module = NULL;
    weir_context *context = weir_get_context(loop);
    const size_t side = with->tensor_side, count = with->batch_size;
    batcher.settings = with;
    batcher.loop = loop;
    check_uv(uv_timer_init(uv, &batcher.deadline), "timer");
    check(weir_stream_create(context, NULL, &batcher.stream));
    check(weir_module_create(context, WEIR_MODULE_OPTIONS(.kernels = &model_kernels), &module));
    check(weir_module_get_kernel(module, "find_bright", &batcher.model));
    check(weir_buffer_create(
        context, WEIR_BUFFER_OPTIONS(.size = count * 3 * side * side * sizeof(uint16_t)),
        &batcher.tensor));
    check(weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.size = count * sizeof(box)),
                             &batcher.boxes));
    batcher.input = (weir_image){.format = WEIR_IMAGE_RGB_PLANAR,
                                 .type = WEIR_SAMPLE_F16,
                                 .width = with->tensor_side,
                                 .height = with->tensor_side,
                                 .span = weir_span_buffer(batcher.tensor)};
}

void batcher_stop(void) {
    if (batcher.filling)
        run_batch(&batcher.deadline);
    uv_close((uv_handle_t *)&batcher.deadline, NULL);
    /* The batches in flight retain what they use. */
    weir_release(batcher.stream);
    weir_release(batcher.model);
    weir_release(batcher.tensor);
    weir_release(batcher.boxes);
}
