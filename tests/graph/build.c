/* Builders: streams whose operations become nodes. */
#include "graph/kit.h"

static void expect_kinds(weir_graph *graph, const weir_node_kind *kinds, size_t num_kinds) {
    weir_node *nodes[32];
    size_t count;
    OK(weir_graph_get_nodes(graph, nodes, 32, &count));
    for (size_t i = 0; i < count; i++)
        own(nodes[i]);
    assert_int_equal(count, num_kinds);
    for (size_t i = 0; i < count; i++)
        assert_string_equal(weir_node_kind_name(weir_node_get_kind(nodes[i])),
                            weir_node_kind_name(kinds[i]));
}
#define EXPECT_KINDS(graph, ...)                                                                   \
    expect_kinds(graph, (weir_node_kind[]){__VA_ARGS__},                                           \
                 sizeof((weir_node_kind[]){__VA_ARGS__}) / sizeof(weir_node_kind))

static size_t count_dependencies(weir_graph *graph, weir_node *node) {
    size_t count;
    OK(weir_graph_get_dependencies(graph, node, NULL, 0, &count));
    return count;
}

TEST(a_builder_runs_nothing_and_chains_its_operations) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = graph_of_digits(word, "123");
    assert_string_equal(weir_get_label(graph), "123");
    OK(weir_context_sync(t.context));
    assert_int_equal(take(word), 0);
    run_graph(graph);
    assert_int_equal(take(word), 123);
}

TEST(each_operation_on_buffers_and_host_memory_is_one_node) {
    enum { SIZE = 3 << 20 };
    static uint32_t in[SIZE / 4], between[SIZE / 4], out[SIZE / 4];
    weir_buffer *buffer = own(test_buffer(SIZE));
    weir_buffer *pinned = new_pinned(SIZE);
    weir_span all = weir_span_buffer(buffer);
    atomic_int *steps = new_tally();
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(weir_copy(builder, all, weir_span_host(in, SIZE)));
    OK(weir_fill(builder, weir_span_slice(all, 4, 4), &(uint8_t){0x11}, 1));
    OK(weir_copy(builder, weir_span_slice(all, 8, 4), weir_span_value(&(uint32_t){77}, 4)));
    OK(test_add(builder, buffer, 5));
    OK(weir_copy(builder, weir_span_buffer(pinned), all));
    OK(weir_host_launch(builder, bump, steps, 0));
    OK(weir_copy(builder, weir_span_host(between, SIZE), all));
    OK(weir_host_copy_spans(builder, weir_span_host(out, SIZE), weir_span_host(between, SIZE),
                            (weir_extent){.row_bytes = SIZE}));
    EXPECT_KINDS(graph, WEIR_NODE_COPY, WEIR_NODE_FILL, WEIR_NODE_COPY, WEIR_NODE_KERNEL,
                 WEIR_NODE_COPY, WEIR_NODE_HOST_STEP, WEIR_NODE_COPY, WEIR_NODE_HOST_COPY);
    test_fill_random(in, SIZE, 1);
    run_graph(graph);
    in[0] += 5;
    in[1] = 0x11111111;
    in[2] = 77;
    assert_memory_equal(out, in, SIZE);
    assert_memory_equal(weir_buffer_get_host(pinned), in, SIZE);
    assert_int_equal(*steps, 1);
}

TEST(each_operation_on_arrays_is_one_node) {
    weir_mipmap *mipmap;
    weir_array *base, *top;
    OK(weir_mipmap_create(
        t.context,
        WEIR_ARRAY_OPTIONS(.width = 2, .height = 2, .format = WEIR_FORMAT_U32, .num_channels = 1),
        &mipmap));
    OK(weir_mipmap_get_level(own(mipmap), 0, &base));
    OK(weir_mipmap_get_level(mipmap, 1, &top));
    weir_array *array = new_array(2, 2);
    uint32_t in[4] = {10, 20, 999, 999}, mean = 0;
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(weir_array_copy_from(builder, array, weir_span_host(in, sizeof in), NULL));
    OK(weir_array_clear(builder, array, &(uint32_t){45}, 4, &(weir_region){.y = 1}));
    OK(weir_array_copy(builder, own(base), NULL, array, NULL));
    OK(weir_mipmap_generate(builder, mipmap, NULL));
    OK(weir_array_copy_to(builder, own(top), weir_span_host(&mean, 4), NULL));
    EXPECT_KINDS(graph, WEIR_NODE_COPY, WEIR_NODE_FILL, WEIR_NODE_COPY, WEIR_NODE_MIPGEN,
                 WEIR_NODE_COPY);
    run_graph(graph);
    assert_int_equal(mean, 30);
}

