/* Blits of a shared buffer, which other threads release meanwhile, and of ordinary memory. */
#include <string.h>

#include "system/random/action.h"

static weir_image pixel(weir_span span) {
    return (weir_image){WEIR_IMAGE_RGBA, 1, 1, .span = span};
}

static weir_status blit_pixels(caller *self) {
    const shared *buffer = &self->drawn[0];
    const uint32_t words[2] = {buffer->word, test_random(&self->seed)};
    const bool is_captured = one_in(self, 2);
    uint32_t copies[2];
    weir_stream *stream = self->own[0];
    WEIR_AUTO weir_buffer *batch = NULL;
    WEIR_AUTO weir_graph *graph = NULL;
    WEIR_AUTO weir_graph_exec *exec = NULL;
    const weir_image sources[] = {pixel(weir_span_buffer(buffer->handle)),
                                  pixel(weir_span_host(&words[1], 4))};
    MUST(weir_buffer_create(t.context, WEIR_BUFFER_OPTIONS(.size = sizeof copies), &batch));
    if (is_captured)
        MUST(weir_capture_begin(stream, NULL));
    MUST(weir_blit(stream, (weir_image[]){pixel(weir_span_buffer(batch))}, sources, 2, NULL));
    MUST(weir_copy(stream, weir_span_host(copies, sizeof copies), weir_span_buffer(batch)));
    if (is_captured) {
        MUST(weir_capture_end(stream, &graph));
        MUST(weir_graph_instantiate(graph, NULL, &exec));
        MUST(weir_graph_launch(stream, exec));
    }
    MUST(weir_stream_sync(stream));
    REQUIRE(memcmp(copies, words, sizeof copies) == 0);
    return WEIR_OK;
}

const action blit_actions[] = {
    {"blit pixels", 3, blit_pixels, {BUFFER}},
    {0},
};
