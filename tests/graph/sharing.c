/* How much memory an executable takes for the graph's allocations. */
#include "graph/kit.h"

enum { SIZE = 1 << 20, NUM_STAGES = 8, ALL_DIGITS = 12345678 };

static weir_buffer *alloc(weir_stream *stream, size_t size) {
    weir_buffer *buffer;
    OK(weir_buffer_alloc(stream, WEIR_BUFFER_OPTIONS(.size = size), &buffer));
    return buffer;
}

static void copy_word(weir_stream *stream, weir_buffer *dst, weir_buffer *src) {
    OK(weir_copy(stream, weir_span_slice(weir_span_buffer(dst), 0, 4),
                 weir_span_slice(weir_span_buffer(src), 0, 4)));
}

/* Appends a digit to the word, by way of scratch memory. */
static void add_stage(weir_stream *stream, weir_buffer *word, uint32_t digit) {
    WEIR_AUTO weir_buffer *scratch = alloc(stream, SIZE);
    copy_word(stream, scratch, word);
    OK(append(stream, scratch, digit));
    copy_word(stream, word, scratch);
}

static weir_graph *graph_of_stages(weir_buffer *word, uint32_t first, uint32_t last) {
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    for (uint32_t digit = first; digit <= last; digit++)
        add_stage(builder, word, digit);
    return graph;
}

/* Instantiates the graph, which must take so many times SIZE. */
static weir_graph_exec *exec_that_takes(weir_graph *graph, uint64_t count) {
    const uint64_t before = test_stats().used_device_bytes;
    weir_graph_exec *exec = new_exec(graph);
    assert_in_range(test_stats().used_device_bytes - before, count * SIZE, count * SIZE + SIZE / 2);
    return exec;
}

TEST(stages_in_a_row_need_the_memory_of_one_also_across_steps) {
    weir_buffer *word = new_word(0);
    for (int has_steps = 0; has_steps < 2; has_steps++) {
        OK(weir_capture_begin(t.stream, NULL));
        for (uint32_t digit = 1; digit <= NUM_STAGES; digit++) {
            add_stage(t.stream, word, digit);
            if (has_steps)
                OK(weir_host_launch(t.stream, bump, new_tally(), 0));
        }
        run(exec_that_takes(end_capture(t.stream), 1));
        assert_int_equal(take(word), ALL_DIGITS);
    }
}

TEST(stages_that_each_read_the_one_before_need_the_memory_of_two) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    weir_buffer *previous = word;
    for (uint32_t digit = 1; digit <= NUM_STAGES; digit++) {
        weir_buffer *next = own(alloc(builder, SIZE));
        copy_word(builder, next, previous);
        OK(append(builder, next, digit));
        if (previous != word)
            drop(previous);
        previous = next;
    }
    copy_word(builder, word, previous);
    run(exec_that_takes(graph, 2));
    assert_int_equal(take(word), ALL_DIGITS);
}

TEST(each_parallel_branch_needs_its_own_and_what_follows_their_join_needs_none) {
    weir_buffer *words[] = {new_word(0), new_word(0), new_word(0)};
    weir_graph *graph = new_graph(NULL);
    weir_stream *branches[3];
    for (size_t i = 0; i < 3; i++)
        branches[i] = new_builder(graph, NULL);
    for (uint32_t digit = 1; digit < NUM_STAGES; digit++)
        for (size_t i = 0; i < 3; i++)
            add_stage(branches[i], words[i], digit);
    for (size_t i = 0; i < 3; i++) {
        OK(weir_stream_wait_stream(branches[0], branches[i]));
        add_stage(branches[0], words[i], NUM_STAGES);
    }
    run(exec_that_takes(graph, 3));
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(take(words[i]), ALL_DIGITS);
}

