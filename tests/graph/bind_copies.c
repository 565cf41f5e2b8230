/* Bindings that give a copy another kind of memory, an array or another size. */
#include <string.h>

#include "graph/kit.h"

enum { ROOM = 256 << 10, SIDE = 256, UNTOUCHED = 0xee };

typedef enum memory { ORDINARY, PINNED_POINTER, PINNED_BUFFER, DEVICE, ARRAY, NUM_MEMORIES } memory;

/* ROOM bytes of one kind. An array is a square of words. */
typedef struct place {
    weir_span span;
    weir_array *array;
} place;

static uint8_t pattern[ROOM], blank[ROOM], got[ROOM], want[ROOM];

static weir_span host(const void *bytes) {
    return weir_span_host(bytes, ROOM);
}

static void put(const place *p, const uint8_t *bytes) {
    OK(p->array ? weir_array_copy_from(t.stream, p->array, host(bytes), NULL)
                : weir_copy(t.stream, p->span, host(bytes)));
}

static void expect(const place *p, const uint8_t *bytes) {
    OK(p->array ? weir_array_copy_to(t.stream, p->array, host(got), NULL)
                : weir_copy(t.stream, host(got), p->span));
    OK(weir_stream_sync(t.stream));
    assert_int_equal(memcmp(got, bytes, ROOM), 0);
}

/* Ordinary memory comes from a few blocks, in turn. */
static place new_place(memory kind, const uint8_t *bytes) {
    static uint8_t ordinary[4][ROOM];
    static size_t next;
    test_fill_random(pattern, ROOM, 1);
    memset(blank, UNTOUCHED, ROOM);
    place p = {0};
    if (kind == ARRAY)
        p.array = new_array(SIDE, SIDE);
    else if (kind == ORDINARY)
        p.span = host(ordinary[next++ % 4]);
    else if (kind == PINNED_POINTER)
        p.span = host(weir_buffer_get_host(new_pinned(ROOM)));
    else
        p.span = weir_span_buffer(kind == DEVICE ? own(test_buffer(ROOM)) : new_pinned(ROOM));
    put(&p, bytes);
    OK(weir_stream_sync(t.stream));
    return p;
}

static weir_binding from(weir_node *node, const place *p) {
    return p->array ? weir_bind_src_array(node, p->array, NULL) : weir_bind_src(node, p->span);
}

static weir_binding into(weir_node *node, const place *p) {
    return p->array ? weir_bind_dst_array(node, p->array, NULL) : weir_bind_dst(node, p->span);
}

static weir_graph_exec *record(const place *dst, const place *src, weir_node **node) {
    OK(weir_capture_begin(t.stream, NULL));
    if (dst->array && src->array)
        OK(weir_array_copy(t.stream, dst->array, NULL, src->array, NULL));
    else if (dst->array)
        OK(weir_array_copy_from(t.stream, dst->array, src->span, NULL));
    else if (src->array)
        OK(weir_array_copy_to(t.stream, src->array, dst->span, NULL));
    else
        OK(weir_copy(t.stream, dst->span, src->span));
    *node = last_node(t.stream);
    return own(test_end_capture(t.stream));
}

#define LAUNCH(exec, ...) weir_graph_launch_with(t.stream, exec, WEIR_BINDINGS(__VA_ARGS__))