TEST(event_nodes_order_a_graph_with_work_outside_it) {
    weir_stream *before = own(test_stream());
    weir_stream *after = own(test_stream());
    weir_event *start = new_event(NULL);
    weir_event *end = new_event(WEIR_EVENT_OPTIONS(.is_external = 1));
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(weir_stream_wait_event(builder, start));
    OK(append(builder, word, 2));
    OK(weir_event_record(builder, end));
    EXPECT_KINDS(graph, WEIR_NODE_EVENT_WAIT, WEIR_NODE_KERNEL, WEIR_NODE_EVENT_RECORD);
    weir_graph_exec *exec = new_exec(graph);
    drop(builder);

    test_hold *hold = test_hold_stream(before);
    OK(append(before, word, 1));
    OK(weir_event_record(before, start));
    OK(weir_graph_launch(t.stream, exec));
    OK(weir_stream_wait_event(after, end));
    OK(append(after, word, 3));
    test_open(hold);
    OK(weir_context_sync(t.context));
    assert_int_equal(take(word), 123);
}

TEST(builders_fork_and_join_through_events_and_streams) {
    weir_buffer *left = new_word(0), *right = new_word(0);
    weir_event *event = new_event(NULL);
    atomic_int *steps = new_tally();
    weir_graph *graph = new_graph(NULL);
    weir_stream *trunk = new_builder(graph, NULL), *branch = new_builder(graph, NULL);
    OK(set_word(trunk, right, 4));
    OK(weir_event_record(trunk, event));
    OK(weir_stream_wait_event(branch, event));
    OK(weir_host_launch(trunk, bump, steps, 0));
    OK(weir_host_launch(branch, bump, steps, 0));
    assert_int_equal(count_dependencies(graph, last_node(branch)), 1);
    OK(append(branch, right, 5));
    OK(weir_stream_wait_stream(trunk, branch));
    OK(weir_copy(trunk, weir_span_buffer(left), weir_span_buffer(right)));
    assert_int_equal(count_dependencies(graph, last_node(trunk)), 2);
    assert_int_equal(weir_graph_count_nodes(graph), 5);
    run_graph(graph);
    assert_int_equal(take(left), 45);
    assert_int_equal(*steps, 2);
}

TEST(a_builder_cannot_join_a_builder_of_another_graph) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    weir_stream *stranger = new_builder(new_graph(NULL), NULL);
    OK(append(builder, word, 1));
    OK(append(stranger, word, 9));
    FAILS(WEIR_ERR_CAPTURE, weir_stream_wait_stream(builder, stranger), "");
    FAILS(WEIR_ERR_CAPTURE, weir_stream_wait_stream(t.stream, stranger), "main");
    OK(append(builder, word, 2));
    run_graph(graph);
    assert_int_equal(take(word), 12);
}

TEST(an_explicit_node_extends_a_captured_graph) {
    weir_buffer *word = new_word(0);
    OK(weir_capture_begin(t.stream, NULL));
    OK(test_add(t.stream, word, 1));
    weir_node *captured = last_node(t.stream);
    weir_graph *graph = end_capture(t.stream);
    weir_graph_exec *earlier = new_exec(graph);
    weir_stream *builder = new_builder(graph, captured);
    OK(test_add(builder, word, 1));
    assert_int_equal(count_dependencies(graph, last_node(builder)), 1);
    run_graph(graph);
    assert_int_equal(take(word), 2);
    run(earlier);
    assert_int_equal(take(word), 1);
}

TEST(a_child_is_one_node_with_the_work_that_its_graph_had_then) {
    weir_buffer *parents = new_word(0), *childs = new_word(0);
    weir_graph *child = graph_of_digits(childs, "123");
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(test_add(builder, parents, 1));
    OK(weir_graph_embed(builder, child));
    OK(weir_graph_launch(builder, new_exec(child)));
    OK(test_add(builder, parents, 1));
    append_node(child, NULL, parents, 9);
    drop(child);
    EXPECT_KINDS(graph, WEIR_NODE_KERNEL, WEIR_NODE_CHILD, WEIR_NODE_CHILD, WEIR_NODE_KERNEL);
    run_graph(graph);
    assert_int_equal(take(parents), 2);
    assert_int_equal(take(childs), 123123);
}

