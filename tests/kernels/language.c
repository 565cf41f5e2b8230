/* A file of ordinary CUDA C++ on both devices: its names, arguments, variables and functions. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "extra_kernels.h"
#include "gpu_only_kernels.h"
#include "kernels/kit.h"
#include "language_kernels.h"
#include "sampling_kernels.h"

static float read_float(weir_buffer *buffer) {
    float value;
    test_read(buffer, &value, sizeof value);
    return value;
}

static void check_sum(weir_module *module, const char *name) {
    float values[300];
    for (size_t i = 0; i < 300; i++)
        values[i] = (float)i;
    WEIR_AUTO weir_buffer *in = test_buffer_of(values, sizeof values), *out = test_buffer(4);
    FOR_EACH_MODE (mode) {
        test_work_begin(mode);
        OK(weir_fill(t.stream, weir_span_buffer(out), &(float){0}, 4));
        OK(kit_launch(module, name,
                      WEIR_LAUNCH_OPTIONS(.threads = {300}, .block = {128}, .shared_bytes = 512),
                      WEIR_ARGS(weir_arg_buffer(in), weir_arg_buffer(out), weir_arg_i32(300))));
        test_work_end(mode);
        assert_true(read_float(out) == 44850);
    }
}

TEST(a_template_is_found_however_its_name_is_spelt) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    check_sum(module, "maths::sum<float, 128>");
    check_sum(module, " ::maths :: sum<float,0x80u>(const float *, float *, int32_t)");
    check_sum(module, "_ZN5maths3sumIfLj128EEEvPKT_PS1_i");
    assert_int_equal(kit_result_of(module, "choose<(mode)1, true, const char *>"), 3);
    assert_int_equal(kit_result_of(module, "choose<0, false, long long unsigned int>"), 1);
}

TEST(a_launch_in_the_files_host_code_makes_an_instance) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    WEIR_AUTO weir_buffer *words = test_buffer_of((uint32_t[]){5, 20, 22}, 12);
    weir_release(kit_kernel(module, "maths::sum<double, 64>"));
    OK(kit_launch(
        module, "maths::sum<uint32_t, 64>", WEIR_LAUNCH_OPTIONS(.block = {64}, .shared_bytes = 256),
        WEIR_ARGS(weir_arg_buffer_at(words, 4), weir_arg_buffer(words), weir_arg_i32(2))));
    assert_int_equal(test_read_u32(words), 47);
}

TEST(static_and_anonymous_kernels_are_found) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    assert_int_equal(kit_result_of(module, "hidden"), 4);
    assert_int_equal(kit_result_of(module, "local"), sizeof "local");
}

static void check_names(weir_module *module) {
    weir_kernel *kernel;
    WEIR_AUTO weir_buffer *out = test_buffer(4);
    INVALID(weir_module_get_kernel(module, "store", &kernel), "ambiguous", "store(float*, float)",
            "store(int*, int)");
    FAILS(WEIR_ERR_NOT_FOUND, weir_module_get_kernel(module, "sum<float, 32>", &kernel),
          "maths::sum<float, 128u>", "maths::sum<double, 64u>");
    assert_null(strstr(weir_last_error(), "store"));
    FAILS(WEIR_ERR_NOT_FOUND, weir_module_get_kernel(module, "in_a_string", &kernel), "It has");
    FAILS(WEIR_ERR_NOT_FOUND, weir_module_get_kernel(module, "", &kernel), "It has");
    INVALID(kit_launch(module, "store(int *, int)", NULL,
                       WEIR_ARGS(weir_arg_buffer(out), weir_arg_f32(3))),
            "argument 1 is a float, but its parameter is an integer");
    OK(kit_launch(module, "store(int *, int)", NULL,
                  WEIR_ARGS(weir_arg_buffer(out), weir_arg_i32(3))));
    assert_int_equal((int32_t)test_read_u32(out), -3);
}

TEST(a_wrong_or_ambiguous_name_gets_the_candidates) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    check_names(module);
}

static CUresult load_image(CUmodule *out, const void *image) {
    (void)image;
    return test_real_driver->ModuleLoadKernels(out, &language_kernels);
}

static void take_images(weir__driver *table) {
    table->ModuleLoadData = load_image;
}

TEST(names_in_an_image_resolve_the_same_way) {
    WEIR_AUTO weir_module *module = NULL;
    if (!t.is_gpu)
        test_use_driver(take_images, NULL);
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.image = language_kernels.fatbin),
                          &module));
    check_sum(module, "maths::sum<float, 128>");
    check_names(module);
}

TEST(an_argument_of_the_wrong_type_is_refused) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    WEIR_AUTO weir_buffer *out = test_buffer(4);
    const weir_arg right[] = {weir_arg_u64(weir_buffer_get_address(out)), weir_arg_i32(3),
                              weir_arg_value(&(float){0.5f}, 4), weir_arg_f64(1)};
    const weir_arg wrong[] = {weir_arg_f64(0), weir_arg_f32(3), weir_arg_u32(1),
                              weir_arg_buffer(out)};
    const char *words[] = {"argument 0 is a float", "argument 1 is a float",
                           "argument 2 is an integer, but its parameter is a float",
                           "argument 3 is a buffer"};
    for (size_t i = 0; i < 4; i++) {
        weir_arg args[4];
        memcpy(args, right, sizeof args);
        args[i] = wrong[i];
        INVALID(kit_launch(module, "plain", NULL, args, 4), "\"plain\"", words[i]);
    }
    OK(kit_launch(module, "plain", NULL, right, 4));
    assert_true(read_float(out) == 2.5f);
}

TEST(launch_bounds_limit_the_block) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    INVALID(kit_launch(module, "maths::sum<float, 128>", WEIR_LAUNCH_OPTIONS(.block = {256}),
                       WEIR_ARGS(weir_arg_u64(0), weir_arg_u64(0), weir_arg_i32(0))),
            "128");
}

TEST(structs_and_halves_are_passed_by_value) {
    const struct {
        char tag;
        _Alignas(16) double corner[2];
        short sides[3];
    } shape = {1, {2, 10}, {0, 0, 300}};
    double sum;
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    WEIR_AUTO weir_buffer *out = test_buffer(sizeof sum);
    OK(kit_launch(module, "measure", NULL,
                  WEIR_ARGS(weir_arg_buffer(out), weir_arg_value("", 1),
                            weir_arg_value(&shape, sizeof shape),
                            weir_arg_value(&(uint16_t){0x3800}, 2))));
    test_read(out, &sum, sizeof sum);
    assert_true(sum == 321.5);
}

static weir_buffer *global_of(weir_module *module, const char *name, size_t size) {
    weir_buffer *global;
    OK(weir_module_get_global(module, name, &global));
    assert_int_equal(weir_buffer_get_size(global), size);
    return global;
}

TEST(each_module_has_variables_of_its_own) {
    WEIR_AUTO weir_module *first = kit_module(&language_kernels);
    WEIR_AUTO weir_module *second = kit_module(&language_kernels);
    WEIR_AUTO weir_buffer *out = test_buffer(4), *bias = global_of(first, "bias", 4);
    WEIR_AUTO weir_buffer *offsets = global_of(first, "maths::offsets", 8);
    WEIR_AUTO weir_buffer *fixed = global_of(first, "fixed", 8),
                          *total = global_of(first, "total", 4);
    OK(weir_fill(t.stream, weir_span_buffer(bias), &(float){25}, 4));
    OK(weir_fill(t.stream, weir_span_buffer(offsets), &(int){1000}, 4));
    OK(kit_launch(first, "use_variables", NULL, WEIR_ARGS(weir_arg_buffer(out))));
    assert_true(read_float(out) == 1109);
    OK(kit_launch(second, "use_variables", NULL, WEIR_ARGS(weir_arg_buffer(out))));
    assert_true(read_float(out) == 31);
    assert_int_equal(test_read_u32(total), 1);
    assert_int_equal(test_read_u32(fixed), 7);
    OK(weir_fill(t.stream, weir_span_buffer(fixed), &(int){8}, 4));
    assert_int_equal(test_read_u32(fixed), 8);
}

TEST(a_module_that_is_loaded_again_starts_afresh) {
    for (int round = 0; round < 3; round++) {
        weir_module *module = kit_module(&language_kernels);
        weir_buffer *total = global_of(module, "total", 4);
        assert_int_equal(test_read_u32(total), 0);
        kit_result_of(module, "use_variables");
        weir_release(total);
        weir_release(module);
        OK(weir_context_trim(t.context));
    }
}

TEST(a_kernel_prints) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    OK(kit_launch(module, "greet", WEIR_LAUNCH_OPTIONS(.block = {2}), WEIR_ARGS(weir_arg_i32(-7))));
    OK(weir_stream_sync(t.stream));
}

/* The driver keeps the standard output that it started with, so that test gets a process. */
TEST(printf_reaches_standard_output) {
    char text[1000] = "";
    FILE *file = tmpfile();
    posix_spawn_file_actions_t actions;
    pid_t child;
    int result;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(file), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(file), STDERR_FILENO);
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", &actions, NULL,
                                 (char *[]){"test", "a_kernel_prints", NULL}, environ),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &result, 0), child);
    assert_true(pread(fileno(file), text, sizeof text - 1, 0) > 0);
    fclose(file);
    assert_non_null(strstr(text, "thread 0 has -7 and 1.5\nthread 1 has -7 and 1.5\n"));
    assert_int_equal(result, 0);
}