TEST(any_copy_takes_any_memory_on_either_side) {
    static const memory recorded[][2] = {{DEVICE, ORDINARY},     {ORDINARY, ARRAY},
                                         {ORDINARY, ORDINARY},   {DEVICE, DEVICE},
                                         {ARRAY, PINNED_BUFFER}, {ARRAY, ARRAY}};
    for (size_t i = 0; i < sizeof recorded / sizeof *recorded; i++) {
        const place dst = new_place(recorded[i][0], blank),
                    src = new_place(recorded[i][1], pattern);
        place dsts[NUM_MEMORIES], srcs[NUM_MEMORIES];
        for (memory kind = 0; kind < NUM_MEMORIES; kind++) {
            dsts[kind] = new_place(kind, blank);
            srcs[kind] = new_place(kind, pattern);
        }
        weir_node *node;
        weir_graph_exec *exec = record(&dst, &src, &node);
        put(&src, blank);
        for (memory to = 0; to < NUM_MEMORIES; to++)
            for (memory kind = 0; kind < NUM_MEMORIES; kind++) {
                put(&dsts[to], blank);
                OK(LAUNCH(exec, into(node, &dsts[to]), from(node, &srcs[kind])));
                expect(&dsts[to], pattern);
            }
        expect(&dst, blank);
        put(&src, pattern);
        run(exec);
        expect(&dst, pattern);
        drop_all();
    }
}

static _Atomic uint64_t watched, num_watched_calls;

static CUresult watch_copy(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
    num_watched_calls += size == ROOM && (dst == watched || src == watched);
    return test_real_driver->MemcpyAsync(dst, src, size, stream);
}

static void watch_copies(weir__driver *table) {
    test_count_instantiations(table);
    table->MemcpyAsync = watch_copy;
}

TEST(bound_pinned_memory_goes_to_the_driver_and_takes_no_staging) {
    use_context(NULL, watch_copies);
    weir_buffer *pinned = new_pinned(ROOM), *device = own(test_buffer(ROOM));
    uint8_t *bytes = weir_buffer_get_host(pinned);
    const place unbound = {weir_span_unbound(ROOM)}, middle = {weir_span_buffer(device)};
    weir_node *up, *down;
    weir_graph_exec *upload = record(&middle, &unbound, &up);
    weir_graph_exec *download = record(&unbound, &middle, &down);
    const uint64_t pinned_bytes = test_stats().pinned_bytes;
    watched = weir_buffer_get_address(pinned);
    num_watched_calls = 0;
    test_num_instantiations = 0;
    for (uint64_t i = 0; i < 2; i++) {
        const weir_span span = i ? host(bytes) : weir_span_buffer(pinned);
        test_fill_random(want, ROOM, i + 1);
        /* It is read in stream order, and not at the call. */
        test_hold *hold = test_hold_stream(t.stream);
        OK(LAUNCH(upload, weir_bind_src(up, span)));
        memcpy(bytes, want, ROOM);
        test_open(hold);
        OK(weir_stream_sync(t.stream));
        memset(bytes, 0, ROOM);
        OK(LAUNCH(download, weir_bind_dst(down, span)));
        OK(weir_stream_sync(t.stream));
        assert_int_equal(memcmp(bytes, want, ROOM), 0);
    }
    assert_int_equal(num_watched_calls, 4);
    assert_true(test_stats().pinned_bytes < pinned_bytes + ROOM);
    assert_int_equal(test_num_instantiations, 0);
}

TEST(one_graph_serves_every_size) {
    static const size_t sizes[] = {ROOM, 0, 1, 4099, 64, ROOM - 1};
    for (memory kind = ORDINARY; kind <= DEVICE; kind++) {
        const place in = new_place(kind, pattern), out = new_place(kind, blank);
        const weir_span middle = weir_span_buffer(own(test_buffer(ROOM)));
        OK(weir_capture_begin(t.stream, NULL));
        OK(weir_copy(t.stream, middle, weir_span_unbound(64)));
        weir_node *up = last_node(t.stream);
        OK(weir_copy_pitched(t.stream, weir_span_unbound(64), middle, (weir_extent){64}));
        weir_node *down = last_node(t.stream);
        weir_graph_exec *exec = own(test_end_capture(t.stream));
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            const weir_extent extent = {sizes[i]};
            put(&out, blank);
            OK(LAUNCH(exec, weir_bind_dst(down, weir_span_slice(out.span, 0, sizes[i])),
                      weir_bind_extent(up, extent), weir_bind_extent(down, extent),
                      weir_bind_src(up, weir_span_slice(in.span, 0, sizes[i]))));
            memcpy(want, blank, ROOM);
            memcpy(want, pattern, sizes[i]);
            expect(&out, want);
        }
    }
}

