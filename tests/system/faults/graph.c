/* Captures, builders, executables, updates and conditionals. */
#include <string.h>

#include "sweep.h"

enum { BYTES = 256 };

static weir_status do_nothing(void *data) {
    (void)data;
    return WEIR_OK;
}

static void capture_forks(void) {
    STREAM(stream);
    STREAM(fork);
    BUFFER(buffer, .size = BYTES);
    COUNTER(counter, 0);
    MAKE(weir_event, outside, weir_event_create, run.context, NULL);
    DO(weir_capture_begin(stream, WEIR_CAPTURE_OPTIONS(.mode = WEIR_CAPTURE_GLOBAL)));
    DO(weir_stream_wait_event(stream, outside));
    DO(weir_stream_wait_stream(fork, stream));
    DO(weir_copy(stream, weir_span_buffer(buffer), run_span(sent, BYTES)));
    DO(run_add(fork, counter, 1));
    DO(weir_host_step(
        fork, WEIR_STEP_OPTIONS(.run = do_nothing, .data = ticket_new(), .destroy = ticket_punch)));
    DO(weir_stream_wait_stream(stream, fork));
    DO(weir_copy(stream, run_span(received, BYTES), weir_span_buffer(buffer)));
    END_CAPTURE(graph, stream);
    CHECK(weir_graph_count_nodes(graph) == 5);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch(stream, exec));
    DO(weir_graph_launch(fork, exec));
    WAIT(weir_context_sync(run.context));
    /* That has waited, but the statuses are the streams' to report. */
    const bool is_right = *counter_word == 2 && memcmp(received, sent, BYTES) == 0;
    SYNC(stream);
    SYNC(fork);
    CHECK(is_right);
}

/* Three runs, so that the import divides the driver's graph twice. */
static void capture_raw_runs(void) {
    STREAM(stream);
    COUNTER(counter, 0);
    STREAM(fork);
    GET(CUstream, native, weir_stream_get_native, stream);
    DO(weir_capture_begin(stream, NULL));
    for (uint32_t i = 1; i <= 3; i++) {
        DO(RAW(MemsetD32Async, weir_buffer_get_address(counter), i, 1, native));
        DO(weir_stream_wait_stream(fork, stream));
        DO(run_add(fork, counter, 10));
        DO(weir_stream_wait_stream(stream, fork));
    }
    END_CAPTURE(graph, stream);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch(stream, exec));
    SYNC(stream);
    CHECK(*counter_word == 13);
}

SWEEP_TEST(a_capture_with_a_fork_is_launched) {
    sweep(&(scenario){capture_forks});
    sweep(&(scenario){capture_raw_runs});
}

/* A wait on an external event is legal in any case, so only the edge shows whether it forked. */
static void fork_by_event(void) {
    STREAM(stream);
    STREAM(fork);
    MAKE(weir_event, event, weir_event_create, run.context,
         WEIR_EVENT_OPTIONS(.is_external = true));
    bool is_capturing;
    DO(weir_capture_begin(stream, NULL));
    DO(weir_event_record(stream, event));
    DO(weir_stream_wait_event(fork, event));
    DO(weir_stream_is_capturing(fork, &is_capturing));
    CHECK(is_capturing);
}

SWEEP_TEST(a_capture_with_a_fork_is_abandoned) {
    sweep(&(scenario){fork_by_event});
}

static void launch_bound(void) {
    STREAM(stream);
    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, builder, weir_graph_build, graph, NULL, 0);
    MAKE(weir_buffer, scratch, weir_buffer_alloc, builder, WEIR_BUFFER_OPTIONS(.size = BYTES));
    DO(weir_copy(builder, weir_span_buffer(scratch), weir_span_unbound(BYTES)));
    MAKE(weir_node, upload, weir_stream_get_last_node, builder);
    DO(run_add(builder, scratch, 0));
    MAKE(weir_node, add, weir_stream_get_last_node, builder);
    DO(weir_copy(builder, weir_span_unbound(BYTES), weir_span_buffer(scratch)));
    MAKE(weir_node, download, weir_stream_get_last_node, builder);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    for (size_t i = 0; i < 2; i++) {
        sent[i * BYTES] = 0;
        DO(weir_graph_launch_with(
            stream, exec,
            WEIR_BINDINGS(weir_bind_src(upload, run_span(&sent[i * BYTES], BYTES)),
                          weir_bind_arg(add, 1, weir_arg_u32((uint32_t)i + 1)),
                          weir_bind_dst(download, run_span(&received[i * BYTES], BYTES)))));
    }
    SYNC(stream);
    sent[0] = 1;
    sent[BYTES] = 2;
    CHECK(run_are_tickets_settled() && memcmp(received, sent, (size_t)2 * BYTES) == 0);
}

