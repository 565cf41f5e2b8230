/* Bindings: what one launch uses in place of what its nodes were given. */
#include <string.h>

#include "graph/kit.h"

/* Uploads, adds 1 to the first word, and downloads. */
typedef struct trip {
    weir_graph_exec *exec;
    weir_node *up, *add, *down;
} trip;

/* A kernel that is alone between two staged copies is launched without a driver graph. */
static trip new_trip_with(weir_span out, weir_span in, bool has_second_kernel) {
    trip x;
    weir_buffer *buffer = own(test_buffer(in.size));
    OK(weir_capture_begin(t.stream, NULL));
    OK(weir_copy(t.stream, weir_span_buffer(buffer), in));
    x.up = last_node(t.stream);
    OK(test_add(t.stream, buffer, 1));
    x.add = last_node(t.stream);
    if (has_second_kernel)
        OK(test_add(t.stream, buffer, 0));
    OK(weir_copy(t.stream, out, weir_span_buffer(buffer)));
    x.down = last_node(t.stream);
    x.exec = own(test_end_capture(t.stream));
    return x;
}

static trip new_trip(weir_span out, weir_span in) {
    return new_trip_with(out, in, false);
}

static weir_status launch_trip(weir_stream *stream, const trip *x, weir_span out, weir_span in,
                               uint32_t amount) {
    return weir_graph_launch_with(stream, x->exec,
                                  WEIR_BINDINGS(weir_bind_src(x->up, in),
                                                weir_bind_arg(x->add, 2, weir_arg_u32(amount)),
                                                weir_bind_dst(x->down, out)));
}

static weir_span word_span(uint32_t *word) {
    return weir_span_host(word, sizeof *word);
}

static void expect_launches_keep_apart(size_t size, size_t num_launches) {
    static uint32_t in[(12 << 20) / 4], out[(12 << 20) / 4];
    weir_stream *streams[] = {t.stream, own(test_stream())};
    trip x = new_trip(weir_span_unbound(size), weir_span_unbound(size));
    size_t step = size / 4;
    test_fill_random(in, size * num_launches, size);
    test_hold *hold = test_hold_stream(t.stream);
    for (uint32_t i = 0; i < num_launches; i++)
        OK(launch_trip(streams[i / 2 % 2], &x, weir_span_host(out + i * step, size),
                       weir_span_host(in + i * step, size), i));
    drop(x.exec);
    test_open(hold);
    OK(weir_context_sync(t.context));
    for (uint32_t i = 0; i < num_launches; i++)
        in[i * step] += i;
    assert_int_equal(memcmp(in, out, size * num_launches), 0);
}

TEST(many_launches_in_flight_on_two_streams_each_use_their_own_bindings) {
    expect_launches_keep_apart(64, 40);
    expect_launches_keep_apart((3 << 20) - 4, 4);
}

TEST(bindings_work_without_gates) {
    use_context(WEIR_CONTEXT_OPTIONS(.is_gateless = 1), NULL);
    expect_launches_keep_apart(64, 12);
}

TEST(a_binding_holds_for_one_launch_only) {
    uint32_t in = 10, out = 0, other_in = 500, outs[3] = {0};
    trip x = new_trip(word_span(&out), word_span(&in));
    test_hold *hold = test_hold_stream(t.stream);
    OK(launch_trip(t.stream, &x, word_span(&outs[0]), word_span(&other_in), 7));
    OK(weir_graph_launch_with(t.stream, x.exec,
                              WEIR_BINDINGS(weir_bind_dst(x.down, word_span(&outs[1])))));
    OK(launch_trip(t.stream, &x, word_span(&outs[2]), word_span(&other_in), 8));
    OK(weir_graph_launch(t.stream, x.exec));
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(outs, ((uint32_t[]){507, 11, 508}), sizeof outs);
    assert_int_equal(out, 11);
}

TEST(a_bound_span_may_be_pinned_a_slice_or_a_value) {
    trip x = new_trip(weir_span_unbound(4), weir_span_unbound(4));
    uint32_t *pinned = weir_buffer_get_host(new_pinned(8));
    uint32_t value = 20, outs[3] = {0};
    pinned[0] = 10;
    test_hold *hold = test_hold_stream(t.stream);
    OK(launch_trip(t.stream, &x, word_span(&pinned[1]), word_span(&pinned[0]), 1));
    OK(launch_trip(t.stream, &x, weir_span_slice(weir_span_host(outs, 12), 4, 8),
                   weir_span_value(&value, 4), 2));
    value = 99;
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    assert_int_equal(pinned[1], 11);
    assert_memory_equal(outs, ((uint32_t[]){0, 22, 0}), sizeof outs);
}