TEST(a_copy_that_was_recorded_short_or_empty_can_outgrow_the_staging) {
    enum { SIZE = 40 << 20 };
    static uint8_t in[SIZE], out[SIZE];
    const weir_span middle = weir_span_buffer(own(test_buffer(SIZE)));
    OK(weir_capture_begin(t.stream, NULL));
    OK(weir_copy(t.stream, middle, weir_span_unbound(0)));
    weir_node *up = last_node(t.stream);
    OK(weir_copy_pitched(t.stream, weir_span_host(out, SIZE), middle, (weir_extent){1}));
    weir_node *down = last_node(t.stream);
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    FOR_EACH_MODE (mode) {
        test_fill_random(in, SIZE, mode + 1);
        test_work_begin(mode);
        OK(LAUNCH(exec, weir_bind_src(up, weir_span_host(in, SIZE)),
                  weir_bind_extent(up, (weir_extent){SIZE}),
                  weir_bind_extent(down, (weir_extent){SIZE})));
        test_work_end(mode);
        assert_int_equal(memcmp(in, out, SIZE), 0);
    }
}

TEST(a_span_that_is_not_bound_keeps_its_pitches) {
    const uint8_t rows[] = {1, 2, 3, 0, 4, 5, 6, 0, 7, 8, 9};
    for (int is_value = 0; is_value < 2; is_value++) {
        uint8_t out[12] = {0};
        const weir_span src = (is_value ? weir_span_value : weir_span_host)(rows, sizeof rows);
        OK(weir_capture_begin(t.stream, NULL));
        OK(weir_copy_pitched(t.stream, weir_span_pitched(weir_span_host(out, 12), 3, 0),
                             weir_span_pitched(src, 4, 0), (weir_extent){3, 3}));
        weir_node *node = last_node(t.stream);
        weir_graph_exec *exec = own(test_end_capture(t.stream));
        INVALID(LAUNCH(exec, weir_bind_extent(node, (weir_extent){2, 4})), "src has", "needs");
        INVALID(LAUNCH(exec, weir_bind_extent(node, (weir_extent){5, 2})), "pitch_bytes");
        OK(LAUNCH(exec, weir_bind_extent(node, (weir_extent){2, 2})));
        OK(weir_stream_sync(t.stream));
        assert_memory_equal(out, ((uint8_t[12]){1, 2, 0, 4, 5}), sizeof out);
    }
}

TEST(a_bound_region_sets_the_place_and_the_size) {
    static const weir_region regions[] = {
        {3, 5, 0, 7, 2, 1}, {0, 0, 0, SIDE, SIDE, 1}, {16, 1, 0, 200, 250, 1}};
    const place array = new_place(ARRAY, blank);
    OK(weir_capture_begin(t.stream, NULL));
    OK(weir_array_copy_from(t.stream, array.array, weir_span_unbound(ROOM),
                            &(weir_region){.width = 10, .height = 10}));
    weir_node *node = last_node(t.stream);
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    for (memory kind = ORDINARY; kind <= DEVICE; kind++) {
        const place src = new_place(kind, pattern);
        for (const weir_region *r = regions; r < regions + 3; r++) {
            const size_t row_bytes = (size_t)r->width * 4;
            put(&array, blank);
            OK(LAUNCH(exec,
                      weir_bind_src(node, weir_span_slice(src.span, 0, row_bytes * r->height)),
                      weir_bind_region(node, r)));
            memcpy(want, blank, ROOM);
            for (size_t y = 0; y < r->height; y++)
                memcpy(want + ((r->y + y) * SIDE + r->x) * 4, pattern + y * row_bytes, row_bytes);
            expect(&array, want);
        }
    }
}

