/* Random programs give the model's bytes and leak nothing: eagerly, captured, and built. */
#include <string.h>

#include "graph/kit.h"
#include "graph/program.h"

/* Each program runs twice, so that a replay has to read host memory anew. */
enum { NUM_PROGRAMS = 60, NUM_RUNS = 2, PLACE_BYTES = NUM_WORDS * 4 };

typedef struct machine {
    weir_stream *streams[NUM_STREAMS];
    weir_event *events[NUM_EVENTS];
    weir_buffer *buffers[NUM_PLACES];
    uint32_t *hosts[NUM_PLACES];
} machine;

/* Pinned memory goes by its buffer or by its pointer, as the step's value falls. */
static weir_span span_of(const machine *m, const step *s, uint32_t place, uint32_t at) {
    bool is_buffer = !m->hosts[place] || (m->buffers[place] && s->value % 2);
    weir_span all = is_buffer ? weir_span_buffer(m->buffers[place])
                              : weir_span_host(m->hosts[place], PLACE_BYTES);
    return weir_span_slice(all, (size_t)at * 4, (size_t)s->count * 4);
}

static void do_copy(machine *m, weir_stream *stream, const step *s) {
    OK(weir_copy(stream, span_of(m, s, s->dst, s->dst_at), span_of(m, s, s->src, s->src_at)));
}

static void do_upload(machine *m, weir_stream *stream, const step *s) {
    uint32_t words[NUM_WORDS];
    size_t size = (size_t)s->count * 4;
    test_fill_random(words, size, s->value);
    OK(weir_copy(stream, span_of(m, s, s->dst, s->dst_at), weir_span_value(words, size)));
}

static void do_fill(machine *m, weir_stream *stream, const step *s) {
    OK(weir_fill(stream, span_of(m, s, s->dst, s->dst_at), &s->value, 4));
}

static void do_launch(machine *m, weir_stream *stream, const step *s) {
    OK(weir_launch(stream, kit_kernel(MIX), WEIR_LAUNCH_OPTIONS(.threads = {.x = s->count}),
                   WEIR_ARGS(weir_arg_buffer_at(m->buffers[s->dst], (size_t)s->dst_at * 4),
                             weir_arg_buffer_at(m->buffers[s->src], (size_t)s->src_at * 4),
                             weir_arg_u32(s->count), weir_arg_u32(s->value))));
}

typedef struct host_mix {
    uint32_t *dst;
    const uint32_t *src;
    uint32_t count, salt;
} host_mix;

static void mix_on_host(void *data) {
    const host_mix *x = data;
    program_mix(x->dst, x->src, x->count, x->salt);
}

static void do_host(machine *m, weir_stream *stream, const step *s) {
    host_mix x = {m->hosts[s->dst] + s->dst_at, m->hosts[s->src] + s->src_at, s->count, s->value};
    OK(weir_host_launch(stream, mix_on_host, &x, sizeof x));
}

static void do_replace(machine *m, weir_stream *stream, const step *s) {
    const weir_buffer_options *options = WEIR_BUFFER_OPTIONS(.size = PLACE_BYTES);
    weir_buffer **buffer = &m->buffers[s->dst];
    if (*buffer)
        drop(*buffer);
    OK(s->kind == STEP_REALLOC ? weir_buffer_alloc(stream, options, buffer)
                               : weir_buffer_create(t.context, options, buffer));
    own(*buffer);
    do_fill(m, stream, s);
}

static void do_record(machine *m, weir_stream *stream, const step *s) {
    OK(weir_event_record(stream, m->events[s->other]));
}

static void do_wait(machine *m, weir_stream *stream, const step *s) {
    OK(weir_stream_wait_event(stream, m->events[s->other]));
}

static void do_join(machine *m, weir_stream *stream, const step *s) {
    OK(weir_stream_wait_stream(stream, m->streams[s->other]));
}

static void (*const actions[NUM_STEP_KINDS])(machine *, weir_stream *, const step *) = {
    [STEP_COPY] = do_copy,       [STEP_UPLOAD] = do_upload, [STEP_FILL] = do_fill,
    [STEP_LAUNCH] = do_launch,   [STEP_HOST] = do_host,     [STEP_RECREATE] = do_replace,
    [STEP_REALLOC] = do_replace, [STEP_RECORD] = do_record, [STEP_WAIT] = do_wait,
    [STEP_JOIN] = do_join,
};

static void drop_device_buffers(machine *m) {
    for (size_t i = 0; i < NUM_DEVICE; i++) {
        drop(m->buffers[i]);
        m->buffers[i] = NULL;
    }
}

