/* Changes of single nodes: each launch runs the work as it was at its call, at little cost. */
#include "graph/kit.h"

static struct { atomic_int updates, patches; } calls;

static CUresult count_update(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
    calls.updates++;
    return test_real_driver->GraphExecUpdate(exec, graph, info);
}

static CUresult count_patch(CUgraphExec exec, CUgraphNode node,
                            const CUDA_KERNEL_NODE_PARAMS *params) {
    calls.patches++;
    return test_real_driver->GraphExecKernelNodeSetParams(exec, node, params);
}

static void counting(weir__driver *table) {
    test_count_instantiations(table);
    table->GraphExecUpdate = count_update;
    table->GraphExecKernelNodeSetParams = count_patch;
}

static void start_counting(void) {
    test_num_instantiations = calls.updates = calls.patches = 0;
}

/* A chain in which every node changes one word, and no two changes commute. */
enum { LENGTH = 150 };

typedef struct link_state {
    uint32_t salt;
    bool is_enabled;
} link_state;

typedef struct chain {
    weir_buffer *word, *zero; /* `word` is pinned. */
    uint32_t step_spacing;    /* 0 for no steps. */
    weir_graph *graph;
    weir_graph_exec *exec;
    weir_node *nodes[LENGTH];
    link_state recorded[LENGTH], now[LENGTH];
    uint32_t expected;
    uint64_t seed;
} chain;

static bool is_step(const chain *c, size_t index) {
    return c->step_spacing && index % c->step_spacing == c->step_spacing - 1;
}

enum { STEP_SALT = 7 };

static void mix_on_host(void *word) {
    *(uint32_t *)word = *(uint32_t *)word * 3 + STEP_SALT;
}

static void add_link(const chain *c, weir_stream *stream, size_t index, uint32_t salt) {
    OK(is_step(c, index) ? weir_host_launch(stream, mix_on_host, weir_buffer_get_host(c->word), 0)
                         : weir_launch(stream, kit_kernel(MIX), NULL,
                                       WEIR_ARGS(weir_arg_buffer(c->word), weir_arg_buffer(c->zero),
                                                 weir_arg_u32(1), weir_arg_u32(salt))));
}

static void open_chain(chain *c, bool has_disabled_kernels) {
    c->word = new_pinned(4);
    c->zero = new_word(0);
    *(uint32_t *)weir_buffer_get_host(c->word) = 0;
    c->graph = new_graph(NULL);
    weir_stream *builder = new_builder(c->graph, NULL);
    for (uint32_t i = 0; i < LENGTH; i++) {
        c->now[i] = c->recorded[i] =
            (link_state){i, !has_disabled_kernels || is_step(c, i) || i % 4};
        add_link(c, builder, i, i);
        c->nodes[i] = last_node(builder);
        OK(weir_graph_set_enabled(c->graph, c->nodes[i], c->now[i].is_enabled));
    }
    c->exec = new_exec(c->graph);
}

/* `bound` is LENGTH for no binding. */
static void launch(chain *c, size_t bound, uint32_t salt) {
    OK(bound == LENGTH ? weir_graph_launch(t.stream, c->exec)
                       : weir_graph_launch_with(
                             t.stream, c->exec,
                             WEIR_BINDINGS(weir_bind_arg(c->nodes[bound], 3, weir_arg_u32(salt)))));
    for (size_t i = 0; i < LENGTH; i++) {
        const uint32_t own = i == bound ? salt : c->now[i].salt;
        if (c->now[i].is_enabled)
            c->expected = c->expected * 3 + (is_step(c, i) ? STEP_SALT : own);
    }
}

static void edit(chain *c, size_t index, uint32_t salt) {
    weir_stream *editor = exec_editor(c->exec, c->nodes[index]);
    add_link(c, editor, index, salt);
    drop(editor);
    c->now[index].salt = salt;
}

static void toggle(chain *c, size_t index) {
    bool is_enabled;
    c->now[index].is_enabled ^= true;
    OK(weir_graph_exec_set_enabled(c->exec, c->nodes[index], c->now[index].is_enabled));
    OK(weir_graph_exec_get_enabled(c->exec, c->nodes[index], &is_enabled));
    assert_int_equal(is_enabled, c->now[index].is_enabled);
}

static void act(chain *c) {
    const uint32_t choice = test_random(&c->seed) % 32;
    const uint32_t salt = test_random(&c->seed);
    /* Often the same few nodes, so that changes meet. */
    const size_t index = test_random(&c->seed) % (salt % 2 ? LENGTH : 10);
    if (choice == 0) {
        OK(weir_graph_exec_update(c->exec, c->graph));
        for (size_t i = 0; i < LENGTH; i++)
            c->now[i] = c->recorded[i];
    } else if (choice < 8) {
        edit(c, index, salt);
    } else if (choice < 18) {
        toggle(c, index);
    } else {
        launch(c, choice < 24 || is_step(c, index) ? LENGTH : index, salt);
    }
}

static void expect_word(const chain *c) {
    OK(weir_stream_sync(t.stream));
    assert_int_equal(*(uint32_t *)weir_buffer_get_host(c->word), c->expected);
}

