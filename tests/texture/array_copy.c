/* Copies between arrays and spans, against a plain model of the bytes. */
#include "texels.h"

typedef enum memory_kind { HOST, PINNED, DEVICE, NUM_KINDS } memory_kind;

/* A span, and what it takes to see its bytes afterwards. */
typedef struct memory {
    weir_span span;
    weir_buffer *buffer;
    uint8_t *host;
    size_t size;
} memory;

static memory new_memory(memory_kind kind, const uint8_t *bytes, size_t size) {
    memory m = {.size = size};
    if (kind == DEVICE) {
        m.buffer = test_buffer_of(bytes, size);
    } else if (kind == PINNED) {
        OK(weir_buffer_create(t.context, WEIR_BUFFER_OPTIONS(.size = size, .is_pinned = true),
                              &m.buffer));
        memcpy(weir_buffer_get_host(m.buffer), bytes, size);
    } else {
        m.host = random_bytes(size, 0);
        memcpy(m.host, bytes, size);
    }
    m.span = m.buffer ? weir_span_buffer(m.buffer) : weir_span_host(m.host, size);
    return m;
}

static void check_and_free(memory m, const uint8_t *expected) {
    if (m.buffer) {
        m.host = random_bytes(m.size, 0);
        test_read(m.buffer, m.host, m.size);
    }
    assert_memory_equal(m.host, expected, m.size);
    weir_release(m.buffer);
    free(m.host);
}

static void round_trip(const weir_array_options *options, memory_kind kind, test_mode mode) {
    static uint64_t seed;
    const size_t size = level_bytes(options, 0);
    uint8_t *bytes = random_bytes(size, ++seed), *junk = random_bytes(size, ++seed);
    memory src = new_memory(kind, bytes, size), dst = new_memory(kind, junk, size);
    WEIR_AUTO weir_array *array = new_array(options);

    test_work_begin(mode);
    OK(weir_array_copy_from(t.stream, array, src.span, NULL));
    OK(weir_array_copy_to(t.stream, array, dst.span, NULL));
    test_work_end(mode);
    check_and_free(src, bytes);
    check_and_free(dst, bytes);
    free(bytes);
    free(junk);
}

static const uint32_t shapes[3][3] = {{37}, {19, 7}, {9, 5, 3}};

TEST(every_format_and_rank_round_trips_through_every_kind_of_memory) {
    for (weir_format format = WEIR_FORMAT_U8; format <= WEIR_FORMAT_F32; format++)
        for (uint32_t channels = 1; channels <= 4; channels *= 2)
            for (int rank = 0; rank < 3; rank++)
                for (memory_kind kind = HOST; kind < NUM_KINDS; kind++)
                    round_trip(WEIR_ARRAY_OPTIONS(.width = shapes[rank][0],
                                                  .height = shapes[rank][1],
                                                  .depth = shapes[rank][2], .format = format,
                                                  .num_channels = channels),
                               kind, TEST_EAGER);
}

TEST(arrays_larger_than_a_staging_chunk_round_trip_in_every_mode) {
    FOR_EACH_MODE (mode) {
        round_trip(WEIR_ARRAY_OPTIONS(.width = 2049, .height = 1301, .num_channels = 4), HOST,
                   mode);
        round_trip(WEIR_ARRAY_OPTIONS(.width = 101, .height = 97, .depth = 67,
                                      .format = WEIR_FORMAT_F32, .num_channels = 4),
                   HOST, mode);
        round_trip(WEIR_ARRAY_OPTIONS(.width = 131071, .height = 3, .format = WEIR_FORMAT_U32,
                                      .num_channels = 4),
                   HOST, mode);
    }
}

/* A region of an array, and where a span keeps it. */
typedef struct placement {
    weir_region region;
    size_t offset, pitch, slice_pitch, size;
} placement;