TEST(each_launch_has_its_own_pitches_and_keeps_the_pixel_conversion) {
    enum { WIDTH = 5, HEIGHT = 3, COUNT = 4, ROOM = 128 };
    uint8_t in[COUNT][ROOM], out[COUNT][ROOM], want[COUNT][ROOM];
    weir_array *array;
    OK(weir_array_create(t.context,
                         WEIR_ARRAY_OPTIONS(.width = WIDTH, .height = HEIGHT, .num_channels = 4),
                         &array));
    OK(weir_capture_begin(t.stream, NULL));
    OK(weir_array_copy_from(t.stream, own(array),
                            weir_span_pixels(weir_span_unbound(ROOM), WEIR_PIXELS_BGR8), NULL));
    weir_node *up = last_node(t.stream);
    OK(weir_array_copy_to(t.stream, array, weir_span_unbound(ROOM), NULL));
    weir_node *down = last_node(t.stream);
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    test_fill_random(in, sizeof in, 1);
    memset(out, 0xee, sizeof out);
    memset(want, 0xee, sizeof want);
    test_hold *hold = test_hold_stream(t.stream);
    for (size_t i = 0; i < COUNT; i++) {
        size_t in_pitch = (size_t)WIDTH * 3 + i, out_pitch = (size_t)WIDTH * 4 + 3 * i;
        weir_span src = weir_span_pitched(weir_span_host(in[i], ROOM), i ? in_pitch : 0, 0);
        weir_span dst = weir_span_pitched(weir_span_host(out[i], ROOM), i ? out_pitch : 0, 0);
        OK(weir_graph_launch_with(t.stream, exec,
                                  WEIR_BINDINGS(weir_bind_src(up, src), weir_bind_dst(down, dst))));
        for (size_t y = 0; y < HEIGHT; y++)
            for (size_t x = 0; x < WIDTH; x++) {
                const uint8_t *bgr = &in[i][y * in_pitch + x * 3];
                memcpy(&want[i][y * out_pitch + x * 4], (uint8_t[]){bgr[2], bgr[1], bgr[0], 255},
                       4);
            }
    }
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(out, want, sizeof want);
}

TEST(a_host_copy_and_a_host_step_take_bindings) {
    uint32_t in[2] = {1, 2}, out[3] = {0};
    atomic_int *usual = new_tally(), *bound = new_tally();
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    OK(weir_host_copy_spans(builder, word_span(&out[0]), word_span(&in[0]),
                            (weir_extent){.row_bytes = 4}));
    weir_node *copy = last_node(builder);
    OK(weir_host_launch(builder, bump, usual, 0));
    weir_node *step = last_node(builder);
    weir_graph_exec *exec = new_exec(graph);
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_graph_launch_with(t.stream, exec,
                              WEIR_BINDINGS(weir_bind_src(copy, word_span(&in[1])),
                                            weir_bind_dst(copy, word_span(&out[1])),
                                            weir_bind_data(step, bound))));
    OK(weir_graph_launch_with(t.stream, exec,
                              WEIR_BINDINGS(weir_bind_dst(copy, word_span(&out[2])))));
    OK(weir_graph_launch(t.stream, exec));
    INVALID(weir_graph_launch_with(t.stream, exec,
                                   WEIR_BINDINGS(weir_bind_dst(copy, word_span(&in[0])))),
            weir_get_label(copy));
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(out, ((uint32_t[]){1, 2, 1}), sizeof out);
    assert_int_equal(*bound, 1);
    assert_int_equal(*usual, 2);
}

TEST(an_owner_is_told_once_when_its_own_launch_has_ended) {
    uint32_t in = 1, out[2] = {0};
    atomic_int *ends[2] = {new_tally(), new_tally()};
    test_hold *holds[2];
    trip x = new_trip(weir_span_unbound(4), weir_span_unbound(4));
    for (uint32_t i = 0; i < 2; i++) {
        holds[i] = test_hold_stream(t.stream);
        OK(launch_trip(t.stream, &x, weir_span_owned(word_span(&out[i]), bump, ends[i]),
                       weir_span_owned(word_span(&in), bump, ends[i]), i));
    }
    settle();
    assert_int_equal(*ends[0], 0);
    test_open(holds[0]);
    EVENTUALLY(*ends[0] == 2);
    assert_int_equal(out[0], 1);
    assert_int_equal(*ends[1], 0);
    test_open(holds[1]);
    OK(weir_stream_sync(t.stream));
    assert_int_equal(*ends[1], 2);
    assert_int_equal(out[1], 2);
}

