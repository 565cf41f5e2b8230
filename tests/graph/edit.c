/* Editors: replacing one node's work, in a graph or in an executable. */
#include "graph/kit.h"

/* Each test that takes a target runs twice: it edits the graph, and then an executable. */
typedef struct target {
    weir_graph *graph;
    weir_graph_exec *exec;
    bool is_exec;
} target;
#define FOR_EACH_TARGET(x)                                                                         \
    for (target x = {new_graph(NULL), NULL, false}; x.graph;                                       \
         x = (target){x.is_exec ? NULL : new_graph(NULL), NULL, true})

static weir_stream *editor_of(target *x, weir_node *node) {
    if (!x->exec)
        x->exec = new_exec(x->graph);
    return x->is_exec ? exec_editor(x->exec, node) : graph_editor(x->graph, node);
}

static void run_edited(target *x) {
    run(x->is_exec ? x->exec : new_exec(x->graph));
}

static void run_unedited(target *x) {
    run(x->is_exec ? new_exec(x->graph) : x->exec);
}

TEST(an_edit_of_a_kernel_reaches_only_what_was_edited) {
    FOR_EACH_TARGET(x) {
        weir_buffer *word = new_word(0);
        weir_node *two = append_node(x.graph, append_node(x.graph, NULL, word, 1), word, 2);
        append_node(x.graph, two, word, 3);
        weir_stream *editor = editor_of(&x, two);
        OK(append(editor, word, 7));
        run_edited(&x);
        assert_int_equal(take(word), 173);
        OK(test_add(editor, word, 40));
        run_edited(&x);
        assert_int_equal(take(word), 413);
        run_unedited(&x);
        assert_int_equal(take(word), 123);
        assert_string_equal(weir_get_label(two), "digit 2");
        assert_int_equal(weir_graph_count_nodes(x.graph), 3);
    }
}

TEST(a_kernel_takes_another_shape) {
    static const uint32_t zeros[600];
    FOR_EACH_TARGET(x) {
        uint32_t values[600];
        weir_buffer *buffer = own(test_buffer_of(zeros, sizeof zeros));
        weir_node *node = append_node(x.graph, NULL, buffer, 1);
        OK(weir_launch(editor_of(&x, node), test_kernel("add"),
                       WEIR_LAUNCH_OPTIONS(.threads = {.x = 600}),
                       WEIR_ARGS(weir_arg_buffer(buffer), weir_arg_u32(600), weir_arg_u32(8))));
        run_edited(&x);
        test_read(buffer, values, sizeof values);
        for (size_t i = 0; i < 600; i++)
            assert_int_equal(values[i], 8);
    }
}

TEST(a_fill_takes_another_buffer_and_pattern) {
    FOR_EACH_TARGET(x) {
        weir_buffer *before = new_word(0), *after = new_word(0);
        weir_stream *builder = new_builder(x.graph, NULL);
        OK(set_word(builder, before, 5));
        OK(weir_fill(editor_of(&x, last_node(builder)),
                     weir_span_slice(weir_span_buffer(after), 1, 2), &(uint8_t){0xab}, 1));
        run_edited(&x);
        assert_int_equal(take(before), 0);
        assert_int_equal(take(after), 0xabab00);
        run_unedited(&x);
        assert_int_equal(take(before), 5);
        assert_int_equal(take(after), 0);
    }
}

TEST(an_array_copy_takes_another_array_of_another_size) {
    static uint32_t small[4 * 4], large[700 * 500], out[700 * 500];
    FOR_EACH_TARGET(x) {
        weir_array *before = new_array(4, 4), *after = new_array(700, 500);
        test_fill_random(small, sizeof small, x.is_exec);
        test_fill_random(large, sizeof large, 2 + x.is_exec);
        weir_stream *builder = new_builder(x.graph, NULL);
        OK(weir_array_copy_from(builder, before, weir_span_host(small, sizeof small), NULL));
        weir_node *up = last_node(builder);
        OK(weir_array_copy_to(builder, before, weir_span_host(out, sizeof small), NULL));
        weir_node *down = last_node(builder);
        OK(weir_array_copy_from(editor_of(&x, up), after, weir_span_host(large, sizeof large),
                                NULL));
        OK(weir_array_copy_to(editor_of(&x, down), after, weir_span_host(out, sizeof out), NULL));
        drop(before);
        drop(after);
        run_edited(&x);
        assert_memory_equal(out, large, sizeof large);
        run_unedited(&x);
        assert_memory_equal(out, small, sizeof small);
    }
}