static placement random_placement(const weir_array_options *options, uint64_t *seed) {
    uint32_t first[3], size[3];
    for (int axis = 0; axis < 3; axis++) {
        const uint32_t extent = level_extent(options, 0, axis);
        first[axis] = test_random(seed) % extent;
        size[axis] = 1 + test_random(seed) % (extent - first[axis]);
    }
    placement p = {.region = {first[0], first[1], first[2], size[0], size[1], size[2]}};
    const size_t row = size[0] * channel_bytes(options->format) * options->num_channels;
    p.offset = test_random(seed) % 9;
    p.pitch = row + test_random(seed) % 9;
    p.slice_pitch = p.pitch * (size[1] + test_random(seed) % 3);
    /* It ends with the last texel: nothing may touch the padding that a last row would have. */
    p.size = p.offset + (size[2] - 1) * p.slice_pitch + (size[1] - 1) * p.pitch + row;
    return p;
}

static weir_span place(memory m, const placement *p) {
    return weir_span_pitched(weir_span_slice(m.span, p->offset, p->size - p->offset), p->pitch,
                             p->slice_pitch);
}

static void model_copy(const weir_array_options *options, uint8_t *texels, uint8_t *span,
                       const placement *p, bool is_upload) {
    const size_t element = channel_bytes(options->format) * options->num_channels;
    const weir_region r = p->region;
    for (size_t z = 0; z < r.depth; z++) {
        for (size_t y = 0; y < r.height; y++) {
            const size_t row = (r.z + z) * level_extent(options, 0, 1) + r.y + y;
            uint8_t *in_array = texels + (row * options->width + r.x) * element;
            uint8_t *in_span = span + p->offset + z * p->slice_pitch + y * p->pitch;
            memcpy(is_upload ? in_array : in_span, is_upload ? in_span : in_array,
                   r.width * element);
        }
    }
}

static void copy_regions(const weir_array_options *options, memory_kind kind, test_mode mode,
                         uint64_t *seed) {
    const size_t size = level_bytes(options, 0);
    const placement up = random_placement(options, seed), down = random_placement(options, seed);
    uint8_t *texels = random_bytes(size, test_random(seed));
    uint8_t *in = random_bytes(up.size, test_random(seed));
    uint8_t *out = random_bytes(down.size, test_random(seed));
    memory src = new_memory(kind, in, up.size), dst = new_memory(kind, out, down.size);
    WEIR_AUTO weir_array *array = new_array(options);
    upload(array, texels, size);

    test_work_begin(mode);
    OK(weir_array_copy_from(t.stream, array, place(src, &up), &up.region));
    OK(weir_array_copy_to(t.stream, array, place(dst, &down), &down.region));
    test_work_end(mode);

    model_copy(options, texels, in, &up, true);
    model_copy(options, texels, out, &down, false);
    assert_array_holds(array, texels, size);
    check_and_free(src, in);
    check_and_free(dst, out);
    free(texels);
    free(in);
    free(out);
}

TEST(regions_and_pitches_leave_all_other_bytes_alone_in_every_mode) {
    uint64_t seed = 1;
    FOR_EACH_MODE (mode) {
        for (uint32_t i = 0; i < 72; i++) {
            const uint32_t *shape = shapes[i % 3];
            copy_regions(WEIR_ARRAY_OPTIONS(.width = shape[0], .height = shape[1],
                                            .depth = shape[2], .format = (weir_format)(i / 9),
                                            .num_channels = 1U << test_random(&seed) % 3),
                         (memory_kind)(i / 3 % 3), mode, &seed);
        }
    }
}

TEST(a_zero_extent_reaches_to_the_end_of_its_axis) {
    WEIR_AUTO weir_array *array =
        new_array(WEIR_ARRAY_OPTIONS(.width = 3, .height = 3, .num_channels = 1));
    upload(array, "abcdefghi", 9);
    char corner[7] = "......";
    OK(weir_array_copy_to(t.stream, array, weir_span_host(corner, 6), &(weir_region){1, 1}));
    OK(weir_stream_sync(t.stream));
    assert_string_equal(corner, "efhi..");
}