TEST(vectors_halves_and_maths_functions_give_the_known_values) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    kit_check(module, "vectors", NULL, NULL);
    kit_check(module, "halves", WEIR_LAUNCH_OPTIONS(.block = {64}), NULL);
    kit_check(module, "functions", NULL, NULL);
}

TEST(the_rarer_built_in_functions_work) {
    WEIR_AUTO weir_module *module = kit_module(&extra_kernels);
    kit_check(module, "extra_builtins", WEIR_LAUNCH_OPTIONS(.grid = {2}, .block = {40}), NULL);
}

TEST(a_shuffle_from_an_absent_lane_gives_zero) {
    if (t.is_gpu)
        skip();
    WEIR_AUTO weir_module *module = kit_module(&extra_kernels);
    kit_check(module, "absent_lanes", WEIR_LAUNCH_OPTIONS(.grid = {2}, .block = {40}), NULL);
}

enum { NUM_THREADS = 4096, NUM_RESULTS = 64 };

static void run_intrinsics(uint32_t (*results)[NUM_RESULTS]) {
    static uint32_t inputs[3 * NUM_THREADS];
    test_fill_random(inputs, sizeof inputs, 1);
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    WEIR_AUTO weir_buffer *in = test_buffer_of(inputs, sizeof inputs);
    WEIR_AUTO weir_buffer *out = test_buffer(NUM_THREADS * sizeof *results);
    OK(kit_launch(module, "intrinsics", WEIR_LAUNCH_OPTIONS(.threads = {NUM_THREADS}),
                  WEIR_ARGS(weir_arg_buffer(in), weir_arg_buffer(out))));
    test_read(out, results, NUM_THREADS * sizeof *results);
}

