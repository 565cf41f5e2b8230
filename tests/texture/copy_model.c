/* Random shapes, formats, regions and pitches, against a plain array of bytes. */
#include "texels.h"

enum { NUM_SHAPES = 7, NUM_ROUNDS = 3 * NUM_SHAPES * 4 };

static uint64_t seed;

static uint32_t below(uint32_t limit) {
    return test_random(&seed) % limit;
}

/* An array, and the bytes that it should hold. Its extents count elements. */
typedef struct model {
    weir_array *array;
    weir_texel_info info;
    uint32_t side, extent[3];
    uint8_t *bytes;
} model;

typedef struct box {
    uint32_t first[3], size[3];
} box;

static weir_format_info info_of(weir_format format) {
    weir_format_info info = {.struct_size = sizeof info};
    OK(weir_format_get_info(format, &info));
    return info;
}

/* Half are large and even enough for the kernels' wide accesses. */
static weir_array_options random_options(uint32_t shape, weir_format format) {
    const weir_format_info info = info_of(format);
    const bool is_large = below(2);
    weir_array_options options = {.struct_size = sizeof options, .format = format};
    options.num_channels = info.num_channels ? 0 : 1U << below(3);
    options.width = is_large ? 128 + 16 * below(4) + below(4) / 3 : 1 + below(40);
    options.height = is_large ? 130 + below(9) : 1 + below(20);
    options.depth = shape == 2 ? 1 + below(4) : 0;
    options.num_layers = shape == 3 || shape == 4 || shape == 6 ? 1 + below(shape == 6 ? 2 : 5) : 0;
    options.is_cubemap = shape >= 5;
    options.is_gather = shape == 1 && below(2);
    if (options.is_cubemap)
        options.height = options.width;
    if ((shape == 0 || shape == 3) && info.block_side == 1) {
        options.width *= is_large ? 64 : 1;
        options.height = 0;
    }
    return options;
}

static model open_model(const weir_array_options *options, bool is_level) {
    model m = {.info.struct_size = sizeof m.info, .side = info_of(options->format).block_side};
    if (is_level) {
        WEIR_AUTO weir_mipmap *mipmap = new_mipmap(options);
        m.array = new_level(mipmap, below(weir_mipmap_count_levels(mipmap)));
    } else {
        m.array = new_array(options);
    }
    OK(weir_array_get_info(m.array, &m.info));
    m.extent[0] = (m.info.width + m.side - 1) / m.side;
    m.extent[1] = (m.info.height + m.side - 1) / m.side;
    m.extent[2] = m.info.depth;
    assert_int_equal(m.info.size_bytes,
                     m.extent[0] * m.extent[1] * m.extent[2] * m.info.element_bytes);
    m.bytes = random_bytes(m.info.size_bytes, test_random(&seed));
    upload(m.array, m.bytes, m.info.size_bytes);
    return m;
}

static void check_and_close(model *m) {
    assert_array_holds(m->array, m->bytes, m->info.size_bytes);
    weir_release(m->array);
    free(m->bytes);
}

static box random_box(const model *m) {
    const bool is_most = below(2);
    box b;
    for (int axis = 0; axis < 3; axis++) {
        const uint32_t extent = m->extent[axis];
        b.first[axis] = is_most ? (extent > 32 ? 16 * below(2) : 0) : below(extent);
        b.size[axis] = extent - b.first[axis] - (is_most ? 0 : below(extent - b.first[axis]));
    }
    return b;
}

static weir_region region_of(const model *m, box b) {
    weir_region region = {b.first[0] * m->side, b.first[1] * m->side, b.first[2],
                          b.size[0] * m->side,  b.size[1] * m->side,  b.size[2]};
    if (region.x + region.width > m->info.width)
        region.width = m->info.width - region.x;
    if (region.y + region.height > m->info.height)
        region.height = 0;
    return region;
}

#define EACH_ELEMENT(b)                                                                            \
    for (size_t z = 0; z < (b).size[2]; z++)                                                       \
        for (size_t y = 0; y < (b).size[1]; y++)                                                   \
            for (size_t x = 0; x < (b).size[0]; x++)