/* The binding reads the first buffer after the second has taken over its memory. */
static void share_memory(void) {
    STREAM(stream);
    COUNTER(counter, 0);
    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, builder, weir_graph_build, graph, NULL, 0);
    MAKE(weir_buffer, first, weir_buffer_alloc, builder, WEIR_BUFFER_OPTIONS(.size = 4));
    MAKE(weir_buffer, second, weir_buffer_alloc, builder, WEIR_BUFFER_OPTIONS(.size = 4));
    DO(weir_fill(builder, weir_span_buffer(first), &(uint32_t){1}, 4));
    DO(weir_fill(builder, weir_span_buffer(second), &(uint32_t){2}, 4));
    DO(run_add(builder, second, 10));
    MAKE(weir_node, add, weir_stream_get_last_node, builder);
    DO(weir_copy(builder, weir_span_buffer(counter), weir_span_buffer(second)));
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch_with(stream, exec,
                              WEIR_BINDINGS(weir_bind_arg(add, 0, weir_arg_buffer(first)))));
    SYNC(stream);
    CHECK(*counter_word == 2);
    MAKE(weir_graph, parent, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, outer, weir_graph_build, parent, NULL, 0);
    DO(weir_graph_launch(outer, exec));
    MAKE(weir_graph_exec, parent_exec, weir_graph_instantiate, parent, NULL);
    DO(weir_graph_launch(stream, parent_exec));
    SYNC(stream);
    CHECK(*counter_word == 12);
}

/* Both copies are in the driver's graph, until the first launch cuts them out. */
static void bind_direct_copies(void) {
    STREAM(stream);
    COUNTER(counter, 0);
    BUFFER(device, .size = BYTES);
    BUFFER(other, .size = BYTES);
    MAKE(weir_array, array, weir_array_create, run.context,
         WEIR_ARRAY_OPTIONS(.width = 4, .num_channels = 4));
    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, builder, weir_graph_build, graph, NULL, 0);
    DO(weir_copy(builder, weir_span_buffer(device), weir_span_buffer(other)));
    MAKE(weir_node, first, weir_stream_get_last_node, builder);
    DO(weir_copy(builder, weir_span_buffer(other), weir_span_buffer(device)));
    MAKE(weir_node, second, weir_stream_get_last_node, builder);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    const weir_region texel = {.x = 1, .width = 1};
    const weir_span rgb = weir_span_pixels(weir_span_value("\1\2\3", 3), WEIR_PIXELS_RGB8);
    const weir_binding read = weir_bind_dst(second, weir_span_buffer(counter));
    DO(weir_graph_launch_with(stream, exec,
                              WEIR_BINDINGS(weir_bind_src(first, rgb),
                                            weir_bind_dst_array(first, array, &texel),
                                            weir_bind_src_array(second, array, NULL),
                                            weir_bind_region(second, &texel), read)));
    SYNC(stream);
    CHECK(*counter_word == 0xff030201);
    sent[0] = 7;
    DO(weir_graph_launch_with(stream, exec,
                              WEIR_BINDINGS(weir_bind_src(first, run_span(sent, 1)),
                                            weir_bind_extent(first, (weir_extent){1}),
                                            weir_bind_extent(second, (weir_extent){1}), read)));
    SYNC(stream);
    CHECK(run_are_tickets_settled() && *counter_word == 0xff030207);
}

SWEEP_TEST(launches_take_bindings) {
    sweep(&(scenario){bind_direct_copies});
    sweep(&(scenario){launch_bound});
    sweep(&(scenario){share_memory});
}

SWEEP_TEST(gateless_launches_take_bindings) {
    sweep(&(scenario){launch_bound, .is_gateless = true});
}

static void build_and_edit(void) {
    char text[512];
    size_t length;
    STREAM(stream);
    COUNTER(counter, 0);
    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, left, weir_graph_build, graph, NULL, 0);
    DO(run_add(left, counter, 1));
    MAKE(weir_node, first, weir_stream_get_last_node, left);
    MAKE(weir_stream, right, weir_graph_build, graph, &first, 1);
    DO(run_add(right, counter, 10));
    MAKE(weir_node, second, weir_stream_get_last_node, right);
    DO(weir_stream_wait_stream(left, right));
    DO(run_add(left, counter, 100));
    MAKE(weir_node, third, weir_stream_get_last_node, left);
    DO(weir_graph_remove_edge(graph, first, second));
    DO(weir_graph_add_edge(graph, second, first));
    DO(weir_graph_keep(graph, counter));
    MAKE(weir_stream, editor, weir_graph_edit_node, graph, third);
    DO(run_add(editor, counter, 200));
    DO(weir_graph_write_dot(graph, text, sizeof text, &length));
    DO(weir_graph_get_dependencies(graph, third, NULL, 0, &length));
    CHECK(weir_graph_count_nodes(graph) == 4 && length == 2);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch(stream, exec));
    SYNC(stream);
    CHECK(*counter_word == 211);
}

SWEEP_TEST(a_graph_is_built_and_edited) {
    sweep(&(scenario){build_and_edit});
}

