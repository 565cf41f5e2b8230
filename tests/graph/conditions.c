/* If, while and switch. */
#include "graph/kit.h"

static weir_status decide(weir_stream *stream, weir_condition *condition, weir_buffer *value) {
    return weir_launch(stream, kit_kernel(DECIDE), NULL,
                       WEIR_ARGS(weir_arg_condition(condition), weir_arg_buffer(value)));
}

/* Runs `body` as many times as `left` says, and leaves that at zero. */
static void repeat(weir_stream *stream, weir_buffer *left, weir_graph *body) {
    weir_condition *condition = new_condition("any left", 0);
    weir_graph *turn = new_graph(NULL);
    weir_stream *builder = new_builder(turn, NULL);
    OK(weir_graph_embed(builder, body));
    OK(weir_launch(builder, kit_kernel(COUNT_DOWN), NULL,
                   WEIR_ARGS(weir_arg_condition(condition), weir_arg_buffer(left))));
    OK(decide(stream, condition, left));
    OK(weir_while(stream, condition, turn));
    drop(builder);
    drop(turn);
    drop(condition);
}

/* Appends 1 to `word` if `input` is not zero, and otherwise 2. */
static weir_graph *new_branch(weir_buffer *input, weir_buffer *word) {
    weir_condition *condition = new_condition("input", 0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(decide(builder, condition, input));
    OK(weir_if(builder, condition, graph_of_digits(word, "1"), graph_of_digits(word, "2")));
    return graph;
}

static uint32_t result_for(weir_graph_exec *exec, weir_buffer *input, uint32_t value,
                           weir_buffer *word) {
    OK(set_word(t.stream, input, value));
    run(exec);
    return take(word);
}

TEST(an_if_runs_its_body_between_its_neighbours_when_a_kernel_says_so) {
    weir_buffer *input = new_word(0), *word = new_word(0);
    weir_condition *condition = new_condition("is wanted", 0);
    weir_graph *body = graph_of_digits(word, "23");
    OK(weir_capture_begin(t.stream, NULL));
    OK(append(t.stream, word, 1));
    OK(decide(t.stream, condition, input));
    OK(weir_if(t.stream, condition, body, NULL));
    weir_node *node = last_node(t.stream);
    OK(append(t.stream, word, 4));
    append_node(body, NULL, word, 9);
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    drop(body);
    drop(condition);
    assert_int_equal(weir_node_get_kind(node), WEIR_NODE_IF);
    assert_string_equal(weir_get_label(node), "is wanted");
    assert_int_equal(result_for(exec, input, 0, word), 14);
    assert_int_equal(result_for(exec, input, 7, word), 1234);
    assert_int_equal(result_for(exec, input, 0, word), 14);
}

TEST(an_if_else_runs_exactly_one_body) {
    weir_buffer *input = new_word(0), *word = new_word(0);
    weir_graph_exec *exec = new_exec(new_branch(input, word));
    assert_int_equal(result_for(exec, input, 0, word), 2);
    assert_int_equal(result_for(exec, input, 1, word), 1);
    assert_int_equal(result_for(exec, input, UINT32_MAX, word), 1);
}

TEST(a_while_runs_until_its_body_ends_it) {
    weir_buffer *left = new_word(0), *word = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    repeat(builder, left, graph_of_digits(word, "12"));
    assert_int_equal(weir_node_get_kind(last_node(builder)), WEIR_NODE_WHILE);
    OK(append(builder, word, 9));
    weir_graph_exec *exec = new_exec(graph);
    assert_int_equal(result_for(exec, left, 3, word), 1212129);
    assert_int_equal(result_for(exec, left, 0, word), 9);
    assert_int_equal(result_for(exec, left, 1, word), 129);
}

TEST(a_switch_runs_the_body_of_its_value_or_none) {
    weir_buffer *input = new_word(0), *word = new_word(0);
    weir_condition *condition = new_condition(NULL, 0);
    weir_graph *bodies[] = {graph_of_digits(word, "5"), new_graph("empty"),
                            graph_of_digits(word, "67")};
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(decide(builder, condition, input));
    OK(weir_switch(builder, condition, bodies, 3));
    assert_int_equal(weir_node_get_kind(last_node(builder)), WEIR_NODE_SWITCH);
    OK(append(builder, word, 9));
    weir_graph_exec *exec = new_exec(graph);
    static const uint32_t cases[][2] = {{0, 59}, {1, 9}, {2, 679}, {3, 9}, {99, 9}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(result_for(exec, input, cases[i][0], word), cases[i][1]);
}

TEST(a_condition_has_its_first_value_at_the_start_of_each_launch) {
    weir_buffer *word = new_word(0);
    weir_condition *once = new_condition(NULL, 1);
    weir_graph *body = new_graph(NULL), *graph = new_graph(NULL);
    weir_stream *inner = new_builder(body, NULL), *builder = new_builder(graph, NULL);
    OK(append(inner, word, 1));
    OK(decide(inner, once, new_word(0)));
    OK(weir_while(builder, once, body));
    OK(weir_while(builder, new_condition(NULL, 0), graph_of_digits(word, "8")));
    OK(weir_if(builder, new_condition(NULL, 0), graph_of_digits(word, "9"), NULL));
    weir_graph_exec *exec = new_exec(graph);
    run(exec);
    run(exec);
    assert_int_equal(take(word), 11);
}

TEST(conditionals_nest) {
    weir_buffer *outer = new_word(0), *inner = new_word(0), *word = new_word(0);
    weir_graph *row = new_graph(NULL), *graph = new_graph(NULL);
    weir_stream *builder = new_builder(row, NULL);
    OK(weir_copy(builder, weir_span_buffer(inner), weir_span_buffer(outer)));
    repeat(builder, inner, new_branch(outer, word));
    OK(weir_graph_embed(builder, new_branch(inner, word)));
    repeat(new_builder(graph, NULL), outer, row);
    assert_int_equal(result_for(new_exec(graph), outer, 3, word), 111211212);
}

TEST(a_child_with_a_conditional_runs_twice_in_any_capture) {
    weir_buffer *input = new_word(0), *word = new_word(0);
    weir_graph_exec *child = new_exec(new_branch(input, word));
    FOR_EACH_MODE (mode) {
        test_work_begin(mode);
        for (uint32_t value = 0; value < 2; value++) {
            OK(set_word(t.stream, input, value));
            OK(weir_graph_launch(t.stream, child));
        }
        OK(append(t.stream, word, 9));
        test_work_end(mode);
        assert_int_equal(take(word), 219);
    }
}

/* Both have set the condition before either reads it. */
TEST(two_executables_of_one_graph_each_have_their_own_condition) {
    weir_buffer *inputs[] = {new_word(0), new_word(1)};
    weir_buffer *thens = new_word(0), *elses = new_word(0);
    weir_stream *streams[] = {t.stream, own(test_stream())};
    weir_condition *condition = new_condition(NULL, 0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(decide(builder, condition, inputs[0]));
    weir_node *node = last_node(builder);
    OK(weir_host_step(builder, WEIR_STEP_OPTIONS(.run = meet, .data = new_tally())));
    OK(weir_if(builder, condition, graph_of_digits(thens, "1"), graph_of_digits(elses, "2")));
    weir_graph_exec *execs[] = {new_exec(graph), new_exec(graph)};
    for (size_t i = 0; i < 2; i++)
        OK(weir_graph_launch_with(
            streams[i], execs[i],
            WEIR_BINDINGS(weir_bind_arg(node, 1, weir_arg_buffer(inputs[i])))));
    OK(weir_stream_sync(streams[1]));
    assert_int_equal(take(thens), 1);
    assert_int_equal(take(elses), 2);
}

TEST(a_conditional_and_its_kernel_can_be_edited_disabled_and_updated) {
    weir_buffer *input = new_word(0), *word = new_word(0);
    weir_condition *condition = new_condition(NULL, 0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(decide(builder, condition, new_word(0)));
    weir_node *kernel = last_node(builder);
    OK(weir_if(builder, condition, graph_of_digits(word, "3"), NULL));
    weir_node *node = last_node(builder);
    weir_graph_exec *exec = new_exec(graph);
    OK(decide(exec_editor(exec, kernel), condition, input));
    assert_int_equal(result_for(exec, input, 1, word), 3);
    OK(weir_if(exec_editor(exec, node), condition, graph_of_digits(word, "45"), NULL));
    assert_int_equal(result_for(exec, input, 1, word), 45);
    OK(weir_graph_exec_set_enabled(exec, node, false));
    assert_int_equal(result_for(exec, input, 1, word), 0);
    OK(weir_graph_exec_update(exec, new_branch(input, word)));
    assert_int_equal(result_for(exec, input, 0, word), 2);
}

TEST(a_body_may_fill_allocate_build_mips_and_copy_pinned_memory) {
    weir_buffer *pinned = new_pinned(4), *scratch;
    weir_mipmap *mipmap;
    weir_array *base, *top;
    uint8_t mean = 0;
    OK(weir_mipmap_create(t.context, WEIR_ARRAY_OPTIONS(.width = 2, .height = 2, .num_channels = 1),
                          &mipmap));
    OK(weir_mipmap_get_level(own(mipmap), 0, &base));
    OK(weir_mipmap_get_level(mipmap, 1, &top));
    weir_graph *body = new_graph(NULL), *graph = new_graph(NULL);
    weir_stream *inner = new_builder(body, NULL), *builder = new_builder(graph, NULL);
    OK(weir_buffer_alloc(inner, WEIR_BUFFER_OPTIONS(.size = 4), &scratch));
    OK(set_word(inner, own(scratch), 4));
    OK(append(inner, scratch, 2));
    OK(weir_copy(inner, weir_span_buffer(pinned), weir_span_buffer(scratch)));
    OK(weir_array_clear(inner, own(base), &(uint8_t){77}, 1, NULL));
    OK(weir_mipmap_generate(inner, mipmap, NULL));
    OK(weir_if(builder, new_condition(NULL, 1), body, NULL));
    OK(weir_array_copy_to(builder, own(top), weir_span_host(&mean, 1), NULL));
    run_graph(graph);
    assert_int_equal(*(uint32_t *)weir_buffer_get_host(pinned), 42);
    assert_int_equal(mean, 77);
}

/* Expects every kind of conditional to refuse what `inner` built last, also from inside a child. */
static void expect_refused_body(weir_graph *body, weir_stream *inner) {
    weir_node *node = last_node(inner);
    const char *label = weir_get_label(node);
    weir_condition *condition = new_condition(NULL, 0);
    weir_graph *graph = new_graph(NULL), *fine = new_graph(NULL), *parent = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(weir_graph_embed(new_builder(parent, NULL), body));
    INVALID(weir_if(builder, condition, body, NULL), label);
    INVALID(weir_if(builder, condition, fine, body), label);
    INVALID(weir_while(builder, condition, body), label);
    INVALID(weir_switch(builder, condition, (weir_graph *[]){fine, body}, 2), label);
    INVALID(weir_if(builder, condition, parent, NULL), label);
    assert_int_equal(weir_graph_count_nodes(graph), 0);
    OK(weir_graph_destroy_node(body, node));
    OK(weir_stream_set_dependencies(inner, NULL, 0));
}

TEST(a_body_that_needs_the_host_is_refused_by_its_node) {
    uint32_t words[2] = {0};
    weir_span host = weir_span_host(words, 4), device = weir_span_buffer(new_word(0));
    weir_graph *body = new_graph(NULL);
    weir_stream *inner = new_builder(body, NULL);
    OK(weir_host_step(inner, WEIR_STEP_OPTIONS(.run = meet, .label = "greet")));
    expect_refused_body(body, inner);
    OK(weir_copy(inner, device, host));
    expect_refused_body(body, inner);
    OK(weir_copy(inner, host, device));
    expect_refused_body(body, inner);
    OK(weir_host_copy_spans(inner, weir_span_host(words + 1, 4), host,
                            (weir_extent){.row_bytes = 4}));
    expect_refused_body(body, inner);
    OK(weir_array_copy_from(inner, new_array(1, 1), device, NULL));
    expect_refused_body(body, inner);
    OK(weir_array_copy(inner, new_array(1, 1), NULL, new_array(1, 1), NULL));
    expect_refused_body(body, inner);
    OK(weir_event_record(inner, new_event(WEIR_EVENT_OPTIONS(.is_external = 1, .label = "done"))));
    expect_refused_body(body, inner);
    OK(weir_stream_wait_event(inner, new_event(WEIR_EVENT_OPTIONS(.label = "ready"))));
    expect_refused_body(body, inner);
}

TEST(conditions_are_refused_outside_graphs_of_weirs) {
    weir_buffer *word = new_word(0);
    weir_condition *condition = new_condition("lonely", 1);
    weir_graph *body = graph_of_digits(word, "9");
    FOR_EACH_MODE (mode) {
        if (mode == TEST_CAPTURED)
            continue;
        test_work_begin(mode);
        assert_int_not_equal(weir_if(t.stream, condition, body, NULL), WEIR_OK);
        assert_int_not_equal(decide(t.stream, condition, word), WEIR_OK);
        OK(append(t.stream, word, 1));
        test_work_end(mode);
        assert_int_equal(take(word), 1);
    }
}

TEST(a_condition_with_two_readers_or_a_missing_body_is_refused) {
    weir_condition *condition = new_condition("shared", 1);
    weir_graph *body = graph_of_digits(new_word(0), "1"), *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    weir_graph_exec *exec;
    INVALID(weir_if(builder, NULL, body, NULL), "condition");
    INVALID(weir_if(builder, condition, NULL, body), "");
    INVALID(weir_while(builder, condition, NULL), "");
    INVALID(weir_switch(builder, condition, &body, 0), "");
    INVALID(weir_switch(builder, condition, (weir_graph *[]){body, NULL}, 2), "");
    OK(weir_if(builder, condition, body, NULL));
    OK(weir_if(builder, condition, body, NULL));
    INVALID(weir_graph_instantiate(graph, NULL, &exec), "shared");
    assert_null(exec);
}

static void without_conditionals(weir__driver *table) {
    table->GraphConditionalHandleCreate = NULL;
    table->StreamBeginCaptureToGraph = NULL;
}

TEST(an_old_driver_refuses_conditionals_and_runs_other_graphs) {
    use_context(NULL, without_conditionals);
    weir_buffer *word = new_word(0);
    weir_graph *graph = graph_of_digits(word, "12");
    WEIR_AUTO weir_condition *condition = NULL;
    weir_status status = weir_condition_create(t.context, NULL, &condition);
    if (status == WEIR_OK)
        status = weir_if(new_builder(graph, NULL), condition, graph_of_digits(word, "9"), NULL);
    FAILS(WEIR_ERR_UNSUPPORTED, status, "12.3");
    run_graph(graph);
    assert_int_equal(take(word), 12);
}

TEST_MAIN(CASE(an_if_runs_its_body_between_its_neighbours_when_a_kernel_says_so),
          CASE(an_if_else_runs_exactly_one_body), CASE(a_while_runs_until_its_body_ends_it),
          CASE(a_switch_runs_the_body_of_its_value_or_none),
          CASE(a_condition_has_its_first_value_at_the_start_of_each_launch),
          CASE(conditionals_nest), CASE(a_child_with_a_conditional_runs_twice_in_any_capture),
          CASE(two_executables_of_one_graph_each_have_their_own_condition),
          CASE(a_conditional_and_its_kernel_can_be_edited_disabled_and_updated),
          CASE(a_body_may_fill_allocate_build_mips_and_copy_pinned_memory),
          CASE(a_body_that_needs_the_host_is_refused_by_its_node),
          CASE(conditions_are_refused_outside_graphs_of_weirs),
          CASE(a_condition_with_two_readers_or_a_missing_body_is_refused),
          CASE(an_old_driver_refuses_conditionals_and_runs_other_graphs))
