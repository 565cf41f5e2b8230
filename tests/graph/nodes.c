/* Listing nodes, and changing a graph's shape. */
#include <string.h>

#include "graph/kit.h"

typedef weir_status (*list_fn)(weir_graph *, weir_node *, weir_node **, size_t, size_t *);

/* Expects one neighbour, or none for NULL. */
static void expect_neighbour(list_fn list, weir_graph *graph, weir_node *node, weir_node *want) {
    weir_node *got = NULL;
    size_t count;
    OK(list(graph, node, &got, 1, &count));
    weir_release(got);
    assert_int_equal(count, want != NULL);
    assert_ptr_equal(got, want);
}

TEST(nodes_are_listed_in_order_as_far_as_there_is_room) {
    weir_graph *graph = graph_of_digits(new_word(0), "312");
    weir_node *nodes[3] = {0};
    size_t count;
    OK(weir_graph_get_nodes(graph, NULL, 0, &count));
    assert_int_equal(count, 3);
    OK(weir_graph_get_nodes(graph, nodes, 2, &count));
    assert_int_equal(count, 3);
    assert_null(nodes[2]);
    expect_neighbour(weir_graph_get_dependencies, graph, own(nodes[0]), NULL);
    expect_neighbour(weir_graph_get_dependencies, graph, own(nodes[1]), nodes[0]);
    expect_neighbour(weir_graph_get_dependents, graph, nodes[0], nodes[1]);
    drop(graph);
    assert_string_equal(weir_get_label(nodes[0]), "digit 3");
    assert_string_equal(weir_get_label(nodes[1]), "digit 1");
    assert_int_equal(weir_node_get_kind(nodes[1]), WEIR_NODE_KERNEL);
}

TEST(every_kind_has_a_name_of_its_own) {
    for (weir_node_kind a = WEIR_NODE_NONE; a <= WEIR_NODE_RAW; a++)
        for (weir_node_kind b = WEIR_NODE_NONE; b < a; b++)
            assert_string_not_equal(weir_node_kind_name(a), weir_node_kind_name(b));
    assert_string_equal(weir_node_kind_name(WEIR_NODE_HOST_STEP), "host step");
    assert_null(weir_node_kind_name(WEIR_NODE_RAW + 1));
    assert_int_equal(weir_node_get_kind(NULL), WEIR_NODE_NONE);
    assert_int_equal(weir_node_get_kind((weir_node *)t.stream), WEIR_NODE_NONE);
}

TEST(edges_decide_the_order_whatever_the_order_of_addition) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_node *one = append_node(graph, NULL, word, 1);
    weir_node *two = append_node(graph, one, word, 2);
    weir_node *three = append_node(graph, two, word, 3);
    weir_graph_exec *earlier = new_exec(graph);
    OK(weir_graph_remove_edge(graph, two, three));
    FAILS(WEIR_ERR_NOT_FOUND, weir_graph_remove_edge(graph, two, three), "digit 2", "digit 3");
    OK(weir_graph_add_edge(graph, three, one));
    OK(weir_graph_add_edge(graph, three, one));
    expect_neighbour(weir_graph_get_dependencies, graph, one, three);
    expect_neighbour(weir_graph_get_dependents, graph, two, NULL);
    run_graph(graph);
    assert_int_equal(take(word), 312);
    run(earlier);
    assert_int_equal(take(word), 123);
}

TEST(an_edge_that_would_close_a_cycle_is_refused) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_node *one = append_node(graph, NULL, word, 1);
    weir_node *three = append_node(graph, append_node(graph, one, word, 2), word, 3);
    INVALID(weir_graph_add_edge(graph, three, one), "digit 3", "digit 1");
    INVALID(weir_graph_add_edge(graph, one, one), "digit 1");
    OK(weir_graph_add_edge(graph, one, three));
    run_graph(graph);
    assert_int_equal(take(word), 123);
}

/* A search that visited a node once for each path to it would never end. */
TEST(a_cycle_is_found_through_a_long_ladder_of_diamonds) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_node *first = append_node(graph, NULL, word, 1);
    weir_stream *a = new_builder(graph, first), *b = new_builder(graph, first);
    for (int i = 0; i < 2000; i++) {
        OK(append(a, word, 2));
        OK(append(b, word, 3));
        OK(weir_stream_wait_stream(a, b));
        OK(weir_stream_wait_stream(b, a));
        OK(append(a, word, 4));
        OK(weir_stream_wait_stream(b, a));
    }
    weir_node *loner = append_node(graph, NULL, word, 5);
    OK(weir_graph_add_edge(graph, last_node(a), loner));
    OK(weir_graph_add_edge(graph, append_node(graph, NULL, word, 6), first));
    INVALID(weir_graph_add_edge(graph, loner, first), "digit 5");
}