TEST(pixels_are_converted_for_a_bound_array_unless_the_span_names_others) {
    weir_array *arrays[2];
    for (uint32_t i = 0; i < 2; i++) {
        OK(weir_array_create(t.context, WEIR_ARRAY_OPTIONS(.width = i + 1, .num_channels = 4),
                             &arrays[i]));
        own(arrays[i]);
    }
    weir_buffer *pinned = new_pinned(6);
    memcpy(weir_buffer_get_host(pinned), "abcdef", 6);
    const place dst = {.array = arrays[0]},
                src = {weir_span_pixels(weir_span_unbound(3), WEIR_PIXELS_BGR8)};
    weir_node *node;
    weir_graph_exec *exec = record(&dst, &src, &node);
    for (int i = 0; i < 2; i++) {
        const weir_span span =
            weir_span_pixels(weir_span_buffer(pinned), i ? WEIR_PIXELS_RGB8 : WEIR_PIXELS_NATIVE);
        OK(LAUNCH(exec, weir_bind_src(node, span), weir_bind_dst_array(node, arrays[1], NULL)));
        OK(weir_array_copy_to(t.stream, arrays[1], host(got), NULL));
        OK(weir_stream_sync(t.stream));
        assert_memory_equal(got, i ? "abc\377def\377" : "cba\377fed\377", 8);
    }
    INVALID(LAUNCH(exec, weir_bind_src(node, host(pattern)), weir_bind_dst(node, host(got))),
            "packed pixels");
}

/* Appends 1 to `first`, copies that to `second`, and appends 2 there. */
static weir_graph_exec *copy_between_kernels(weir_buffer *first, weir_buffer *second,
                                             weir_node **node) {
    OK(weir_capture_begin(t.stream, NULL));
    OK(append(t.stream, first, 1));
    OK(append(t.stream, first, 1));
    OK(weir_copy(t.stream, weir_span_buffer(second), weir_span_buffer(first)));
    *node = last_node(t.stream);
    OK(append(t.stream, second, 2));
    OK(append(t.stream, second, 2));
    return own(test_end_capture(t.stream));
}

TEST(a_direct_copy_is_cut_out_once_and_keeps_its_order) {
    use_context(NULL, test_count_instantiations);
    weir_buffer *first = new_word(0), *second = new_word(0), *other = new_word(0);
    weir_node *node;
    weir_graph_exec *exec = copy_between_kernels(first, second, &node);
    weir_stream *side = own(test_stream());
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_graph_launch(t.stream, exec));
    OK(weir_graph_launch_with(side, exec,
                              WEIR_BINDINGS(weir_bind_dst(node, weir_span_buffer(other)))));
    test_open(hold);
    OK(weir_context_sync(t.context));
    assert_int_equal(take(other), 1111);
    assert_int_equal(take(second), 112222);
    assert_int_equal(take(first), 1111);

    test_num_instantiations = 0;
    OK(LAUNCH(exec, weir_bind_src(node, weir_span_value(&(uint32_t){7}, 4))));
    OK(LAUNCH(exec, weir_bind_extent(node, (weir_extent){0})));
    assert_int_equal(take(second), 72222);
    run(exec);
    assert_int_equal(take(second), 11111122);
    assert_int_equal(test_num_instantiations, 0);
}

TEST(a_copy_that_was_cut_out_can_be_edited_and_disabled) {
    weir_buffer *first = new_word(0), *second = new_word(0), *five = new_word(5);
    weir_node *node;
    weir_graph_exec *exec = copy_between_kernels(first, second, &node);
    const weir_binding binding = weir_bind_src(node, weir_span_buffer(new_word(9)));
    OK(LAUNCH(exec, binding));
    assert_int_equal(take(second), 922);
    OK(weir_copy(exec_editor(exec, node), weir_span_buffer(second), weir_span_buffer(five)));
    run(exec);
    assert_int_equal(take(second), 522);
    OK(weir_graph_exec_set_enabled(exec, node, false));
    OK(LAUNCH(exec, binding));
    assert_int_equal(take(second), 22);
    OK(weir_graph_exec_set_enabled(exec, node, true));
    OK(LAUNCH(exec, binding));
    assert_int_equal(take(second), 922);
}

