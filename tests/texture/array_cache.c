/* What becomes of released arrays. */
#include <weir/cuda.h>

#include "texels.h"

enum { SIDE = 512, BYTES = SIDE * SIDE * 4 };

static const weir_array_options image = {
    .struct_size = sizeof image, .width = SIDE, .height = SIDE, .num_channels = 4};

static CUarray native_of(weir_array *array) {
    CUarray native;
    OK(weir_array_get_native(array, &native));
    return native;
}

TEST(a_released_array_is_reused) {
    const weir_context_stats before = test_stats();
    weir_array *first = new_array(&image);
    CUarray native = native_of(first);
    weir_release(first);
    assert_int_equal(test_stats().cached_bytes - before.cached_bytes, BYTES);

    WEIR_AUTO weir_array *second = new_array(&image);
    assert_ptr_equal(native_of(second), native);
    assert_int_equal(test_stats().cached_bytes, before.cached_bytes);
    assert_int_equal(test_stats().device_bytes - before.device_bytes, BYTES);
}

TEST(only_an_array_of_the_same_kind_is_reused) {
    weir_release(new_array(&image));
    const uint64_t cached = test_stats().cached_bytes;
    weir_array_options others[] = {image, image, image, image, image};
    others[0].width--;
    others[1].height--;
    others[2].depth = 1;
    others[3].format = WEIR_FORMAT_I8;
    others[4].num_channels = 2;
    weir_array *arrays[5];
    for (int i = 0; i < 5; i++)
        arrays[i] = new_array(&others[i]);
    weir_array_options one_level = image;
    one_level.num_levels = 1;
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(&one_level);
    assert_int_equal(test_stats().cached_bytes, cached);
    for (int i = 0; i < 5; i++)
        weir_release(arrays[i]);
}

TEST(a_reused_array_takes_the_surface_flag_of_its_new_options) {
    weir_array_options flagged = image;
    flagged.is_surface_load_store = true;
    weir_release(new_array(&image));
    weir_array *array = new_array(&flagged);
    weir_release(new_surface(array));
    weir_release(array);

    WEIR_AUTO weir_array *plain = new_array(&image);
    weir_surface *surface;
    INVALID(weir_surface_create(t.context, WEIR_SURFACE_OPTIONS(.array = plain), &surface),
            "is_surface_load_store");
}

TEST(an_array_that_work_still_uses_is_not_reused) {
    WEIR_AUTO weir_buffer *buffer = test_buffer(BYTES);
    weir_array *busy = new_array(&image);
    CUarray native = native_of(busy);
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_array_copy_from(t.stream, busy, weir_span_buffer(buffer), NULL));
    weir_release(busy);

    WEIR_AUTO weir_array *other = new_array(&image);
    assert_ptr_not_equal(native_of(other), native);
    test_open(hold);
    OK(weir_stream_sync(t.stream));
}

TEST(the_cache_shrinks_to_its_limit_once_the_device_is_idle) {
    const uint64_t limit = UINT64_C(3) * BYTES;
    test_use_context(WEIR_CONTEXT_OPTIONS(.cache_limit_bytes = limit));
    const uint64_t before = test_stats().device_bytes;
    test_hold *hold = test_hold_stream(t.stream);
    weir_array_options options = image;
    for (int i = 0; i < 10; i++, options.width--)
        weir_release(new_array(&options));
    assert_true(test_stats().device_bytes - before > 3 * limit);

    test_open(hold);
    OK(weir_stream_sync(t.stream));
    EVENTUALLY(test_stats().device_bytes - before <= limit);
    assert_true(test_stats().device_bytes - before > limit - BYTES);
}

TEST(a_trim_destroys_cached_arrays_and_mipmaps) {
    const uint64_t before = test_stats().device_bytes;
    weir_release(new_array(&image));
    weir_mipmap *mipmap = new_mipmap(&image);
    OK(weir_mipmap_generate(t.stream, mipmap, NULL));
    weir_release(mipmap);
    OK(weir_stream_sync(t.stream));
    assert_int_equal(test_stats().device_bytes - before, BYTES + (BYTES * 4 - 4) / 3);
    OK(weir_context_trim(t.context));
    assert_int_equal(test_stats().device_bytes, before);
}

TEST(the_cache_gives_way_before_a_create_runs_out_of_memory) {
    const uint64_t before = test_stats().device_bytes;
    weir_release(new_array(&image));
    weir_array *array;
    FAILS(WEIR_ERR_OUT_OF_MEMORY,
          weir_array_create(t.context,
                            WEIR_ARRAY_OPTIONS(.width = 4096, .height = 4096, .depth = 4096,
                                               .format = WEIR_FORMAT_F32, .num_channels = 4),
                            &array),
          "weir_array_create", "1099511627776 bytes");
    assert_null(array);
    assert_int_equal(test_stats().device_bytes, before);
    weir_release(new_array(&image));
}

TEST(a_lost_context_refuses_even_a_cached_array) {
    /* A fault on a GPU would end the process's other tests too. */
    if (t.is_gpu)
        skip();
    weir_release(new_array(&image));
    OK(weir_launch(t.stream, test_kernel("fault"), NULL, NULL, 0));
    assert_int_equal(weir_stream_sync(t.stream), WEIR_ERR_CONTEXT_LOST);
    weir_array *array;
    FAILS(WEIR_ERR_CONTEXT_LOST, weir_array_create(t.context, &image, &array), "weir_array_create");
}

TEST_MAIN(CASE(a_released_array_is_reused), CASE(only_an_array_of_the_same_kind_is_reused),
          CASE(a_reused_array_takes_the_surface_flag_of_its_new_options),
          CASE(an_array_that_work_still_uses_is_not_reused),
          CASE(the_cache_shrinks_to_its_limit_once_the_device_is_idle),
          CASE(a_trim_destroys_cached_arrays_and_mipmaps),
          CASE(the_cache_gives_way_before_a_create_runs_out_of_memory),
          CASE(a_lost_context_refuses_even_a_cached_array))