TEST(a_child_takes_another_graph_of_another_shape) {
    FOR_EACH_TARGET(x) {
        weir_buffer *word = new_word(0);
        weir_stream *builder = new_builder(x.graph, NULL);
        OK(weir_graph_embed(builder, graph_of_digits(word, "1")));
        weir_node *child = last_node(builder);
        OK(append(builder, word, 9));
        OK(weir_graph_embed(editor_of(&x, child), graph_of_digits(word, "234")));
        run_edited(&x);
        assert_int_equal(take(word), 2349);
        OK(weir_graph_launch(editor_of(&x, child), new_exec(graph_of_digits(word, "56"))));
        run_edited(&x);
        assert_int_equal(take(word), 569);
        run_unedited(&x);
        assert_int_equal(take(word), 19);
    }
}

TEST(work_of_another_kind_is_refused_and_the_node_stays_as_it_was) {
    FOR_EACH_TARGET(x) {
        weir_buffer *word = new_word(0);
        atomic_int *ends = new_tally();
        weir_stream *editor = editor_of(&x, append_node(x.graph, NULL, word, 4));
        weir_span owned = weir_span_owned(weir_span_host(&(uint32_t){1}, 4), bump, ends);
        INVALID(set_word(editor, word, 1), "digit 4");
        INVALID(weir_copy(editor, weir_span_buffer(word), owned), "digit 4");
        INVALID(weir_launch(editor, kit_kernel(APPEND), NULL, NULL, 0), "append");
        FAILS(WEIR_ERR_CAPTURE, weir_stream_sync(editor), "");
        run_edited(&x);
        assert_int_equal(take(word), 4);
        assert_int_equal(*ends, 0);
    }
}

TEST(an_edit_leaves_a_node_disabled) {
    FOR_EACH_TARGET(x) {
        weir_buffer *word = new_word(0);
        weir_node *node = append_node(x.graph, NULL, word, 1);
        OK(weir_graph_set_enabled(x.graph, node, false));
        OK(append(editor_of(&x, node), word, 2));
        run_edited(&x);
        assert_int_equal(take(word), 0);
        OK(x.is_exec ? weir_graph_exec_set_enabled(x.exec, node, true)
                     : weir_graph_set_enabled(x.graph, node, true));
        run_edited(&x);
        assert_int_equal(take(word), 2);
    }
}

TEST(an_editor_of_a_node_that_has_since_been_destroyed_is_refused) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_node *node = append_node(graph, NULL, word, 1);
    weir_stream *editor = graph_editor(graph, node);
    OK(weir_graph_destroy_node(graph, node));
    append_node(graph, NULL, word, 2);
    INVALID(append(editor, word, 3), "digit 1");
    run_graph(graph);
    assert_int_equal(take(word), 2);
}

/* Work of one kind, which leaves 1 in a word that was 0. */
typedef weir_status (*put_fn)(weir_stream *stream, weir_buffer *word);

static weir_status put_by_kernel(weir_stream *stream, weir_buffer *word) {
    return test_add(stream, word, 1);
}

static weir_status put_by_fill(weir_stream *stream, weir_buffer *word) {
    return set_word(stream, word, 1);
}

static weir_status put_by_copy(weir_stream *stream, weir_buffer *word) {
    static const uint32_t one = 1;
    return weir_copy(stream, weir_span_buffer(word), weir_span_host(&one, 4));
}

static weir_status put_by_child(weir_stream *stream, weir_buffer *word) {
    weir_graph *child = graph_of_digits(word, "1");
    weir_status status = weir_graph_embed(stream, child);
    drop(child);
    return status;
}

static const put_fn ways_to_put[] = {put_by_kernel, put_by_fill, put_by_copy, put_by_child};

/* A stream lets go in batches, so the newer launch, which stays held, is on another. */
TEST(what_an_edit_replaced_lives_until_its_last_launch_ends) {
    weir_stream *other = own(test_stream());
    for (size_t i = 0; i < sizeof ways_to_put / sizeof *ways_to_put; i++) {
        atomic_int *a_ends = new_tally(), *b_ends = new_tally();
        weir_buffer *a = new_word(0), *b = new_word(0);
        weir_buffer *a_alias = watch(a, a_ends), *b_alias = watch(b, b_ends);
        OK(weir_capture_begin(t.stream, NULL));
        OK(ways_to_put[i](t.stream, a_alias));
        weir_node *node = last_node(t.stream);
        weir_graph_exec *exec = own(test_end_capture(t.stream));

        test_hold *first = test_hold_stream(t.stream);
        OK(weir_graph_launch(t.stream, exec));
        OK(ways_to_put[i](exec_editor(exec, node), b_alias));
        test_hold *second = test_hold_stream(other);
        OK(weir_graph_launch(other, exec));
        drop(a_alias);
        drop(b_alias);
        settle();
        assert_int_equal(*a_ends, 0);
        test_open(first);
        EVENTUALLY(*a_ends == 1);
        test_open(second);
        OK(weir_stream_sync(other));
        assert_int_equal(take(a), 1);
        assert_int_equal(take(b), 1);
        settle();
        assert_int_equal(*b_ends, 0);
    }
}