TEST(an_empty_copy_that_is_disabled_stays_so_with_a_size) {
    weir_buffer *word = new_word(0);
    OK(weir_capture_begin(t.stream, NULL));
    OK(append(t.stream, word, 1));
    OK(weir_copy_pitched(t.stream, weir_span_buffer(word), weir_span_buffer(new_word(9)),
                         (weir_extent){0}));
    weir_node *node = last_node(t.stream);
    OK(append(t.stream, word, 2));
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    for (int is_enabled = 0; is_enabled < 2; is_enabled++) {
        OK(weir_graph_exec_set_enabled(exec, node, is_enabled));
        OK(LAUNCH(exec, weir_bind_extent(node, (weir_extent){4})));
        assert_int_equal(take(word), is_enabled ? 92 : 12);
    }
}

TEST(a_copy_can_be_bound_to_a_graph_buffer_whose_memory_was_shared) {
    uint32_t out = 0;
    weir_graph *graph = new_graph(NULL);
    weir_stream *builder = new_builder(graph, NULL);
    weir_buffer *scratch[2];
    for (uint32_t i = 0; i < 2; i++) {
        OK(weir_buffer_alloc(builder, WEIR_BUFFER_OPTIONS(.size = 4), &scratch[i]));
        OK(set_word(builder, scratch[i], 3 + i));
        if (i)
            OK(weir_copy(builder, weir_span_host(&out, 4), weir_span_buffer(scratch[i])));
        weir_release(scratch[i]);
    }
    weir_node *node = last_node(builder);
    weir_graph_exec *exec = new_exec(graph);
    OK(LAUNCH(exec, weir_bind_src(node, weir_span_buffer(scratch[0]))));
    OK(weir_stream_sync(t.stream));
    assert_int_equal(out, 3);
}

TEST(bound_memory_lives_for_its_launch_and_every_owner_is_told) {
    atomic_int *ends = new_tally(), *replaced = new_tally();
    const place dst = new_place(DEVICE, blank), unbound = {weir_span_unbound(ROOM)};
    const place pinned = new_place(PINNED_BUFFER, pattern), array = new_place(ARRAY, blank);
    weir_node *node;
    weir_graph_exec *exec = record(&dst, &unbound, &node);
    test_hold *hold = test_hold_stream(t.stream);
    OK(LAUNCH(exec, weir_bind_src(node, weir_span_owned(host(blank), bump, replaced)),
              weir_bind_src(node, weir_span_owned(pinned.span, bump, ends)), into(node, &array)));
    OK(LAUNCH(exec, from(node, &array)));
    drop(pinned.span.buffer);
    drop(array.array);
    settle();
    assert_int_equal(*ends, 0);
    test_open(hold);
    EVENTUALLY(*ends == 1);
    expect(&dst, pattern);
    assert_int_equal(*replaced, 1);
}

TEST(many_bindings_in_any_order_reach_their_nodes) {
    enum { COUNT = 20 };
    const place src = new_place(DEVICE, pattern);
    weir_node *nodes[COUNT];
    weir_binding bindings[2 * COUNT];
    OK(weir_capture_begin(t.stream, NULL));
    for (size_t i = 0; i < COUNT; i++) {
        OK(weir_copy(t.stream, weir_span_unbound(ROOM), src.span));
        nodes[i] = last_node(t.stream);
    }
    weir_graph_exec *exec = own(test_end_capture(t.stream));
    memset(got, 0, ROOM);
    memset(want, 0, ROOM);
    for (size_t i = 0; i < COUNT; i++) {
        bindings[i] = weir_bind_extent(nodes[i], (weir_extent){i});
        bindings[2 * COUNT - 1 - i] = weir_bind_dst(nodes[i], weir_span_host(got + i * COUNT, i));
        memcpy(want + i * COUNT, pattern, i);
    }
    OK(weir_graph_launch_with(t.stream, exec, bindings, sizeof bindings / sizeof *bindings));
    OK(weir_stream_sync(t.stream));
    assert_int_equal(memcmp(got, want, ROOM), 0);
}