static uint8_t *element(const model *m, const box *b, size_t x, size_t y, size_t z) {
    const size_t row = (b->first[2] + z) * m->extent[1] + b->first[1] + y;
    return m->bytes + (row * m->extent[0] + b->first[0] + x) * m->info.element_bytes;
}

static void convert(uint8_t *texel, uint8_t *pixel, size_t size, weir_pixels pixels, bool is_in) {
    for (size_t i = 0; i < size; i++) {
        uint8_t *other = &pixel[pixels == WEIR_PIXELS_BGR8 ? 2 - i : i];
        *(is_in ? &texel[i] : other) = is_in ? *other : texel[i];
    }
    if (pixels && is_in)
        texel[3] = 255;
}

/* Copies a random box one way, through ordinary, pinned or device memory with random gaps. */
static void copy_span(model *m, weir_pixels pixels, bool is_in, test_mode mode) {
    const box b = random_box(m);
    const weir_region region = region_of(m, b);
    const size_t unit = pixels ? 3 : m->info.element_bytes, grain = (size_t)1 << 2 * below(3);
    const size_t offset = grain * below(5), pitch = b.size[0] * unit + grain * below(4);
    const size_t slice_pitch = pitch * (b.size[1] + below(2)) + grain * below(2);
    const size_t size = offset + slice_pitch * b.size[2] + 16;
    uint8_t *bytes = random_bytes(size, test_random(&seed)), *expected = malloc(size);
    memcpy(expected, bytes, size);
    EACH_ELEMENT(b)
    convert(element(m, &b, x, y, z), expected + offset + z * slice_pitch + y * pitch + x * unit,
            unit, pixels, is_in);

    const uint32_t memory = below(4);
    WEIR_AUTO weir_buffer *buffer = NULL;
    if (memory) {
        OK(weir_buffer_create(
            t.context, WEIR_BUFFER_OPTIONS(.size = size, .is_pinned = memory == 1), &buffer));
        OK(weir_copy(t.stream, weir_span_buffer(buffer), weir_span_host(bytes, size)));
        OK(weir_stream_sync(t.stream));
    }
    weir_span span = buffer ? weir_span_buffer(buffer) : weir_span_host(bytes, size);
    span = weir_span_pitched(weir_span_slice(span, offset, size - offset), pitch, slice_pitch);
    test_work_begin(mode);
    OK((is_in ? weir_array_copy_from
              : weir_array_copy_to)(t.stream, m->array, weir_span_pixels(span, pixels), &region));
    test_work_end(mode);
    if (buffer)
        test_read(buffer, bytes, size);
    if (memcmp(bytes, expected, size) != 0)
        fail_msg("%u x %u x %u of %u x %s, level %u: %u x %u x %u at %u, %u, %u differs in memory "
                 "%u at offset %zu, pitches %zu and %zu",
                 m->info.width, m->info.height, m->info.depth, m->info.num_channels,
                 weir_format_name(m->info.format), m->info.first_level, b.size[0], b.size[1],
                 b.size[2], b.first[0], b.first[1], b.first[2], memory, offset, pitch, slice_pitch);
    free(bytes);
    free(expected);
}

/* Runs `round` on every shape, in every mode, with formats from `first` to `last`. */
static void run_rounds(weir_format first, weir_format last, bool is_level,
                       void (*round)(weir_array_options *options, bool is_level, test_mode mode)) {
    for (uint32_t i = 0; i < NUM_ROUNDS; i++) {
        seed = 1 + i + 1000 * (uint64_t)first;
        weir_array_options options =
            random_options(i % NUM_SHAPES, (weir_format)(first + below(last - first + 1)));
        round(&options, is_level, (test_mode)(i % TEST_NUM_MODES));
    }
}

static void round_of_spans(weir_array_options *options, bool is_level, test_mode mode) {
    model m = open_model(options, is_level);
    for (int i = 0; i < 4; i++)
        copy_span(&m, WEIR_PIXELS_NATIVE, i % 2, mode);
    check_and_close(&m);
}