TEST(destroying_a_node_removes_its_edges_and_lets_go_of_what_it_used) {
    atomic_int *ends = new_tally();
    weir_buffer *word = new_word(0), *alias = watch(word, ends);
    weir_graph *graph = new_graph(NULL);
    weir_node *one = append_node(graph, NULL, word, 1);
    weir_node *two = append_node(graph, one, alias, 2);
    weir_node *three = append_node(graph, two, word, 3);
    weir_graph_exec *earlier = new_exec(graph);
    drop(alias);
    OK(weir_graph_destroy_node(graph, two));
    assert_int_equal(weir_graph_count_nodes(graph), 2);
    expect_neighbour(weir_graph_get_dependents, graph, one, NULL);
    expect_neighbour(weir_graph_get_dependencies, graph, three, NULL);
    OK(weir_graph_add_edge(graph, one, three));
    run_graph(graph);
    assert_int_equal(take(word), 13);
    run(earlier);
    assert_int_equal(take(word), 123);
    assert_int_equal(*ends, 0);
    drop(earlier);
    EVENTUALLY(*ends == 1);
    assert_string_equal(weir_get_label(two), "digit 2");
}

TEST(a_builder_whose_last_node_was_destroyed_needs_new_dependencies) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(append(builder, word, 1));
    OK(weir_graph_destroy_node(graph, last_node(builder)));
    INVALID(append(builder, word, 9), "digit 1");
    OK(weir_stream_set_dependencies(builder, NULL, 0));
    OK(append(builder, word, 2));
    expect_neighbour(weir_graph_get_dependencies, graph, last_node(builder), NULL);
    run_graph(graph);
    assert_int_equal(take(word), 2);
}

static void expect_refused(weir_graph *graph, weir_graph_exec *exec, weir_node *good,
                           weir_node *bad) {
    const char *label = weir_get_label(bad);
    weir_stream *stream;
    size_t count;
    bool is_enabled;
    INVALID(weir_graph_build(graph, &bad, 1, &stream), label);
    INVALID(weir_graph_edit_node(graph, bad, &stream), label);
    INVALID(weir_graph_get_dependencies(graph, bad, NULL, 0, &count), label);
    INVALID(weir_graph_get_dependents(graph, bad, NULL, 0, &count), label);
    INVALID(weir_graph_add_edge(graph, good, bad), label);
    INVALID(weir_graph_add_edge(graph, bad, good), label);
    INVALID(weir_graph_remove_edge(graph, good, bad), label);
    INVALID(weir_graph_destroy_node(graph, bad), label);
    INVALID(weir_graph_set_enabled(graph, bad, false), label);
    INVALID(weir_graph_get_enabled(graph, bad, &is_enabled), label);
    INVALID(weir_graph_exec_edit_node(exec, bad, &stream), label);
    INVALID(weir_graph_exec_set_enabled(exec, bad, false), label);
    INVALID(weir_graph_exec_get_enabled(exec, bad, &is_enabled), label);
    INVALID(weir_graph_launch_with(t.stream, exec,
                                   WEIR_BINDINGS(weir_bind_arg(bad, 1, weir_arg_u32(0)))),
            label);
    assert_null(stream);
}

TEST(a_destroyed_node_or_another_graphs_is_refused_by_every_call) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_node *good = append_node(graph, NULL, word, 1);
    weir_node *destroyed = append_node(graph, good, word, 2);
    weir_graph_exec *exec = new_exec(graph);
    OK(weir_graph_destroy_node(graph, destroyed));
    append_node(graph, good, word, 3);
    expect_refused(graph, exec, good, destroyed);
    expect_refused(graph, exec, good, append_node(new_graph(NULL), NULL, word, 9));
    expect_refused(graph, exec, good, NULL);
    run_graph(graph);
    assert_int_equal(take(word), 13);
    run(exec);
    assert_int_equal(take(word), 12);
}

TEST(enabling_follows_each_call_and_a_graph_and_its_executable_keep_apart) {
    static const bool states[] = {false, false, true, true, false, true};
    weir_buffer *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_node *two = append_node(graph, append_node(graph, NULL, word, 1), word, 2);
    append_node(graph, two, word, 3);
    weir_graph_exec *exec = new_exec(graph);
    for (size_t i = 0; i < sizeof states; i++) {
        bool is_enabled;
        OK(weir_graph_exec_set_enabled(exec, two, !states[i]));
        OK(weir_graph_set_enabled(graph, two, states[i]));
        OK(weir_graph_get_enabled(graph, two, &is_enabled));
        assert_int_equal(is_enabled, states[i]);
        OK(weir_graph_exec_get_enabled(exec, two, &is_enabled));
        assert_int_equal(is_enabled, !states[i]);
        run_graph(graph);
        assert_int_equal(take(word), states[i] ? 123 : 13);
        run(exec);
        assert_int_equal(take(word), states[i] ? 13 : 123);
    }
}