TEST(stages_of_many_parallel_uses_share) {
    enum { WIDTH = 400 };
    static weir_node *uses[WIDTH];
    uint32_t seen[WIDTH] = {0};
    weir_buffer *words = own(test_buffer_of(seen, sizeof seen));
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    for (uint32_t stage = 0; stage < 3; stage++) {
        WEIR_AUTO weir_buffer *scratch = alloc(builder, SIZE);
        weir_node *fork = last_node(builder);
        for (uint32_t i = 0; i < WIDTH; i++) {
            const weir_span part = weir_span_slice(weir_span_buffer(scratch), (size_t)4 * i, 4);
            OK(weir_stream_set_dependencies(builder, &fork, 1));
            OK(weir_fill(builder, part, &(uint32_t){stage + i}, 4));
            OK(weir_copy(builder, weir_span_slice(weir_span_buffer(words), (size_t)4 * i, 4),
                         part));
            OK(weir_stream_get_last_node(builder, &uses[i]));
            weir_release(uses[i]);
        }
        OK(weir_stream_set_dependencies(builder, uses, WIDTH));
    }
    run(exec_that_takes(graph, 1));
    test_read(words, seen, sizeof seen);
    for (uint32_t i = 0; i < WIDTH; i++)
        assert_int_equal(seen[i], 2 + i);
}

TEST(stages_share_with_those_in_children_and_bodies) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(weir_graph_embed(builder, graph_of_stages(word, 1, 2)));
    OK(weir_graph_launch(builder, new_exec(graph_of_stages(word, 3, 4))));
    weir_graph *body = graph_of_stages(word, 5, 6);
    OK(weir_if(builder, new_condition(NULL, 1), body, graph_of_stages(word, 9, 9)));
    OK(weir_graph_launch(builder, new_exec(graph_of_stages(word, 7, 8))));
    run(exec_that_takes(graph, 1));
    assert_int_equal(take(word), ALL_DIGITS);
}

TEST(an_executable_that_is_launched_in_parallel_copies_of_a_child_has_memory_for_each) {
    weir_graph *leaf = new_graph(NULL), *child = new_graph(NULL), *graph = new_graph(NULL);
    weir_stream *builder = new_builder(leaf, NULL);
    OK(set_word(builder, own(alloc(builder, SIZE)), 1));
    OK(weir_graph_launch(new_builder(child, NULL), new_exec(leaf)));
    for (int i = 0; i < 3; i++)
        OK(weir_graph_embed(new_builder(graph, NULL), child));
    run(exec_that_takes(graph, 3));
}

/* In one turn `total` is finished with before `scratch` is used, but the next turn reads it. */
TEST(a_loop_keeps_its_buffers_apart_and_shares_them_with_what_follows) {
    weir_buffer *word = new_word(0), *left = new_word(3);
    weir_condition *again = new_condition(NULL, 1);
    weir_graph *graph = new_graph(NULL), *body = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL), *inner = new_builder(body, NULL);
    weir_buffer *total = own(alloc(builder, SIZE));
    OK(set_word(builder, total, 0));
    OK(append(inner, total, 1));
    copy_word(inner, word, total);
    OK(set_word(inner, own(alloc(inner, SIZE)), 9));
    OK(weir_launch(inner, kit_kernel(COUNT_DOWN), NULL,
                   WEIR_ARGS(weir_arg_condition(again), weir_arg_buffer(left))));
    OK(weir_while(builder, again, body));
    drop(total);
    add_stage(builder, word, 2);
    run(exec_that_takes(graph, 2));
    assert_int_equal(take(word), 1112);
}

TEST(a_buffer_with_two_first_uses_shares_only_what_ends_before_both) {
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL), *side = new_builder(graph, NULL);
    add_stage(builder, new_word(0), 1);
    weir_node *end_of_stage = last_node(builder);
    const weir_span halves = weir_span_buffer(own(alloc(builder, SIZE)));
    OK(weir_fill(builder, weir_span_slice(halves, 0, SIZE / 2), "a", 1));
    OK(weir_fill(side, weir_span_slice(halves, SIZE / 2, SIZE / 2), "b", 1));
    exec_that_takes(graph, 2);
    OK(weir_graph_add_edge(graph, end_of_stage, last_node(side)));
    exec_that_takes(graph, 1);
}

TEST(a_keep_is_a_use) {
    for (int is_kept = 0; is_kept < 2; is_kept++) {
        weir_graph *graph = new_graph(NULL);
        weir_stream *builder = new_builder(graph, NULL);
        weir_buffer *first = alloc(builder, SIZE);
        OK(set_word(builder, first, 1));
        if (is_kept)
            OK(weir_keep(new_builder(graph, last_node(builder)), first));
        weir_release(first);
        add_stage(builder, new_word(0), 1);
        exec_that_takes(graph, 1 + is_kept);
    }
}

