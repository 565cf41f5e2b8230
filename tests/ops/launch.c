/* Modules, kernels and their arguments. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/support.h"
#include "test_kernels.h"

static const char store_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                ".visible .entry store(.param .u64 p) {\n"
                                "  .reg .u64 a;\n  ld.param.u64 a, [p];\n"
                                "  st.u32 [a], 123;\n  ret;\n}\n";

TEST(every_kind_of_value_reaches_the_kernel) {
    FOR_EACH_MODE (mode) {
        WEIR_AUTO weir_buffer *buffer = test_buffer(16);
        struct {
            uint8_t small;
            double large;
        } pair = {16, 32};
        uint8_t last = 64;
        test_work_begin(mode);
        OK(weir_launch(t.stream, test_kernel("sum_args"), NULL,
                       WEIR_ARGS(weir_arg_buffer_at(buffer, 8), weir_arg_i32(-1),
                                 weir_arg_i64(INT64_C(1) << 40), weir_arg_f32(4), weir_arg_f64(0.5),
                                 weir_arg_value(&pair, sizeof pair), weir_arg_value(&last, 1))));
        pair.large = last = 0;
        test_work_end(mode);
        double sums[2];
        test_read(buffer, sums, 16);
        assert_true(sums[1] == 0x1p40 + 115.5);
    }
}

TEST(threads_are_covered_by_whole_blocks) {
    enum { W = 45, H = 11, D = 3 };
    const weir_launch_options *shapes[] = {
        WEIR_LAUNCH_OPTIONS(.threads = {W, H, D}),
        WEIR_LAUNCH_OPTIONS(.threads = {W, H, D}, .block = {4, 2, 2}),
        WEIR_LAUNCH_OPTIONS(.grid = {3, H, D}, .block = {15}),
    };
    for (size_t i = 0; i < 3; i++) {
        uint32_t out[D][H][W];
        WEIR_AUTO weir_buffer *buffer = test_buffer(sizeof out);
        OK(weir_fill(t.stream, weir_span_buffer(buffer), "\xff", 1));
        OK(weir_launch(
            t.stream, test_kernel("locate"), shapes[i],
            WEIR_ARGS(weir_arg_buffer(buffer), weir_arg_u32(W), weir_arg_u32(H), weir_arg_u32(D))));
        test_read(buffer, out, sizeof out);
        for (uint32_t n = 0; n < W * H * D; n++) {
            uint32_t x = n % W;
            uint32_t y = n / W % H;
            uint32_t z = n / W / H;
            assert_int_equal(out[z][y][x], x | y << 8 | z << 16);
        }
    }
}

TEST(wrong_arguments_are_refused_by_kernel_and_position) {
    WEIR_AUTO weir_buffer *buffer = test_buffer(4);
    weir_kernel *add = test_kernel("add");
    weir_arg values = weir_arg_buffer(buffer);
    weir_arg one = weir_arg_u32(1);
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one)), "\"add\" takes 3", "got 2");
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one, weir_arg_u64(1))), "\"add\"",
            "argument 2 has 8 bytes", "has 4");
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(weir_arg_buffer(NULL), one, one)),
            "argument 0 is NULL");
    INVALID(weir_launch(t.stream, add, NULL,
                        WEIR_ARGS(weir_arg_buffer((weir_buffer *)t.stream), one, one)),
            "argument 0 is a stream, but must be a buffer");
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(weir_arg_buffer_at(buffer, 5), one, one)),
            "past the buffer's end");
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one, weir_arg_value(NULL, 4))),
            "argument 2 is NULL");
    INVALID(weir_launch(t.stream, add, NULL, WEIR_ARGS(values, one, {0})), "weir_arg_");
    INVALID(weir_launch(t.stream, add, NULL, NULL, 3), "args is NULL");
}

static weir_status launch_shape(const weir_launch_options *options) {
    return weir_launch(t.stream, test_kernel("nothing"), options, NULL, 0);
}

TEST(impossible_shapes_are_refused) {
    INVALID(launch_shape(WEIR_LAUNCH_OPTIONS(.grid = {1}, .threads = {1})), "not both");
    INVALID(launch_shape(WEIR_LAUNCH_OPTIONS(.threads = {0, 4})), "threads.x is 0");
    INVALID(launch_shape(WEIR_LAUNCH_OPTIONS(.block = {64, 32})), "block is 64 x 32 x 1");
    INVALID(launch_shape(WEIR_LAUNCH_OPTIONS(.block = {1 << 16, 1 << 16})), "block");
    INVALID(launch_shape(WEIR_LAUNCH_OPTIONS(.grid = {1, 65536})), "grid");
    INVALID(launch_shape(WEIR_LAUNCH_OPTIONS(.shared_bytes = 1 << 20)), "shared_bytes");
}

TEST(a_missing_kernel_or_source_is_named) {
    WEIR_AUTO weir_module *module = NULL;
    weir_kernel *kernel;
    INVALID(weir_module_create(t.context, NULL, &module), "exactly one");
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.kernels = &test_kernels), &module));
    FAILS(WEIR_ERR_NOT_FOUND, weir_module_get_kernel(module, "absent", &kernel), "\"absent\"");
}

static void check_store(const weir_module_options *options) {
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_kernel *kernel = NULL;
    WEIR_AUTO weir_buffer *buffer = test_buffer(4);
    weir_status status = weir_module_create(t.context, options, &module);
    if (options->path)
        unlink(options->path);
    if (!t.is_gpu) {
        FAILS(WEIR_ERR_UNSUPPORTED, status, "weir_add_kernels");
        return;
    }
    OK(status);
    OK(weir_module_get_kernel(module, "store", &kernel));
    OK(weir_launch(t.stream, kernel, NULL, WEIR_ARGS(weir_arg_buffer(buffer))));
    assert_int_equal(test_read_u32(buffer), 123);
}

TEST(ptx_loads_from_memory_and_from_a_file_on_a_gpu_only) {
    check_store(WEIR_MODULE_OPTIONS(.image = store_ptx));
    char path[] = "/tmp/weir-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, store_ptx, strlen(store_ptx)), strlen(store_ptx));
    close(fd);
    check_store(WEIR_MODULE_OPTIONS(.path = path));
}

static void as_of_cuda_12_0(weir__driver *table) {
#define HIDE(name, version) table->name = (version) > 12000 ? NULL : table->name;
    WEIR__OPTIONAL_ENTRY_POINTS(HIDE)
}

TEST(kernels_are_preloaded_and_run_on_the_oldest_driver) {
    test_skip_if_launches_block();
    test_use_driver(as_of_cuda_12_0, NULL);
    WEIR_AUTO weir_buffer *buffer = test_buffer_of(&(uint32_t){1}, 4);
    test_hold *hold = test_hold_device(t.stream);
    OK(test_add(t.stream, buffer, 2));
    test_open(hold);
    assert_int_equal(test_read_u32(buffer), 3);
}

static CUresult launch_if_current(const CUlaunchConfig *config, CUfunction function, void **params,
                                  void **extra) {
    CUcontext current = NULL;
    test_real_driver->CtxGetCurrent(&current);
    return current ? test_real_driver->LaunchKernelEx(config, function, params, extra)
                   : CUDA_ERROR_INVALID_CONTEXT;
}

static void needing_a_context(weir__driver *table) {
    table->LaunchKernelEx = launch_if_current;
}

TEST(a_launch_works_whichever_context_is_current_or_needed) {
    for (int is_needed = 0; is_needed < 2; is_needed++) {
        WEIR_AUTO weir_buffer *buffer = test_buffer_of(&(uint32_t){1}, 4);
        CUcontext theirs;
        CUcontext current;
        OK(test_add(t.stream, buffer, 2));
        CU_OK(t.cu->CtxCreate(&theirs, NULL, 0, 0, 0));
        weir_status status = test_add(t.stream, buffer, 4);
        CU_OK(t.cu->CtxPopCurrent(&current));
        CU_OK(t.cu->CtxDestroy(theirs));
        OK(status);
        assert_ptr_equal(current, theirs);
        assert_int_equal(test_read_u32(buffer), 7);
        weir_clear(&buffer);
        test_use_driver(needing_a_context, NULL);
    }
}

TEST_MAIN(CASE(every_kind_of_value_reaches_the_kernel), CASE(threads_are_covered_by_whole_blocks),
          CASE(wrong_arguments_are_refused_by_kernel_and_position),
          CASE(impossible_shapes_are_refused), CASE(a_missing_kernel_or_source_is_named),
          CASE(ptx_loads_from_memory_and_from_a_file_on_a_gpu_only),
          CASE(kernels_are_preloaded_and_run_on_the_oldest_driver),
          CASE(a_launch_works_whichever_context_is_current_or_needed))