TEST(a_span_must_be_at_least_as_large_as_the_region) {
    WEIR_AUTO weir_array *array =
        new_array(WEIR_ARRAY_OPTIONS(.width = 32, .height = 16, .format = WEIR_FORMAT_F32,
                                     .num_channels = 1));
    WEIR_AUTO weir_buffer *small = test_buffer(2047);
    uint8_t bytes[3000];
    test_fill_random(bytes, sizeof bytes, 3);
    INVALID(weir_array_copy_from(t.stream, array, weir_span_host(bytes, 2047), NULL),
            "weir_array_copy_from", "src", "2047", "2048");
    INVALID(weir_array_copy_to(t.stream, array, weir_span_host(bytes, 2047), NULL),
            "weir_array_copy_to", "dst", "2047", "2048");
    INVALID(weir_array_copy_from(t.stream, array, weir_span_buffer(small), NULL), "src");
    INVALID(weir_array_copy_to(t.stream, array, weir_span_buffer(small), NULL), "dst");
    INVALID(weir_array_copy_from(t.stream, array,
                                 weir_span_pitched(weir_span_host(bytes, 3000), 127, 0), NULL),
            "pitch_bytes");
    upload(array, bytes, sizeof bytes);
    assert_array_holds(array, bytes, 2048);
}

TEST(a_region_outside_the_array_is_refused_by_name) {
    WEIR_AUTO weir_array *array =
        new_array(WEIR_ARRAY_OPTIONS(.width = 8, .height = 4, .num_channels = 1, .label = "tile"));
    static const struct {
        weir_region region;
        const char *words;
    } cases[] = {
        {{.x = 8}, "region.x is 8"},
        {{.y = 4}, "region.y is 4"},
        {{.z = 1}, "region.z is 1"},
        {{.x = 1, .width = 8}, "region.width is 8"},
        {{.y = 2, .height = UINT32_MAX}, "region.height is 4294967295"},
        {{.depth = 2}, "region.depth is 2"},
    };
    uint8_t bytes[64] = {0};
    const weir_span span = weir_span_host(bytes, sizeof bytes);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        INVALID(weir_array_copy_from(t.stream, array, span, &cases[i].region), cases[i].words,
                "\"tile\"");
        INVALID(weir_array_copy_to(t.stream, array, span, &cases[i].region), cases[i].words);
    }
    INVALID(weir_array_copy_to(t.stream, NULL, span, NULL), "array", "NULL");
}

TEST(queued_copies_keep_the_array_and_read_in_stream_order) {
    const weir_array_options *options = WEIR_ARRAY_OPTIONS(.width = 8, .num_channels = 1);
    static char in[8], out[8];
    weir_array *array = new_array(options);
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_array_copy_from(t.stream, array, weir_span_host(in, 8), NULL));
    OK(weir_array_copy_to(t.stream, array, weir_span_host(out, 8), NULL));
    weir_release(array);
    strcpy(in, "written");
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    assert_string_equal(out, "written");
}

TEST(an_executable_keeps_the_array_and_copies_afresh_on_each_launch) {
    static uint8_t in[64], out[64];
    OK(weir_capture_begin(t.stream, NULL));
    weir_array *array = new_array(WEIR_ARRAY_OPTIONS(.width = 8, .height = 8, .num_channels = 1));
    OK(weir_array_copy_from(t.stream, array, weir_span_host(in, 64), NULL));
    OK(weir_array_copy_to(t.stream, array, weir_span_host(out, 64), NULL));
    weir_release(array);
    WEIR_AUTO weir_graph_exec *exec = test_end_capture(t.stream);
    OK(weir_context_trim(t.context));
    for (uint64_t seed = 1; seed <= 3; seed++) {
        test_fill_random(in, 64, seed);
        OK(weir_graph_launch(t.stream, exec));
        OK(weir_stream_sync(t.stream));
        assert_memory_equal(out, in, 64);
    }
}

TEST_MAIN(CASE(every_format_and_rank_round_trips_through_every_kind_of_memory),
          CASE(arrays_larger_than_a_staging_chunk_round_trip_in_every_mode),
          CASE(regions_and_pitches_leave_all_other_bytes_alone_in_every_mode),
          CASE(a_zero_extent_reaches_to_the_end_of_its_axis),
          CASE(a_span_must_be_at_least_as_large_as_the_region),
          CASE(a_region_outside_the_array_is_refused_by_name),
          CASE(queued_copies_keep_the_array_and_read_in_stream_order),
          CASE(an_executable_keeps_the_array_and_copies_afresh_on_each_launch))