TEST(a_graph_embeds_in_any_capture_and_in_itself_but_not_in_a_running_stream) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(append(builder, word, 7));
    OK(weir_graph_embed(builder, graph));
    FAILS(WEIR_ERR_INVALID_STATE, weir_graph_embed(t.stream, graph), "main");
    for (test_mode mode = TEST_CAPTURED; mode < TEST_NUM_MODES; mode++) {
        test_work_begin(mode);
        OK(append(t.stream, word, 1));
        OK(weir_graph_embed(t.stream, graph));
        OK(weir_graph_embed(t.stream, new_graph("empty")));
        OK(append(t.stream, word, 2));
        test_work_end(mode);
        assert_int_equal(take(word), 1772);
    }
}

TEST(set_dependencies_replaces_what_the_next_node_follows) {
    weir_buffer *word = new_word(0), *aside = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(append(builder, word, 1));
    weir_node *first = last_node(builder);
    OK(weir_stream_set_dependencies(builder, NULL, 0));
    OK(append(builder, aside, 5));
    weir_node *root = last_node(builder);
    assert_int_equal(count_dependencies(graph, root), 0);
    OK(weir_stream_set_dependencies(builder, (weir_node *[]){first, root, first}, 3));
    weir_node *stranger = append_node(new_graph(NULL), NULL, word, 9);
    INVALID(weir_stream_set_dependencies(builder, &stranger, 1), "digit 9");
    OK(append(builder, word, 2));
    assert_int_equal(count_dependencies(graph, last_node(builder)), 2);
    assert_int_not_equal(weir_stream_set_dependencies(t.stream, &first, 1), WEIR_OK);
    run_graph(graph);
    assert_int_equal(take(word), 12);
    assert_int_equal(take(aside), 5);
}

TEST(a_builder_counts_as_captured_and_a_refusal_adds_no_node) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL), *ended;
    weir_stream *builder = new_builder(graph, NULL);
    weir_node *node;
    CUstream native;
    bool is_capturing = false;
    FAILS(WEIR_ERR_INVALID_STATE, weir_stream_get_last_node(builder, &node), "");
    FAILS(WEIR_ERR_INVALID_STATE, weir_stream_get_last_node(t.stream, &node), "main");
    assert_null(node);
    OK(append(builder, word, 1));
    OK(weir_stream_is_capturing(builder, &is_capturing));
    assert_true(is_capturing);
    FAILS(WEIR_ERR_CAPTURE, weir_stream_sync(builder), "");
    FAILS(WEIR_ERR_CAPTURE, weir_capture_begin(builder, NULL), "");
    FAILS(WEIR_ERR_INVALID_STATE, weir_capture_end(builder, &ended), "");
    assert_int_not_equal(weir_stream_get_native(builder, &native), WEIR_OK);
    INVALID(weir_launch(builder, kit_kernel(APPEND), NULL, NULL, 0), "append");
    assert_string_equal(weir_get_label(last_node(builder)), "digit 1");
    OK(append(builder, word, 2));
    run_graph(graph);
    assert_int_equal(take(word), 12);
}

TEST(a_builder_retains_its_graph_and_the_graph_what_it_uses) {
    atomic_int *ends = new_tally();
    weir_buffer *alias = watch(new_word(0), ends);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    drop(graph);
    OK(append(builder, alias, 1));
    drop(alias);
    settle();
    assert_int_equal(*ends, 0);
    drop(builder);
    EVENTUALLY(*ends == 1);
}

TEST_MAIN(CASE(a_builder_runs_nothing_and_chains_its_operations),
          CASE(each_operation_on_buffers_and_host_memory_is_one_node),
          CASE(each_operation_on_arrays_is_one_node),
          CASE(event_nodes_order_a_graph_with_work_outside_it),
          CASE(builders_fork_and_join_through_events_and_streams),
          CASE(a_builder_cannot_join_a_builder_of_another_graph),
          CASE(an_explicit_node_extends_a_captured_graph),
          CASE(a_child_is_one_node_with_the_work_that_its_graph_had_then),
          CASE(a_graph_embeds_in_any_capture_and_in_itself_but_not_in_a_running_stream),
          CASE(set_dependencies_replaces_what_the_next_node_follows),
          CASE(a_builder_counts_as_captured_and_a_refusal_adds_no_node),
          CASE(a_builder_retains_its_graph_and_the_graph_what_it_uses))