static weir_status add_ten(void *tally) {
    *(atomic_int *)tally += 10;
    return WEIR_OK;
}

TEST(a_replaced_host_step_is_destroyed_once_after_its_last_run) {
    atomic_int *before = new_tally(), *after = new_tally();
    OK(weir_capture_begin(t.stream, NULL));
    OK(weir_host_step(t.stream,
                      WEIR_STEP_OPTIONS(.run = add_ten, .data = before, .destroy = bump)));
    weir_node *node = last_node(t.stream);
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_graph_launch(t.stream, exec));
    OK(weir_graph_launch(t.stream, exec));
    OK(weir_host_step(exec_editor(exec, node),
                      WEIR_STEP_OPTIONS(.run = add_ten, .data = after, .destroy = bump)));
    OK(weir_graph_launch(t.stream, exec));
    settle();
    assert_int_equal(*before, 0);
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    EVENTUALLY(*before == 21);
    assert_int_equal(*after, 10);
    drop_all();
    EVENTUALLY(*after == 11);
}

TEST(each_launch_in_flight_keeps_the_kernel_arguments_that_it_was_launched_with) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_node *node = append_node(graph, NULL, word, 0);
    weir_graph_exec *exec = new_exec(graph);
    weir_stream *editor = exec_editor(exec, node);
    test_hold *hold = test_hold_stream(t.stream);
    for (uint32_t digit = 1; digit <= 9; digit++) {
        OK(append(editor, word, digit));
        OK(weir_graph_launch(t.stream, exec));
    }
    test_open(hold);
    assert_int_equal(take(word), 123456789);
}

static bool is_within(const weir_context_stats *limit) {
    weir_context_stats now = test_stats();
    return now.live_handles <= limit->live_handles && now.staged_bytes <= limit->staged_bytes &&
           now.device_bytes <= limit->device_bytes;
}

static void expect_flat(put_fn put, int num_edits) {
    weir_buffer *word = new_word(0);
    OK(weir_capture_begin(t.stream, NULL));
    OK(put(t.stream, word));
    weir_node *node = last_node(t.stream);
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    weir_stream *editor = exec_editor(exec, node);
    weir_context_stats early = {0};
    for (int i = 0; i < num_edits; i++) {
        WEIR_AUTO weir_buffer *fresh = test_buffer(4);
        OK(put(editor, fresh));
        if (i % 10 == 0)
            run(exec);
        if (i == 10)
            early = test_stats();
    }
    OK(put(editor, word));
    run(exec);
    EVENTUALLY(is_within(&early));
    assert_int_equal(take(word), 1);
}

TEST(ten_thousand_edits_of_a_kernel_leave_the_counters_flat) {
    expect_flat(put_by_kernel, 10000);
}

TEST(edits_that_instantiate_again_leave_the_counters_flat) {
    expect_flat(put_by_copy, 300);
}

TEST_MAIN(CASE(an_edit_of_a_kernel_reaches_only_what_was_edited),
          CASE(a_kernel_takes_another_shape), CASE(a_fill_takes_another_buffer_and_pattern),
          CASE(an_array_copy_takes_another_array_of_another_size),
          CASE(a_child_takes_another_graph_of_another_shape),
          CASE(work_of_another_kind_is_refused_and_the_node_stays_as_it_was),
          CASE(an_edit_leaves_a_node_disabled),
          CASE(an_editor_of_a_node_that_has_since_been_destroyed_is_refused),
          CASE(what_an_edit_replaced_lives_until_its_last_launch_ends),
          CASE(a_replaced_host_step_is_destroyed_once_after_its_last_run),
          CASE(each_launch_in_flight_keeps_the_kernel_arguments_that_it_was_launched_with),
          CASE(ten_thousand_edits_of_a_kernel_leave_the_counters_flat),
          CASE(edits_that_instantiate_again_leave_the_counters_flat))