TEST(a_node_of_any_kind_that_starts_disabled_can_be_enabled_in_the_executable) {
    enum { COUNT = 5 };
    weir_buffer *word = new_word(0);
    atomic_int *steps = new_tally();
    uint32_t seen = 0;
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(set_word(builder, word, 1));
    OK(weir_host_launch(builder, bump, steps, 0));
    OK(weir_graph_embed(builder, graph_of_digits(word, "23")));
    OK(append(builder, word, 4));
    OK(weir_copy(builder, weir_span_host(&seen, 4), weir_span_buffer(word)));
    weir_node *nodes[COUNT];
    size_t count;
    OK(weir_graph_get_nodes(graph, nodes, COUNT, &count));
    for (size_t i = 0; i < COUNT; i++)
        OK(weir_graph_set_enabled(graph, own(nodes[i]), false));
    weir_graph_exec *exec = new_exec(graph);
    static const uint32_t words[COUNT] = {0, 1, 1, 123, 1234};
    for (size_t i = 0; i < COUNT; i++) {
        run(exec);
        assert_int_equal(take(word), words[i]);
        assert_int_equal(*steps, i < 2 ? 0 : i - 1);
        assert_int_equal(seen, 0);
        OK(weir_graph_exec_set_enabled(exec, nodes[i], true));
    }
    run(exec);
    assert_int_equal(seen, 1234);
}

static char *dot_of(weir_graph *graph) {
    static char text[8192];
    size_t length;
    OK(weir_graph_write_dot(graph, text, sizeof text, &length));
    assert_int_equal(length, strlen(text));
    return text;
}

/* Counts `word` outside DOT's quoted strings, and checks that the last of those is closed. */
static int count_unquoted(const char *text, const char *word) {
    int count = 0;
    bool is_quoted = false;
    for (; *text; text++) {
        if (is_quoted && *text == '\\')
            assert_true(*++text);
        else if (*text == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            count += strncmp(text, word, strlen(word)) == 0;
    }
    assert_false(is_quoted);
    return count;
}

TEST(a_picture_has_every_label_and_edge) {
    weir_buffer *word = new_word(0);
    weir_graph *graph = graph_of_digits(word, "123");
    assert_non_null(strstr(dot_of(graph), "digraph"));
    assert_non_null(strstr(dot_of(graph), "kernel"));
    assert_int_equal(count_unquoted(dot_of(graph), "->"), 2);
    weir_stream *builder = new_builder(graph, NULL);
    OK(weir_graph_embed(builder, graph_of_digits(word, "4")));
    OK(weir_if(builder, new_condition("is ready", 0), graph_of_digits(word, "5"),
               graph_of_digits(word, "6")));
    const char *text = dot_of(graph);
    for (char label[] = "digit 1"; label[6] <= '6'; label[6]++)
        assert_non_null(strstr(text, label));
    assert_non_null(strstr(text, "is ready"));
    assert_int_equal(count_unquoted(text, "{"), count_unquoted(text, "}"));
}

TEST(no_label_can_break_out_of_its_quotes) {
    static const char label[] = "say \"LOOSE\" \\\" LOOSE\nC:\\";
    weir_graph *child = new_graph(label), *graph = new_graph(label);
    OK(weir_launch(new_builder(child, NULL), test_kernel("nothing"),
                   WEIR_LAUNCH_OPTIONS(.label = label), NULL, 0));
    OK(weir_graph_embed(new_builder(graph, NULL), child));
    const char *text = dot_of(graph);
    assert_non_null(strstr(text, "say \\\"LOOSE\\\" \\\\\\\" LOOSE"));
    assert_non_null(strstr(text, "C:\\\\"));
    assert_int_equal(count_unquoted(text, "LOOSE"), 0);
}

TEST(a_picture_is_cut_to_any_capacity_as_snprintf_does) {
    weir_graph *graph = graph_of_digits(new_word(0), "12");
    const char *whole = dot_of(graph);
    static char text[8192];
    size_t length;
    OK(weir_graph_write_dot(graph, NULL, 0, &length));
    assert_int_equal(length, strlen(whole));
    for (size_t capacity = 1; capacity <= strlen(whole) + 1; capacity++) {
        memset(text, '#', sizeof text);
        OK(weir_graph_write_dot(graph, text, capacity, &length));
        assert_int_equal(length, strlen(whole));
        assert_memory_equal(text, whole, capacity - 1);
        assert_memory_equal(text + capacity - 1, "\0#", 2);
    }
}

TEST_MAIN(CASE(nodes_are_listed_in_order_as_far_as_there_is_room),
          CASE(every_kind_has_a_name_of_its_own),
          CASE(edges_decide_the_order_whatever_the_order_of_addition),
          CASE(an_edge_that_would_close_a_cycle_is_refused),
          CASE(a_cycle_is_found_through_a_long_ladder_of_diamonds),
          CASE(destroying_a_node_removes_its_edges_and_lets_go_of_what_it_used),
          CASE(a_builder_whose_last_node_was_destroyed_needs_new_dependencies),
          CASE(a_destroyed_node_or_another_graphs_is_refused_by_every_call),
          CASE(enabling_follows_each_call_and_a_graph_and_its_executable_keep_apart),
          CASE(a_node_of_any_kind_that_starts_disabled_can_be_enabled_in_the_executable),
          CASE(a_picture_has_every_label_and_edge), CASE(no_label_can_break_out_of_its_quotes),
          CASE(a_picture_is_cut_to_any_capacity_as_snprintf_does))