TEST(the_cpu_devices_intrinsics_give_a_gpus_bits) {
    static uint32_t gpu[NUM_THREADS][NUM_RESULTS], cpu[NUM_THREADS][NUM_RESULTS];
    if (!t.is_gpu)
        skip();
    run_intrinsics(gpu);
    test_use_context(WEIR_CONTEXT_OPTIONS(.device = "cpu"));
    run_intrinsics(cpu);
    size_t num_different = 0;
    for (size_t j = 0; j < NUM_RESULTS; j++) {
        size_t i = 0;
        while (i < NUM_THREADS && gpu[i][j] == cpu[i][j])
            i++;
        num_different += i < NUM_THREADS;
        if (i < NUM_THREADS)
            print_error("result %zu of thread %zu is %#x, and not %#x\n", j, i, cpu[i][j],
                        gpu[i][j]);
    }
    assert_int_equal(num_different, 0);
}

static weir_array *new_array(const weir_array_options *options, const void *texels, size_t size) {
    weir_array *array;
    OK(weir_array_create(t.context, options, &array));
    OK(weir_array_copy_from(t.stream, array, weir_span_value(texels, size), NULL));
    return array;
}

static void check_fetch(weir_module *module, const char *name, weir_array *array) {
    WEIR_AUTO weir_texture *texture = NULL;
    OK(weir_texture_create(t.context, WEIR_TEXTURE_OPTIONS(.array = array), &texture));
    const weir_arg arg = weir_arg_texture(texture);
    kit_check(module, name, NULL, &arg);
    weir_release(array);
}

