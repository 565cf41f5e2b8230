/*
 * Builds one graph that finds a square root in a loop on the device, and launches it for several
 * requests at once, each with its own memory. With --dot it describes the graph for Graphviz.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/weir.h>

#include "roots_kernels.h"

typedef struct request {
    double square, root;
} request;

typedef struct service {
    weir_graph *graph;
    weir_node *upload, *download, *reply;
} service;

static void check(weir_status status) {
    if (status != WEIR_OK) {
        fprintf(stderr, "%s\n", weir_last_error());
        exit(EXIT_FAILURE);
    }
}

static weir_status reply(void *data) {
    const request *r = data;
    return printf("sqrt(%g) = %.12g\n", r->square, r->root) < 0 ? WEIR_ERR_STEP_FAILED : WEIR_OK;
}

static void launch(weir_stream *stream, weir_module *module, const char *name, const weir_arg *args,
                   size_t num_args) {
    WEIR_AUTO weir_kernel *kernel = NULL;
    check(weir_module_get_kernel(module, name, &kernel));
    check(weir_launch(stream, kernel, NULL, args, num_args));
}

static void add_loop(weir_stream *builder, weir_module *module, weir_buffer *square,
                     weir_buffer *guess) {
    weir_context *context = weir_get_context(builder);
    WEIR_AUTO weir_condition *is_falling = NULL;
    WEIR_AUTO weir_graph *body = NULL;
    WEIR_AUTO weir_stream *inner = NULL;
    check(weir_condition_create(context, WEIR_CONDITION_OPTIONS(.label = "falling", .value = 1),
                                &is_falling));
    check(weir_graph_create(context, WEIR_GRAPH_OPTIONS(.label = "newton"), &body));
    check(weir_graph_build(body, NULL, 0, &inner));
    launch(
        inner, module, "refine",
        WEIR_ARGS(weir_arg_buffer(square), weir_arg_buffer(guess), weir_arg_condition(is_falling)));
    check(weir_while(builder, is_falling, body));
}

static service build(weir_context *context) {
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_stream *builder = NULL;
    WEIR_AUTO weir_buffer *square = NULL;
    WEIR_AUTO weir_buffer *guess = NULL;
    const size_t size = sizeof(double);
    service s;
    check(weir_module_create(context, WEIR_MODULE_OPTIONS(.kernels = &roots_kernels), &module));
    check(weir_graph_create(context, WEIR_GRAPH_OPTIONS(.label = "roots"), &s.graph));
    check(weir_graph_build(s.graph, NULL, 0, &builder));

    check(
        weir_buffer_alloc(builder, WEIR_BUFFER_OPTIONS(.label = "square", .size = size), &square));
    check(weir_copy(builder, weir_span_buffer(square), weir_span_unbound(size)));
    check(weir_stream_get_last_node(builder, &s.upload));

    /* A second branch, and then the join. */
    WEIR_AUTO weir_node *branch = NULL;
    check(weir_stream_set_dependencies(builder, NULL, 0));
    check(weir_buffer_alloc(builder, WEIR_BUFFER_OPTIONS(.label = "guess", .size = size), &guess));
    check(weir_stream_get_last_node(builder, &branch));
    check(weir_stream_set_dependencies(builder, (weir_node *[]){s.upload, branch}, 2));

    launch(builder, module, "start", WEIR_ARGS(weir_arg_buffer(square), weir_arg_buffer(guess)));
    add_loop(builder, module, square, guess);
    check(weir_copy(builder, weir_span_unbound(size), weir_span_buffer(guess)));
    check(weir_stream_get_last_node(builder, &s.download));
    check(weir_host_step(builder, WEIR_STEP_OPTIONS(.label = "reply", .run = reply)));
    check(weir_stream_get_last_node(builder, &s.reply));
    return s;
}

static void serve(const service *s) {
    WEIR_AUTO weir_stream *stream = NULL;
    WEIR_AUTO weir_graph_exec *exec = NULL;
    request requests[] = {{.square = 2}, {.square = 81}, {.square = 1e10}};
    check(weir_stream_create(weir_get_context(s->graph), NULL, &stream));
    check(weir_graph_instantiate(s->graph, NULL, &exec));
    for (request *r = requests; r < requests + sizeof requests / sizeof *r; r++)
        check(weir_graph_launch_with(
            stream, exec,
            WEIR_BINDINGS(weir_bind_src(s->upload, weir_span_host(&r->square, sizeof r->square)),
                          weir_bind_dst(s->download, weir_span_host(&r->root, sizeof r->root)),
                          weir_bind_data(s->reply, r))));
    check(weir_stream_sync(stream));
}

static void describe(weir_graph *graph) {
    size_t length;
    check(weir_graph_write_dot(graph, NULL, 0, &length));
    char *text = malloc(length + 1);
    if (!text)
        exit(EXIT_FAILURE);
    check(weir_graph_write_dot(graph, text, length + 1, &length));
    fputs(text, stdout);
    free(text);
}

int main(int argc, char **argv) {
    bool is_dot = argc == 2 && strcmp(argv[1], "--dot") == 0;
    if (argc > 1 && !is_dot) {
        fputs("Usage: example-roots [--dot]\n", stderr);
        return 2;
    }
    WEIR_AUTO weir_context *context = NULL;
    check(weir_context_create(NULL, &context));
    service s = build(context);
    if (is_dot)
        describe(s.graph);
    else
        serve(&s);
    weir_release(s.reply);
    weir_release(s.download);
    weir_release(s.upload);
    weir_release(s.graph);
    return EXIT_SUCCESS;
}