/* Later kernels may reach it through an address that an earlier one has stored. */
TEST(a_buffer_keeps_its_memory_until_it_and_its_slices_are_released) {
    for (int is_sliced = 0; is_sliced < 2; is_sliced++) {
        weir_graph *graph = new_graph(NULL);
        weir_stream *builder = new_builder(graph, NULL);
        weir_buffer *whole = alloc(builder, SIZE), *held = whole, *brief;
        OK(weir_buffer_slice(whole, 0, 4, &brief));
        weir_release(brief);
        if (is_sliced) {
            OK(weir_buffer_slice(whole, 0, 4, &held));
            weir_release(whole);
        }
        OK(set_word(builder, held, 1));
        weir_buffer *second = own(alloc(builder, SIZE));
        OK(set_word(builder, second, 2));
        weir_release(held);
        exec_that_takes(graph, 2);
        add_stage(builder, new_word(0), 1);
        exec_that_takes(graph, 2);
    }
}

TEST(a_small_buffer_leaves_a_large_slot_to_a_large_buffer) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = graph_of_stages(word, 1, 1);
    weir_node *nodes[4];
    size_t count;
    OK(weir_graph_get_nodes(graph, nodes, 4, &count));
    for (size_t i = 0; i < count; i++)
        own(nodes[i]);
    weir_stream *builder = new_builder(graph, nodes[3]);
    weir_buffer *small = own(alloc(builder, 4));
    OK(set_word(builder, small, 7));
    add_stage(builder, word, 2);
    OK(append(builder, small, 3));
    run(exec_that_takes(graph, 1));
    assert_int_equal(take(word), 12);
}

/* The second buffer takes over the first one's memory, until a binding gives it to an earlier node.
 */
TEST(a_binding_that_writes_a_buffer_earlier_spares_the_other_and_instantiates_only_once) {
    use_context(NULL, test_count_instantiations);
    weir_buffer *word = new_word(0), *spare = new_word(0), *seven = new_word(7);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    weir_buffer *first = alloc(builder, SIZE);
    OK(set_word(builder, first, 1));
    OK(weir_launch(builder, kit_kernel(MIX), NULL,
                   WEIR_ARGS(weir_arg_buffer(spare), weir_arg_buffer(seven), weir_arg_u32(1),
                             weir_arg_u32(0))));
    weir_node *writer = last_node(builder);
    OK(weir_launch(builder, kit_kernel(MIX), NULL,
                   WEIR_ARGS(weir_arg_buffer(word), weir_arg_buffer(first), weir_arg_u32(1),
                             weir_arg_u32(0))));
    weir_release(first);
    weir_buffer *second = own(alloc(builder, SIZE));
    OK(set_word(builder, second, 2));
    weir_graph_exec *exec = exec_that_takes(graph, 1);
    test_num_instantiations = 0;
    test_hold *hold = test_hold_stream(t.stream);
    for (int i = 0; i < 4; i++)
        OK(weir_graph_launch_with(
            t.stream, exec,
            WEIR_BINDINGS(weir_bind_arg(writer, 0, weir_arg_buffer(i % 2 ? second : spare)))));
    test_open(hold);
    /* Each launch triples the word, and adds the first buffer's 1. */
    assert_int_equal(take(word), ((1 * 3 + 1) * 3 + 1) * 3 + 1);
    assert_int_equal(test_num_instantiations, 1);
}

TEST_MAIN(CASE(stages_in_a_row_need_the_memory_of_one_also_across_steps),
          CASE(stages_that_each_read_the_one_before_need_the_memory_of_two),
          CASE(each_parallel_branch_needs_its_own_and_what_follows_their_join_needs_none),
          CASE(stages_of_many_parallel_uses_share),
          CASE(stages_share_with_those_in_children_and_bodies),
          CASE(an_executable_that_is_launched_in_parallel_copies_of_a_child_has_memory_for_each),
          CASE(a_loop_keeps_its_buffers_apart_and_shares_them_with_what_follows),
          CASE(a_buffer_with_two_first_uses_shares_only_what_ends_before_both),
          CASE(a_keep_is_a_use),
          CASE(a_buffer_keeps_its_memory_until_it_and_its_slices_are_released),
          CASE(a_small_buffer_leaves_a_large_slot_to_a_large_buffer),
          CASE(a_binding_that_writes_a_buffer_earlier_spares_the_other_and_instantiates_only_once))