TEST(what_does_not_fit_is_refused_by_name_after_all_bindings) {
    const place a = new_place(DEVICE, blank), b = new_place(DEVICE, pattern);
    const place array = new_place(ARRAY, blank);
    const weir_span half = weir_span_slice(b.span, 0, ROOM / 2);
    weir_node *node;
    weir_graph_exec *exec = record(&a, &b, &node);
    INVALID(LAUNCH(exec, weir_bind_extent(node, (weir_extent){ROOM + 1})), "weir_bind_extent",
            "src has 262144 bytes");
    INVALID(LAUNCH(exec, weir_bind_extent(node, (weir_extent){UINT64_MAX, 2})), "overflows");
    INVALID(LAUNCH(exec, weir_bind_src(node, half), into(node, &a)), "bindings[0]",
            "src has 131072 bytes");
    INVALID(LAUNCH(exec, weir_bind_extent(node, (weir_extent){8, 2}),
                   weir_bind_dst(node, weir_span_pitched(a.span, 4, 0))),
            "bindings[1]", "dst has pitch_bytes 4");
    INVALID(LAUNCH(exec, into(node, &b)), "overlap");
    INVALID(LAUNCH(exec, into(node, &array), from(node, &array)), "overlap");
    INVALID(LAUNCH(exec, weir_bind_region(node, NULL)), "has no array");
    INVALID(LAUNCH(exec, into(node, &array), from(node, &array), weir_bind_region(node, NULL)),
            "two arrays");
    INVALID(LAUNCH(exec, weir_bind_extent(node, (weir_extent){4}), into(node, &array)),
            "bindings[0]", "its region");
    INVALID(LAUNCH(exec, weir_bind_region(node, &(weir_region){.x = 1, .width = SIDE}),
                   into(node, &array)),
            "region.width");
    INVALID(LAUNCH(exec, weir_bind_dst_array(node, new_array(SIDE, SIDE + 1), NULL)),
            "weir_bind_dst_array", "src has");
    INVALID(LAUNCH(exec, weir_bind_src_array(node, NULL, NULL)), "array is NULL");
    expect(&a, blank);
    /* Each of these would be refused alone. */
    OK(LAUNCH(exec, weir_bind_src(node, half),
              weir_bind_dst(node, weir_span_slice(b.span, ROOM / 2, ROOM / 2)),
              weir_bind_extent(node, (weir_extent){ROOM / 2})));
    memcpy(want, pattern, ROOM / 2);
    memcpy(want + ROOM / 2, pattern, ROOM / 2);
    expect(&b, want);
}

TEST_MAIN(CASE(any_copy_takes_any_memory_on_either_side),
          CASE(bound_pinned_memory_goes_to_the_driver_and_takes_no_staging),
          CASE(one_graph_serves_every_size),
          CASE(a_copy_that_was_recorded_short_or_empty_can_outgrow_the_staging),
          CASE(a_span_that_is_not_bound_keeps_its_pitches),
          CASE(a_bound_region_sets_the_place_and_the_size),
          CASE(pixels_are_converted_for_a_bound_array_unless_the_span_names_others),
          CASE(a_direct_copy_is_cut_out_once_and_keeps_its_order),
          CASE(a_copy_that_was_cut_out_can_be_edited_and_disabled),
          CASE(an_empty_copy_that_is_disabled_stays_so_with_a_size),
          CASE(a_copy_can_be_bound_to_a_graph_buffer_whose_memory_was_shared),
          CASE(bound_memory_lives_for_its_launch_and_every_owner_is_told),
          CASE(many_bindings_in_any_order_reach_their_nodes),
          CASE(what_does_not_fit_is_refused_by_name_after_all_bindings))
