/* Blits from ordinary memory and from an array, and with bindings. */
#include <string.h>

#include "sweep.h"

enum { SIDE = 8, PIXELS = SIDE * SIDE };

static weir_image grey(weir_span span) {
    return (weir_image){WEIR_IMAGE_GREY, SIDE, SIDE, .span = span};
}

static void blit(void) {
    STREAM(stream);
    BUFFER(batch, .size = (size_t)3 * PIXELS);
    BUFFER(copy, .size = PIXELS);
    MAKE(weir_array, array, weir_array_create, run.context,
         WEIR_ARRAY_OPTIONS(.width = SIDE, .height = SIDE, .num_channels = 1));
    weir_image from_array = grey((weir_span){0});
    from_array.arrays[0] = array;
    const weir_image all = grey(weir_span_buffer(batch)), one = grey(weir_span_buffer(copy));
    const weir_image sources[] = {from_array, grey(weir_span_host(sent + PIXELS, PIXELS)),
                                  grey(weir_span_value(sent + PIXELS + PIXELS, PIXELS))};
    DO(weir_array_copy_from(stream, array, run_span(sent, PIXELS), NULL));
    DO(weir_blit(stream, &all, sources, 3, NULL));
    DO(weir_copy(stream, run_span(received, (size_t)3 * PIXELS), all.span));
    SYNC(stream);
    CHECK(memcmp(received, sent, (size_t)3 * PIXELS) == 0);

    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, builder, weir_graph_build, graph, NULL, 0);
    DO(weir_blit(builder, &one, &(weir_image){0}, 1, NULL));
    MAKE(weir_node, node, weir_stream_get_last_node, builder);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch_with(stream, exec, WEIR_BINDINGS(weir_bind_blit_src(node, 0, &all))));
    memset(received, 0, PIXELS);
    DO(weir_copy(stream, run_span(received, PIXELS), one.span));
    SYNC(stream);
    CHECK(memcmp(received, sent, PIXELS) == 0);
}

SWEEP_TEST(images_are_blitted) {
    sweep(&(scenario){blit});
}
