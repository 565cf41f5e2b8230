/*
 * compute-sanitizer reports each driver call that fails, so a correct program must cause none. The
 * table here counts them in its place.
 */
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "support/support.h"
#include "test_kernels.h"

static atomic_int num_errors;
static _Atomic(const char *) last_error;
static bool can_count_params;

static CUresult note(const char *name, CUresult result) {
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        last_error = name;
        num_errors++;
    }
    return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-*): the lists are NVIDIA's. */
#define SIGNATURE(name, parameters, arguments)                                                     \
    static CUresult watch_##name parameters {                                                      \
        return note(#name, test_real_driver->name arguments);                                      \
    }
#include "signatures.inc"
/* NOLINTEND(bugprone-macro-parentheses,readability-*) */

/* Whatever is loaded, the device gets the test kernels. */
static CUresult load_image(CUmodule *out, const void *image) {
    (void)image;
    return test_real_driver->ModuleLoadKernels(out, &test_kernels);
}

static void watch(weir__driver *table) {
#define WATCH(name, version) table->name = table->name ? watch_##name : NULL;
    WEIR__ENTRY_POINTS(WATCH)
    table->ModuleLoadData = load_image;
    if (!can_count_params)
        table->FuncGetParamCount = NULL;
}

/* Skips the test if it needs the count of parameters, and the driver is older than that. */
static void start_watching(bool with_count) {
    can_count_params = with_count;
    num_errors = 0;
    test_use_driver(watch, NULL);
    if (with_count && !t.cu->FuncGetParamCount)
        skip();
}

static void expect_errors(int count) {
    if (num_errors != count)
        fail_msg("%d driver calls failed, not %d; the last was cu%s", num_errors, count,
                 num_errors ? last_error : "");
}

/* The module's `add` runs, and each wrong list of arguments is refused. */
static void check_add(const weir_module_options *code) {
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_kernel *add = NULL;
    WEIR_AUTO weir_buffer *word = test_buffer_of(&(uint32_t){40}, 4);
    const weir_arg values = weir_arg_buffer(word), one = weir_arg_u32(1);
    OK(weir_module_create(t.context, code, &module));
    OK(weir_module_get_kernel(module, "add", &add));
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one)), "takes 3");
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one, one, one)), "takes 3");
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one, values)), "has 4");
    OK(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one, weir_arg_u32(2))));
    assert_int_equal(test_read_u32(word), 42);
}

TEST(the_kernels_of_a_bundle_are_checked_without_an_error) {
    start_watching(false);
    check_add(WEIR_MODULE_OPTIONS(.kernels = &test_kernels));
    INVALID(weir_launch(t.stream, test_kernel("nothing"), NULL, WEIR_ARGS(weir_arg_u32(1))),
            "takes 0");
    expect_errors(0);
}

TEST(so_are_those_of_an_image_if_the_driver_counts_parameters) {
    start_watching(true);
    check_add(WEIR_MODULE_OPTIONS(.image = ""));
    expect_errors(0);
}

TEST(on_an_older_driver_the_check_of_an_image_costs_one_error) {
    test_skip_under_sanitizer();
    start_watching(false);
    check_add(WEIR_MODULE_OPTIONS(.image = ""));
    expect_errors(1);
}

static void do_nothing(void *data) {
    (void)data;
}

static void use_everyday_features(void) {
    uint32_t texels[8 * 8] = {7};
    WEIR_AUTO weir_buffer *buffer = test_buffer(sizeof texels);
    WEIR_AUTO weir_array *array = NULL;
    WEIR_AUTO weir_texture *texture = NULL;
    OK(weir_array_create(
        t.context,
        WEIR_ARRAY_OPTIONS(.width = 8, .height = 8, .format = WEIR_FORMAT_U32, .num_channels = 1),
        &array));
    OK(weir_texture_create(t.context, WEIR_TEXTURE_OPTIONS(.array = array), &texture));
    FOR_EACH_MODE (mode) {
        test_work_begin(mode);
        OK(weir_array_copy_from(t.stream, array, weir_span_host(texels, sizeof texels), NULL));
        OK(weir_array_copy_to(t.stream, array, weir_span_buffer(buffer), NULL));
        OK(weir_host_launch(t.stream, do_nothing, NULL, 0));
        OK(test_add(t.stream, buffer, 1));
        test_work_end(mode);
        test_read(buffer, texels, sizeof texels);
    }
    assert_int_equal(texels[0], 7 + TEST_NUM_MODES);
}

TEST(a_context_lives_and_ends_without_an_error) {
    start_watching(false);
    use_everyday_features();
    OK(weir_context_trim(t.context));
    test_use_context(NULL);
    expect_errors(0);
}

TEST_MAIN(CASE(the_kernels_of_a_bundle_are_checked_without_an_error),
          CASE(so_are_those_of_an_image_if_the_driver_counts_parameters),
          CASE(on_an_older_driver_the_check_of_an_image_costs_one_error),
          CASE(a_context_lives_and_ends_without_an_error))