TEST(a_bound_buffer_lives_for_its_launch_and_no_longer) {
    atomic_int *ends = new_tally();
    weir_buffer *usual = new_word(0), *bound = new_word(0), *alias = watch(bound, ends);
    weir_graph *graph = new_graph(NULL);
    weir_node *node = append_node(graph, NULL, usual, 1);
    weir_graph_exec *exec = new_exec(graph);
    uint32_t digit = 5;
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_graph_launch_with(t.stream, exec,
                              WEIR_BINDINGS(weir_bind_arg(node, 0, weir_arg_buffer(alias)),
                                            weir_bind_arg(node, 1, weir_arg_value(&digit, 4)))));
    digit = 9;
    drop(alias);
    settle();
    assert_int_equal(*ends, 0);
    test_open(hold);
    EVENTUALLY(*ends == 1);
    run(exec);
    assert_int_equal(take(bound), 5);
    assert_int_equal(take(usual), 1);
}

TEST(bindings_apply_to_the_work_that_an_edit_left) {
    uint32_t in = 10, outs[2] = {0};
    trip x = new_trip(weir_span_unbound(4), weir_span_unbound(4));
    test_hold *hold = test_hold_stream(t.stream);
    OK(launch_trip(t.stream, &x, word_span(&outs[0]), word_span(&in), 5));
    weir_buffer *other = own(test_buffer(4));
    OK(weir_copy(exec_editor(x.exec, x.up), weir_span_buffer(other), weir_span_unbound(4)));
    OK(weir_copy(exec_editor(x.exec, x.down), weir_span_unbound(4), weir_span_buffer(other)));
    OK(launch_trip(t.stream, &x, word_span(&outs[1]), word_span(&in), 5));
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(outs, ((uint32_t[]){15, 10}), sizeof outs);
}

TEST(a_launch_with_bindings_can_be_captured) {
    trip x = new_trip(weir_span_unbound(4), weir_span_unbound(4));
    FOR_EACH_MODE (mode) {
        uint32_t in = 100, between = 0, out = 0;
        atomic_int *ends = new_tally();
        test_work_begin(mode);
        OK(launch_trip(t.stream, &x, word_span(&between), word_span(&in), 20));
        OK(launch_trip(t.stream, &x, weir_span_owned(word_span(&out), bump, ends),
                       word_span(&between), 3));
        test_work_end(mode);
        assert_int_equal(out, 123);
        EVENTUALLY(*ends == 1);
    }
}

TEST(no_binding_instantiates) {
    use_context(NULL, test_count_instantiations);
    test_num_instantiations = 0;
    trip x = new_trip_with(weir_span_unbound(4), weir_span_unbound(4), true);
    assert_int_equal(test_num_instantiations, 1);
    uint32_t words[21] = {0};
    for (uint32_t i = 0; i < 20; i++)
        OK(launch_trip(t.stream, &x, word_span(&words[i + 1]), word_span(&words[i]), i));
    OK(weir_stream_sync(t.stream));
    assert_int_equal(words[20], 190);
    assert_int_equal(test_num_instantiations, 1);
}