TEST(cudas_own_fetches_and_surface_accesses_work) {
    float floats[3][2][4];
    int16_t pairs[2][4][2];
    for (int i = 0; i < 24; i++) {
        const int x = i % 4, y = i / 4 % 2, z = i / 8;
        floats[z][y][x] = (float)(x + 10 * y + 100 * z);
        pairs[y][x][1] = (int16_t) - (pairs[y][x][0] = (int16_t)(x + 10 * y));
    }
    WEIR_AUTO weir_module *module = kit_module(&sampling_kernels);
    check_fetch(module, "fetch_layers",
                new_array(WEIR_ARRAY_OPTIONS(.width = 4, .height = 2, .num_layers = 3,
                                             .format = WEIR_FORMAT_F32, .num_channels = 1),
                          floats, sizeof floats));
    check_fetch(module, "fetch_integers",
                new_array(WEIR_ARRAY_OPTIONS(.width = 4, .height = 2, .format = WEIR_FORMAT_I16,
                                             .num_channels = 2),
                          pairs, sizeof pairs));
    WEIR_AUTO weir_surface *surface = NULL;
    WEIR_AUTO weir_array *array =
        new_array(WEIR_ARRAY_OPTIONS(.width = 4, .height = 2, .format = WEIR_FORMAT_F32,
                                     .num_channels = 1, .is_surface_load_store = true),
                  floats, sizeof floats[0]);
    OK(weir_surface_create(t.context, WEIR_SURFACE_OPTIONS(.array = array), &surface));
    const weir_arg arg = weir_arg_surface(surface);
    kit_check(module, "use_surface", NULL, &arg);
    INVALID(kit_launch(module, "use_surface", NULL, WEIR_ARGS(arg, arg)),
            "argument 0 is a surface, but its parameter is a pointer");
    OK(weir_array_copy_to(t.stream, array, weir_span_host(floats[1], sizeof floats[1]), NULL));
    OK(weir_stream_sync(t.stream));
    floats[0][0][1] = -1;
    assert_memory_equal(floats[1], floats[0], sizeof floats[0]);
}

TEST(a_file_that_is_gpu_only_says_so_on_the_cpu_device) {
    uint32_t lanes[40];
    WEIR_AUTO weir_module *module = NULL;
    if (!t.is_gpu) {
        FAILS(WEIR_ERR_UNSUPPORTED,
              weir_module_create(t.context, WEIR_MODULE_OPTIONS(.kernels = &gpu_only_kernels),
                                 &module),
              "GPU_ONLY");
        return;
    }
    WEIR_AUTO weir_buffer *out = test_buffer(sizeof lanes);
    module = kit_module(&gpu_only_kernels);
    OK(kit_launch(module, "lane_of", WEIR_LAUNCH_OPTIONS(.block = {40}),
                  WEIR_ARGS(weir_arg_buffer(out))));
    test_read(out, lanes, sizeof lanes);
    assert_int_equal(lanes[39], 7);
}

/* The last test, as a GPU is of no use to the process after it. */
TEST(a_failed_assert_loses_the_context) {
    WEIR_AUTO weir_module *module = kit_module(&language_kernels);
    const weir_launch_options *shape = WEIR_LAUNCH_OPTIONS(.block = {64});
    OK(kit_launch(module, "insist", shape, WEIR_ARGS(weir_arg_i32(1))));
    OK(weir_stream_sync(t.stream));
    const weir_status status = kit_launch(module, "insist", shape, WEIR_ARGS(weir_arg_i32(0)));
    FAILS(WEIR_ERR_CONTEXT_LOST, status ? status : weir_stream_sync(t.stream), "CUDA_ERROR_ASSERT",
          "insist", t.is_gpu ? "" : "assert(threadIdx.x != 40 || number > 0) failed");
}

TEST_MAIN(CASE(a_template_is_found_however_its_name_is_spelt),
          CASE(a_launch_in_the_files_host_code_makes_an_instance),
          CASE(static_and_anonymous_kernels_are_found),
          CASE(a_wrong_or_ambiguous_name_gets_the_candidates),
          CASE(names_in_an_image_resolve_the_same_way),
          CASE(an_argument_of_the_wrong_type_is_refused), CASE(launch_bounds_limit_the_block),
          CASE(structs_and_halves_are_passed_by_value), CASE(each_module_has_variables_of_its_own),
          CASE(a_module_that_is_loaded_again_starts_afresh), CASE(a_kernel_prints),
          CASE(printf_reaches_standard_output),
          CASE(vectors_halves_and_maths_functions_give_the_known_values),
          CASE(the_rarer_built_in_functions_work), CASE(a_shuffle_from_an_absent_lane_gives_zero),
          CASE(the_cpu_devices_intrinsics_give_a_gpus_bits),
          CASE(cudas_own_fetches_and_surface_accesses_work),
          CASE(a_file_that_is_gpu_only_says_so_on_the_cpu_device),
          CASE(a_failed_assert_loses_the_context))