/* After a change that failed, a launch shows that the executable is as it was. */
static weir_status launch_if_failed(weir_status status, weir_stream *stream, weir_graph_exec *exec,
                                    uint32_t *word, uint32_t amount) {
    if (status == WEIR_OK || run.plan->is_lasting || run.plan->instead)
        return status;
    const uint32_t before = *word;
    CHECK(weir_graph_launch(stream, exec) == WEIR_OK && weir_stream_sync(stream) == WEIR_OK);
    CHECK(*word == before + amount);
    *word = before;
    return status;
}

#define CHANGE(call, amount) DO(launch_if_failed(call, stream, exec, counter_word, amount))

static void update(void) {
    STREAM(stream);
    COUNTER(counter, 0);
    BUFFER(buffer, .size = BYTES);
    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, builder, weir_graph_build, graph, NULL, 0);
    DO(run_add(builder, counter, 1));
    MAKE(weir_node, add, weir_stream_get_last_node, builder);
    DO(weir_copy(builder, weir_span_buffer(buffer), run_span(sent, BYTES)));
    MAKE(weir_node, upload, weir_stream_get_last_node, builder);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    MAKE(weir_stream, add_editor, weir_graph_exec_edit_node, exec, add);
    CHANGE(run_add(add_editor, counter, 10), 1);
    MAKE(weir_stream, editor, weir_graph_exec_edit_node, exec, upload);
    CHANGE(weir_copy(editor, weir_span_buffer(buffer), run_span(sent + 1, BYTES)), 10);
    DO(weir_graph_launch(stream, exec));
    DO(weir_copy(stream, run_span(received, BYTES), weir_span_buffer(buffer)));
    SYNC(stream);
    CHECK(*counter_word == 10 && memcmp(received, sent + 1, BYTES) == 0);
    CHANGE(weir_graph_exec_set_enabled(exec, add, false), 10);
    CHANGE(weir_graph_exec_update(exec, graph), 0);
    DO(weir_graph_launch(stream, exec));
    SYNC(stream);
    CHECK(*counter_word == 11);
}

SWEEP_TEST(an_executable_is_changed) {
    sweep(&(scenario){update});
}

/* With no host work it is one driver graph, in which a kernel is patched and a fill is updated. */
static void update_in_driver(void) {
    STREAM(stream);
    COUNTER(counter, 0);
    COUNTER(filled, 0);
    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, builder, weir_graph_build, graph, NULL, 0);
    DO(run_add(builder, counter, 1));
    MAKE(weir_node, add, weir_stream_get_last_node, builder);
    DO(weir_fill(builder, weir_span_buffer(filled), "abcd", 4));
    MAKE(weir_node, fill, weir_stream_get_last_node, builder);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    MAKE(weir_stream, add_editor, weir_graph_exec_edit_node, exec, add);
    CHANGE(run_add(add_editor, counter, 10), 1);
    MAKE(weir_stream, fill_editor, weir_graph_exec_edit_node, exec, fill);
    CHANGE(weir_fill(fill_editor, weir_span_buffer(filled), "efgh", 4), 10);
    DO(weir_graph_launch(stream, exec));
    SYNC(stream);
    CHECK(*counter_word == 10 && memcmp(filled_word, "efgh", 4) == 0);
    CHANGE(weir_graph_exec_set_enabled(exec, add, false), 10);
    DO(weir_graph_launch(stream, exec));
    SYNC(stream);
    CHECK(*counter_word == 10);
}

SWEEP_TEST(a_driver_executable_is_changed) {
    sweep(&(scenario){update_in_driver, .is_cold = true});
}

static void branch_and_repeat(void) {
    STREAM(stream);
    COUNTER(left, 3);
    COUNTER(counter, 0);
    MAKE(weir_condition, again, weir_condition_create, run.context,
         WEIR_CONDITION_OPTIONS(.value = 1));
    MAKE(weir_condition, always, weir_condition_create, run.context,
         WEIR_CONDITION_OPTIONS(.value = 1));
    MAKE(weir_graph, then, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, then_builder, weir_graph_build, then, NULL, 0);
    DO(run_add(then_builder, counter, 10));
    DO(weir_capture_begin(stream, NULL));
    DO(weir_if(stream, always, then, NULL));
    DO(weir_launch(stream, run.count_down, NULL,
                   WEIR_ARGS(weir_arg_condition(again), weir_arg_buffer(left))));
    END_CAPTURE(body, stream);
    DO(weir_capture_begin(stream, NULL));
    DO(weir_while(stream, again, body));
    DO(weir_graph_embed(stream, then));
    END_CAPTURE(graph, stream);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch(stream, exec));
    SYNC(stream);
    CHECK(*left_word == 0 && *counter_word == 40);
}

SWEEP_TEST(conditionals_branch_and_repeat) {
    sweep(&(scenario){branch_and_repeat});
}