static void round_of_pixels(weir_array_options *options, bool is_level, test_mode mode) {
    options->num_channels = 4;
    model m = open_model(options, is_level);
    for (int i = 0; i < 4; i++)
        copy_span(&m, i < 2 ? WEIR_PIXELS_RGB8 : WEIR_PIXELS_BGR8, i % 2, mode);
    check_and_close(&m);
}

static void round_of_clears(weir_array_options *options, bool is_level, test_mode mode) {
    model m = open_model(options, is_level);
    const box b = random_box(&m);
    const weir_region region = region_of(&m, b);
    uint8_t texel[16];
    test_fill_random(texel, sizeof texel, seed);
    EACH_ELEMENT(b) memcpy(element(&m, &b, x, y, z), texel, m.info.element_bytes);
    test_work_begin(mode);
    OK(weir_array_clear(t.stream, m.array, texel, m.info.element_bytes, &region));
    memset(texel, 0, sizeof texel);
    test_work_end(mode);
    check_and_close(&m);
}

/* The destination has another shape, and half the time a plain format of the same size. */
static void round_of_arrays(weir_array_options *options, bool is_level, test_mode mode) {
    model src = open_model(options, is_level);
    const uint32_t bytes = src.info.element_bytes;
    const bool is_recast = bytes >= 4 && below(2);
    weir_array_options other =
        random_options(below(NUM_SHAPES), is_recast ? WEIR_FORMAT_U32 : options->format);
    other.num_channels = is_recast ? bytes / 4 : options->num_channels;
    model dst = open_model(&other, false);
    box from = random_box(&src), to = random_box(&dst);
    for (int axis = 0; axis < 3; axis++)
        from.size[axis] = to.size[axis] =
            from.size[axis] < to.size[axis] ? from.size[axis] : to.size[axis];
    EACH_ELEMENT(to) memcpy(element(&dst, &to, x, y, z), element(&src, &from, x, y, z), bytes);

    const weir_region src_region = region_of(&src, from), whole = region_of(&dst, to);
    const weir_region corner = {whole.x, whole.y, whole.z};
    test_work_begin(mode);
    OK(weir_array_copy(t.stream, dst.array, below(2) ? &whole : &corner, src.array, &src_region));
    test_work_end(mode);
    check_and_close(&src);
    check_and_close(&dst);
}

#define PLAIN WEIR_FORMAT_U8, WEIR_FORMAT_UNORM_10_10_10_2
#define BLOCKS WEIR_FORMAT_BC1, WEIR_FORMAT_BC7_SRGB

TEST(spans_change_only_their_region) {
    run_rounds(PLAIN, false, round_of_spans);
    run_rounds(PLAIN, true, round_of_spans);
}

TEST(blocks_are_copied_in_rows_of_blocks) {
    run_rounds(BLOCKS, false, round_of_spans);
}

TEST(levels_of_blocks_round_their_size_up) {
    run_rounds(BLOCKS, true, round_of_spans);
}

TEST(packed_pixels_gain_and_lose_an_opaque_alpha) {
    run_rounds(WEIR_FORMAT_U8, WEIR_FORMAT_U8, false, round_of_pixels);
    run_rounds(WEIR_FORMAT_UNORM8, WEIR_FORMAT_UNORM8, true, round_of_pixels);
}

TEST(a_clear_changes_only_its_region) {
    run_rounds(PLAIN, false, round_of_clears);
    run_rounds(PLAIN, true, round_of_clears);
}

TEST(arrays_of_any_two_shapes_copy_bit_for_bit) {
    run_rounds(PLAIN, false, round_of_arrays);
    run_rounds(PLAIN, true, round_of_arrays);
}

TEST(blocks_copy_to_blocks_and_to_texels_of_their_size) {
    run_rounds(BLOCKS, false, round_of_arrays);
}

TEST_MAIN(CASE(spans_change_only_their_region), CASE(blocks_are_copied_in_rows_of_blocks),
          CASE(levels_of_blocks_round_their_size_up),
          CASE(packed_pixels_gain_and_lose_an_opaque_alpha), CASE(a_clear_changes_only_its_region),
          CASE(arrays_of_any_two_shapes_copy_bit_for_bit),
          CASE(blocks_copy_to_blocks_and_to_texels_of_their_size))