static void check_random_changes(uint32_t step_spacing) {
    use_context(NULL, counting);
    chain c = {.step_spacing = step_spacing, .seed = 1 + step_spacing};
    open_chain(&c, true);
    launch(&c, LENGTH, 0);
    expect_word(&c);
    start_counting();
    for (int round = 0; round < 40; round++) {
        test_hold *hold = round % 2 ? test_hold_stream(t.stream) : NULL;
        for (int i = 0; i < 25; i++)
            act(&c);
        if (hold)
            test_open(hold);
        expect_word(&c);
    }
    assert_int_equal(test_num_instantiations + calls.updates, 0);
}

TEST(random_changes_of_one_driver_graph_match_the_model_and_instantiate_nothing) {
    check_random_changes(0);
}

TEST(random_changes_of_a_graph_with_steps_match_the_model_and_instantiate_nothing) {
    check_random_changes(9);
}

TEST(the_driver_hears_only_of_the_kernels_that_differ_from_the_last_launch) {
    use_context(NULL, counting);
    chain c = {0};
    open_chain(&c, false);
    start_counting();
    launch(&c, 10, 1);
    launch(&c, 10, 2);
    launch(&c, 90, 3);
    launch(&c, LENGTH, 0);
    launch(&c, LENGTH, 0);
    edit(&c, 20, 4);
    launch(&c, LENGTH, 0);
    expect_word(&c);
    assert_int_equal(calls.patches, 1 + 1 + 2 + 1 + 1);
}

TEST(fills_and_copies_are_switched_and_can_be_edited_while_they_are_off) {
    weir_buffer *word = new_word(0), *copy = new_word(0);
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(set_word(builder, word, 5));
    weir_node *fill = last_node(builder);
    OK(append(builder, word, 1));
    OK(weir_copy(builder, weir_span_buffer(copy), weir_span_buffer(word)));
    weir_node *copier = last_node(builder);
    OK(weir_graph_set_enabled(graph, copier, false));
    weir_graph_exec *exec = new_exec(graph);
    for (int i = 0; i < 4; i++) {
        OK(weir_graph_exec_set_enabled(exec, fill, i % 2));
        OK(weir_graph_exec_set_enabled(exec, copier, i / 2));
        run(exec);
        assert_int_equal(take(word), i % 2 ? 51 : 1);
        assert_int_equal(take(copy), i < 2 ? 0 : i % 2 ? 51 : 1);
    }

    OK(weir_graph_exec_set_enabled(exec, fill, false));
    OK(set_word(exec_editor(exec, fill), word, 6));
    run(exec);
    assert_int_equal(take(word), 1);
    OK(weir_graph_exec_set_enabled(exec, fill, true));
    run(exec);
    assert_int_equal(take(word), 61);
}

/* The copy is long, and its last word is the one that the kernel behind the gap changes. */
TEST(a_disabled_node_still_orders_a_kernel_behind_a_copy) {
    const size_t size = (size_t)32 << 20;
    WEIR_AUTO weir_buffer *from = test_buffer(size), *to = test_buffer(size), *last = NULL;
    OK(weir_fill(t.stream, weir_span_buffer(from), &(uint32_t){4}, 4));
    OK(weir_buffer_slice(to, size - 4, 4, &last));
    weir_buffer *other = new_word(0);
    for (int kind = 0; kind < 3; kind++) {
        weir_graph *graph = new_graph(NULL);
        weir_stream *builder = new_builder(graph, NULL);
        OK(weir_copy(builder, weir_span_buffer(to), weir_span_buffer(from)));
        OK(kind == 0   ? set_word(builder, other, 1)
           : kind == 1 ? weir_copy(builder, weir_span_buffer(other), weir_span_buffer(last))
                       : append(builder, other, 1));
        weir_node *gap = last_node(builder);
        OK(append(builder, last, 2));
        weir_graph_exec *exec = new_exec(graph);
        run(exec);
        OK(weir_graph_exec_set_enabled(exec, gap, false));
        for (int i = 0; i < 3; i++) {
            run(exec);
            assert_int_equal(test_read_u32(last), 42);
        }
    }
}

TEST(replaced_work_is_released_while_the_rest_of_a_large_executable_lives_on) {
    chain c = {0};
    atomic_int *ends = new_tally();
    open_chain(&c, false);
    weir_buffer *zero = c.zero;
    c.zero = watch(zero, ends);
    edit(&c, 70, 1);
    drop(c.zero);
    c.zero = zero;
    test_hold *hold = test_hold_stream(t.stream);
    launch(&c, 71, 2);
    edit(&c, 70, 3);
    settle();
    assert_int_equal(*ends, 0);
    test_open(hold);
    expect_word(&c);
    EVENTUALLY(*ends == 1);
}

TEST_MAIN(CASE(random_changes_of_one_driver_graph_match_the_model_and_instantiate_nothing),
          CASE(random_changes_of_a_graph_with_steps_match_the_model_and_instantiate_nothing),
          CASE(the_driver_hears_only_of_the_kernels_that_differ_from_the_last_launch),
          CASE(fills_and_copies_are_switched_and_can_be_edited_while_they_are_off),
          CASE(a_disabled_node_still_orders_a_kernel_behind_a_copy),
          CASE(replaced_work_is_released_while_the_rest_of_a_large_executable_lives_on))
