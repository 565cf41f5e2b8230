/*
 * Runs programs on a thread's own streams. They share only the context with the other threads, so
 * every call must succeed, and every byte must be the model's.
 */
#include "system/random/program.h"

enum { NUM_LAUNCHES = 3 };

static weir_status run_eagerly(caller *self) {
    program code;
    program_generate(self, &code);
    trial run = trial_begin(&code, test_random(&self->seed));
    program_issue(&code, self->own, &run);
    program_release(&code);
    MUST(weir_stream_sync(self->own[0]));
    trial_end(&run, &code, self->action->name);
    return WEIR_OK;
}

typedef weir_graph *(*record_fn)(caller *self, program *code);

static weir_graph *capture(caller *self, program *code) {
    weir_graph *graph;
    weir_capture_mode mode = (weir_capture_mode)pick(self, WEIR_CAPTURE_GLOBAL + 1);
    MUST(weir_capture_begin(self->own[0], WEIR_CAPTURE_OPTIONS(.mode = mode)));
    program_issue(code, self->own, NULL);
    MUST(weir_capture_end(self->own[0], &graph));
    return graph;
}

static weir_graph *build(caller *self, program *code) {
    (void)self;
    weir_graph *graph;
    weir_stream *builders[NUM_LANES];
    MUST(weir_graph_create(t.context, NULL, &graph));
    for (size_t lane = 0; lane < NUM_LANES; lane++)
        MUST(weir_graph_build(graph, NULL, 0, &builders[lane]));
    program_issue(code, builders, NULL);
    for (size_t lane = 0; lane < NUM_LANES; lane++)
        weir_release(builders[lane]);
    return graph;
}

static operation *pick_operation(caller *self, program *code) {
    return &code->operations[pick(self, (uint32_t)code->num_operations)];
}

/* Changes one operation, in the model and in the executable alike. */
static void change(caller *self, program *code, weir_graph_exec *exec, record_fn record) {
    operation *op = pick_operation(self, code);
    if (op->node && one_in(self, 3)) {
        op->is_disabled = !op->is_disabled;
        MUST(weir_graph_exec_set_enabled(exec, op->node, !op->is_disabled));
        return;
    }
    op->key = test_random(&self->seed);
    op->num_words = 1 + pick(self, code->num_words);
    if (op->node && one_in(self, 2)) {
        WEIR_AUTO weir_stream *editor = NULL;
        MUST(weir_graph_exec_edit_node(exec, op->node, &editor));
        program_issue_one(code, op, editor);
    } else {
        WEIR_AUTO weir_graph *graph = record(self, code);
        MUST(weir_graph_exec_update(exec, graph));
    }
}

/* Binds the input itself, or a copy in a new buffer or array, which is then `*holder`. */
static weir_binding bind_input(caller *self, const program *code, weir_span input, void **holder) {
    enum { MOST_TEXELS = 32768 };
    if (one_in(self, 2))
        return weir_bind_src(code->upload, input);
    if (code->num_words <= MOST_TEXELS && one_in(self, 3)) {
        weir_array *array;
        MUST(weir_array_create(
            t.context, WEIR_ARRAY_OPTIONS(.width = code->num_words, .num_channels = 4), &array));
        MUST(weir_array_copy_from(self->own[0], array, input, NULL));
        return weir_bind_src_array(code->upload, *holder = array, NULL);
    }
    weir_buffer *buffer;
    MUST(weir_buffer_create(
        t.context, WEIR_BUFFER_OPTIONS(.size = input.size, .is_pinned = one_in(self, 2)), &buffer));
    MUST(weir_copy(self->own[0], weir_span_buffer(buffer), input));
    return weir_bind_src(code->upload, weir_span_buffer(*holder = buffer));
}

/* A kernel may get another key, for this launch alone. */
static trial launch(caller *self, program *code, weir_graph_exec *exec) {
    const size_t size = code->num_words * sizeof(uint32_t);
    operation *op = pick_operation(self, code);
    const uint32_t recorded_key = op->key;
    const bool has_bound_key = op->kind == MIX;
    if (has_bound_key)
        op->key = test_random(&self->seed);
    trial run = trial_begin(code, test_random(&self->seed));
    WEIR_AUTO void *holder = NULL;
    const weir_binding bindings[] = {
        bind_input(self, code, weir_span_host(run.input, size), &holder),
        weir_bind_dst(code->downloads[0], weir_span_host(run.outputs[0], size)),
        weir_bind_dst(code->downloads[1], weir_span_host(run.outputs[1], size)),
        weir_bind_arg(op->node, 2, weir_arg_u32(op->key)),
    };
    MUST(weir_graph_launch_with(self->own[0], exec, bindings, COUNT(bindings) - !has_bound_key));
    op->key = recorded_key;
    return run;
}

/* Nothing waits between the launches, so each change and release comes with work in flight. */
static weir_status run_recorded(caller *self, record_fn record) {
    program code;
    trial runs[NUM_LAUNCHES];
    weir_graph_exec *exec;
    program_generate(self, &code);
    weir_graph *graph = record(self, &code);
    MUST(weir_graph_instantiate(graph, WEIR_GRAPH_EXEC_OPTIONS(.is_low_latency = one_in(self, 2)),
                                &exec));
    weir_release(graph);
    for (size_t i = 0; i < NUM_LAUNCHES; i++) {
        runs[i] = launch(self, &code, exec);
        if (one_in(self, 2))
            change(self, &code, exec, record);
    }
    weir_release(exec);
    program_release(&code);
    MUST(weir_stream_sync(self->own[0]));
    for (size_t i = 0; i < NUM_LAUNCHES; i++)
        trial_end(&runs[i], &code, self->action->name);
    return WEIR_OK;
}

static weir_status run_captured(caller *self) {
    return run_recorded(self, capture);
}

static weir_status run_built(caller *self) {
    return run_recorded(self, build);
}

const action program_actions[] = {
    {"run a program eagerly", 4, run_eagerly},
    {"run a captured program", 4, run_captured},
    {"run a built program", 3, run_built},
    {0},
};