/* Forks the machine's streams from `trunk`, issues the program, and joins and releases them. */
static void issue(machine *m, const program *p, weir_stream *trunk, weir_graph *graph) {
    for (size_t i = 0; i < NUM_STREAMS; i++) {
        m->streams[i] = graph ? new_builder(graph, NULL) : own(test_stream());
        OK(weir_stream_wait_stream(m->streams[i], trunk));
    }
    for (const step *s = p->steps; s < p->steps + p->num_steps; s++)
        actions[s->kind](m, m->streams[s->stream], s);
    for (size_t i = 0; i < NUM_STREAMS; i++) {
        OK(weir_stream_wait_stream(trunk, m->streams[i]));
        drop(m->streams[i]);
    }
    drop_device_buffers(m);
}

static void replay(weir_graph *graph) {
    weir_graph_exec *exec = new_exec(graph);
    drop(graph);
    for (int i = 0; i < NUM_RUNS; i++)
        OK(weir_graph_launch(t.stream, exec));
    drop(exec);
}

static void run_eagerly(machine *m, const program *p) {
    for (int i = 0; i < NUM_RUNS; i++)
        issue(m, p, t.stream, NULL);
}

static void run_captured(machine *m, const program *p) {
    OK(weir_capture_begin(t.stream, NULL));
    issue(m, p, t.stream, NULL);
    replay(end_capture(t.stream));
}

static void run_from_builders(machine *m, const program *p) {
    weir_graph *graph = new_graph(NULL);
    weir_stream *trunk = new_builder(graph, NULL);
    issue(m, p, trunk, graph);
    drop(trunk);
    replay(graph);
}

/* Leaves out the streams and their waits: a node follows only the last users of its places. */
static void run_from_dependencies(machine *m, const program *p) {
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    weir_node *users[NUM_PLACES] = {0};
    for (const step *s = p->steps; s < p->steps + p->num_steps; s++) {
        if (s->count == 0)
            continue;
        weir_node *after[2];
        size_t num_after = 0;
        if (users[s->dst] && actions[s->kind] != do_replace)
            after[num_after++] = users[s->dst];
        if (users[s->src] && s->src != s->dst)
            after[num_after++] = users[s->src];
        OK(weir_stream_set_dependencies(builder, after, num_after));
        actions[s->kind](m, builder, s);
        users[s->dst] = users[s->src] = last_node(builder);
    }
    drop_device_buffers(m);
    drop(builder);
    replay(graph);
}

static void check_program(uint64_t seed, void (*run_program)(machine *, const program *)) {
    static uint32_t model[NUM_PLACES][NUM_WORDS], ordinary[FIRST_PINNED][NUM_WORDS];
    static program p;
    machine m = {0};
    program_generate(&p, seed);
    test_fill_random(model, sizeof model, ~seed);
    for (size_t i = 0; i < NUM_EVENTS; i++)
        m.events[i] = new_event(NULL);
    for (size_t i = NUM_DEVICE; i < NUM_PLACES; i++) {
        m.buffers[i] = i < FIRST_PINNED ? NULL : new_pinned(PLACE_BYTES);
        m.hosts[i] = i < FIRST_PINNED ? ordinary[i] : weir_buffer_get_host(m.buffers[i]);
        memcpy(m.hosts[i], model[i], PLACE_BYTES);
    }
    run_program(&m, &p);
    OK(weir_stream_sync(t.stream));
    for (int i = 0; i < NUM_RUNS; i++)
        program_model(&p, model);
    for (size_t i = NUM_DEVICE; i < NUM_PLACES; i++)
        if (memcmp(m.hosts[i], model[i], PLACE_BYTES) != 0)
            fail_msg("seed %llu: place %zu differs from the model", (unsigned long long)seed, i);
    drop_all();
}

static void check_programs(void (*run_program)(machine *, const program *)) {
    uint64_t before = test_stats().live_handles;
    for (uint64_t seed = 1; seed <= NUM_PROGRAMS; seed++)
        check_program(seed, run_program);
    EVENTUALLY(test_stats().live_handles == before);
}

TEST(eager_programs_match_the_model) {
    check_programs(run_eagerly);
}

TEST(captured_programs_match_the_model) {
    check_programs(run_captured);
}

TEST(programs_built_with_forks_and_joins_match_the_model) {
    check_programs(run_from_builders);
}

TEST(programs_built_from_their_dependencies_alone_match_the_model) {
    check_programs(run_from_dependencies);
}

TEST_MAIN(CASE(eager_programs_match_the_model), CASE(captured_programs_match_the_model),
          CASE(programs_built_with_forks_and_joins_match_the_model),
          CASE(programs_built_from_their_dependencies_alone_match_the_model))
