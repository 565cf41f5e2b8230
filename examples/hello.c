/* Sends text through a texture array and back, in a graph, without blocking the loop. */
#include <stdio.h>
#include <stdlib.h>
#include <weir/uv.h>
#include <weir/weir.h>

static void check(weir_status status) {
    if (status != WEIR_OK) {
        fprintf(stderr, "%s\n", weir_last_error());
        exit(EXIT_FAILURE);
    }
}

static void on_done(weir_status status, void *text) {
    check(status);
    puts(text);
}

int main(void) {
    WEIR_AUTO weir_context *context = NULL;
    WEIR_AUTO weir_stream *stream = NULL;
    WEIR_AUTO weir_loop *loop = NULL;
    WEIR_AUTO weir_array *array = NULL;
    WEIR_AUTO weir_graph *graph = NULL;
    WEIR_AUTO weir_graph_exec *exec = NULL;
    char in[16] = "Hello, weir", out[16] = "";

    check(weir_context_create(NULL, &context)); /* A GPU if there is one, else the CPU device. */
    check(weir_stream_create(context, NULL, &stream));
    check(weir_loop_create(context, uv_default_loop(), NULL, &loop));
    check(weir_array_create(context, WEIR_ARRAY_OPTIONS(.width = 4, .num_channels = 4), &array));

    check(weir_capture_begin(stream, NULL));
    check(weir_array_copy_from(stream, array, weir_span_host(in, sizeof in), NULL));
    check(weir_array_copy_to(stream, array, weir_span_host(out, sizeof out), NULL));
    check(weir_capture_end(stream, &graph));
    check(weir_graph_instantiate(graph, NULL, &exec));

    check(weir_graph_launch(stream, exec));
    check(weir_stream_notify(stream, loop, on_done, out));
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