TEST(a_binding_that_does_not_fit_is_refused_and_nothing_runs) {
    uint32_t in[2] = {10, 0}, out[2] = {0}, other[2] = {0};
    atomic_int *ends = new_tally();
    trip x = new_trip(weir_span_host(out, 8), weir_span_host(in, 8));
    weir_span fine = weir_span_host(other, 8);
    const weir_binding misfits[] = {
        weir_bind_src(x.up, weir_span_host(other, 7)),
        weir_bind_dst(x.down, weir_span_host(other, 7)),
        weir_bind_src(x.up, weir_span_host(NULL, 8)),
        weir_bind_src(x.up, weir_span_slice(fine, 4, 8)),
        weir_bind_src(x.up, weir_span_unbound(8)),
        weir_bind_src(x.up, weir_span_buffer(own(test_buffer(7)))),
        weir_bind_dst(x.down, weir_span_value(other, 8)),
        weir_bind_dst(x.up, weir_span_host(in, 8)),
        weir_bind_extent(x.add, (weir_extent){.row_bytes = 4}),
        weir_bind_src(x.add, fine),
        weir_bind_data(x.add, other),
        weir_bind_data(x.up, other),
        weir_bind_arg(x.up, 0, weir_arg_u32(1)),
        weir_bind_arg(x.add, 3, weir_arg_u32(1)),
        weir_bind_arg(x.add, 2, weir_arg_u64(1)),
        weir_bind_arg(x.add, 0, weir_arg_buffer(NULL)),
    };
    for (size_t i = 0; i < sizeof misfits / sizeof *misfits; i++) {
        weir_span owned = weir_span_owned(fine, bump, ends);
        weir_binding good =
            misfits[i].node == x.up ? weir_bind_dst(x.down, owned) : weir_bind_src(x.up, owned);
        INVALID(weir_graph_launch_with(
                    t.stream, x.exec,
                    WEIR_BINDINGS(good, weir_bind_arg(x.add, 1, weir_arg_u32(0)), misfits[i])),
                weir_get_label(misfits[i].node));
    }
    INVALID(weir_graph_launch_with(t.stream, x.exec, &(weir_binding){.node = x.add}, 1), "binding");
    INVALID(weir_graph_launch_with(t.stream, x.exec, NULL, 1), "bindings");
    OK(weir_stream_sync(t.stream));
    assert_int_equal(out[0] | other[0], 0);
    run(x.exec);
    assert_int_equal(out[0], 11);
    assert_int_equal(*ends, 0);
}

TEST(an_unbound_span_never_runs) {
    uint32_t word = 0;
    weir_span buffer = weir_span_buffer(new_word(0));
    trip x = new_trip(weir_span_unbound(4), weir_span_unbound(4));
    INVALID(weir_graph_launch(t.stream, x.exec), weir_get_label(x.up));
    INVALID(weir_graph_launch_with(t.stream, x.exec,
                                   WEIR_BINDINGS(weir_bind_src(x.up, word_span(&word)))),
            weir_get_label(x.down));
    FOR_EACH_MODE (mode) {
        test_work_begin(mode);
        assert_int_not_equal(weir_graph_launch(t.stream, x.exec), WEIR_OK);
        if (mode != TEST_CAPTURED)
            assert_int_not_equal(weir_copy(t.stream, buffer, weir_span_unbound(4)), WEIR_OK);
        test_work_end(mode);
    }
    weir_graph *graph = new_graph(NULL);
    CUgraph native;
    OK(weir_copy(new_builder(graph, NULL), buffer, weir_span_unbound(4)));
    assert_int_not_equal(weir_graph_embed(new_builder(new_graph(NULL), NULL), graph), WEIR_OK);
    assert_int_not_equal(weir_graph_get_native(graph, &native), WEIR_OK);
}

TEST(a_disabled_copy_needs_no_binding) {
    uint32_t in = 1, out = 0;
    trip x = new_trip(weir_span_unbound(4), word_span(&in));
    OK(weir_graph_exec_set_enabled(x.exec, x.down, false));
    run(x.exec);
    OK(weir_graph_exec_set_enabled(x.exec, x.down, true));
    OK(weir_graph_exec_set_enabled(x.exec, x.up, false));
    OK(weir_graph_launch_with(t.stream, x.exec,
                              WEIR_BINDINGS(weir_bind_dst(x.down, word_span(&out)))));
    OK(weir_stream_sync(t.stream));
    assert_int_equal(out, 3);
}

TEST_MAIN(CASE(many_launches_in_flight_on_two_streams_each_use_their_own_bindings),
          CASE(bindings_work_without_gates), CASE(a_binding_holds_for_one_launch_only),
          CASE(a_bound_span_may_be_pinned_a_slice_or_a_value),
          CASE(each_launch_has_its_own_pitches_and_keeps_the_pixel_conversion),
          CASE(a_host_copy_and_a_host_step_take_bindings),
          CASE(an_owner_is_told_once_when_its_own_launch_has_ended),
          CASE(a_bound_buffer_lives_for_its_launch_and_no_longer),
          CASE(bindings_apply_to_the_work_that_an_edit_left),
          CASE(a_launch_with_bindings_can_be_captured), CASE(no_binding_instantiates),
          CASE(a_binding_that_does_not_fit_is_refused_and_nothing_runs),
          CASE(an_unbound_span_never_runs), CASE(a_disabled_copy_needs_no_binding))
