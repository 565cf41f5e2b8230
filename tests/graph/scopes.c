/* What graphs share with their children, and updates between graphs that only look alike. */
#include "kit.h"

TEST(executables_launched_into_one_capture_keep_their_buffers_apart) {
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);

    WEIR_AUTO weir_buffer *scratch = NULL;
    WEIR_AUTO weir_stream *side = test_stream();
    OK(weir_buffer_alloc(builder, WEIR_BUFFER_OPTIONS(.size = 4), &scratch));
    OK(weir_copy(builder, weir_span_buffer(scratch), weir_span_unbound(4)));
    weir_node *upload = last_node(builder);
    OK(weir_launch(builder, test_kernel("sleep_ms"), NULL, WEIR_ARGS(weir_arg_u32(20))));
    OK(weir_copy(builder, weir_span_unbound(4), weir_span_buffer(scratch)));
    weir_node *download = last_node(builder);
    FOR_EACH_MODE (mode) {
        uint32_t in[2] = {1, 2};
        uint32_t out[2] = {0};
        weir_graph_exec *execs[2] = {new_exec(graph), new_exec(graph)};
        test_work_begin(mode);
        OK(weir_stream_wait_stream(side, t.stream));
        for (int i = 0; i < 2; i++) {
            OK(weir_graph_launch_with(
                i ? side : t.stream, execs[i],
                WEIR_BINDINGS(weir_bind_src(upload, weir_span_host(&in[i], 4)),
                              weir_bind_dst(download, weir_span_host(&out[i], 4)))));
        }
        OK(weir_stream_wait_stream(t.stream, side));
        test_work_end(mode);
        assert_memory_equal(out, in, sizeof in);
    }
}

static void embed_adds(weir_stream *parent, weir_buffer *buffer, bool is_second_a_kernel) {
    weir_graph *child = new_graph(NULL);
    weir_stream *builder = new_builder(child, NULL);

    OK(test_add(builder, buffer, 1));
    OK(is_second_a_kernel ? test_add(builder, buffer, 10) : weir_keep(builder, buffer));
    OK(weir_graph_embed(parent, child));
}

TEST(a_binding_finds_its_kernel_after_children_have_changed_size) {
    WEIR_AUTO weir_buffer *buffer = test_buffer_of(&(uint32_t){0}, 4);
    weir_graph_exec *exec = NULL;
    weir_node *middle = NULL;
    for (int is_update = 0; is_update < 2; is_update++) {
        weir_graph *graph = new_graph(NULL);
        weir_stream *builder = new_builder(graph, NULL);

        embed_adds(builder, buffer, is_update);
        OK(test_add(builder, buffer, 100));
        middle = last_node(builder);
        embed_adds(builder, buffer, !is_update);
        if (is_update)
            OK(weir_graph_exec_update(exec, graph));
        else
            exec = new_exec(graph);
    }
    OK(weir_graph_launch_with(t.stream, exec,
                              WEIR_BINDINGS(weir_bind_arg(middle, 2, weir_arg_u32(1000)))));
    assert_int_equal(test_read_u32(buffer), 1012);
}

TEST(the_order_in_which_edges_were_added_is_no_part_of_the_topology) {
    WEIR_AUTO weir_buffer *first = test_buffer(4);
    WEIR_AUTO weir_buffer *second = test_buffer_of(&(uint32_t){0}, 4);
    weir_graph_exec *exec = NULL;
    for (uint32_t round = 0; round < 2; round++) {
        weir_graph *graph = new_graph(NULL);
        weir_stream *builder = new_builder(graph, NULL);

        weir_node *nodes[3];
        for (int i = 0; i < 3; i++) {
            OK(weir_stream_set_dependencies(builder, NULL, 0));
            OK(i == 1 ? weir_fill(builder, weir_span_buffer(first), &round, 4)
                      : test_add(builder, i ? second : first, 5));
            nodes[i] = last_node(builder);
        }
        OK(weir_graph_add_edge(graph, nodes[1 + round], nodes[0]));
        OK(weir_graph_add_edge(graph, nodes[2 - round], nodes[0]));
        if (round)
            OK(weir_graph_exec_update(exec, graph));
        else
            exec = new_exec(graph);
    }
    OK(weir_graph_launch(t.stream, exec));
    assert_int_equal(test_read_u32(first), 6);
}

TEST(a_copy_of_no_bytes_replaces_a_nodes_work) {
    WEIR_AUTO weir_buffer *buffer = test_buffer_of(&(uint32_t){1}, 4);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    WEIR_AUTO weir_stream *editor = NULL;

    OK(weir_copy(builder, weir_span_buffer(buffer), weir_span_value(&(uint32_t){2}, 4)));
    weir_node *node = last_node(builder);
    weir_graph_exec *exec = new_exec(graph);
    OK(weir_graph_exec_edit_node(exec, node, &editor));
    OK(weir_copy(editor, weir_span_buffer(buffer), weir_span_host(NULL, 0)));
    OK(weir_graph_launch(t.stream, exec));
    assert_int_equal(test_read_u32(buffer), 1);
}

TEST_MAIN(CASE(executables_launched_into_one_capture_keep_their_buffers_apart),
          CASE(a_binding_finds_its_kernel_after_children_have_changed_size),
          CASE(the_order_in_which_edges_were_added_is_no_part_of_the_topology),
          CASE(a_copy_of_no_bytes_replaces_a_nodes_work))
