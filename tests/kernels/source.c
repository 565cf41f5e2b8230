/* Modules from source text, on both devices. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "kernels/scratch.h"
#include "support/loop.h"

#define WORDS(field, ...)                                                                          \
    .field = (const char *const[]){__VA_ARGS__},                                                   \
    .num_##field = sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)

static weir_status create(const weir_source *source, weir_module **out) {
    return weir_module_create(t.context, WEIR_MODULE_OPTIONS(.source = source), out);
}

TEST(source_takes_options_headers_and_instances) {
    static const char text[] =
        "\xef\xbb\xbf#include <cooperative_groups.h>\r\n"
        "#include <cuda_fp16.h>\r\n"
        "#include \"maths/step.h\"\r\n"
        "#include <on_disk.h>\r\n"
        "typedef short small;\r\n"
        "__device__ int base = 1000;\r\n"
        "template <class T, int N> __global__ void count(int *out) {\r\n"
        "    __shared__ int seen;\r\n"
        "    seen = N * sizeof(T);\r\n"
        "    cooperative_groups::this_thread_block().sync();\r\n"
        "    *out = base + seen + STEP + FROM_DISK + FIRST + "
        "(int)__half2float(__float2half(SCALE));\r\n"
        "}\r\n"
        "extern \"C\" __global__ void plain(int *out, float) { *out = sizeof TEXT; }";
    const weir_header headers[] = {{"maths/step.h", "#define STEP 100\n"},
                                   {"first.h", "#define FIRST 2000"}};
    WEIR_AUTO weir_module *module = NULL;
    scratch_skip_without_compiler();
    scratch_write("include/on_disk.h", "#define FROM_DISK 10000\n");
    OK(create(
        WEIR_SOURCE(.text = text, .headers = headers, .num_headers = 2,
                    WORDS(options, "-DSCALE=1", "-I", scratch_path("include"), "--use_fast_math",
                          "--pre-include=first.h", "--define-macro", "TEXT=\"$(id); `x`\""),
                    WORDS(instances, "count<small, 2 * 4>", "&count<char, 3>")),
        &module));
    assert_int_equal(kit_result_of(module, "count<small, 2 * 4>"), 13117);
    assert_int_equal(kit_result_of(module, "count<short,8>"), 13117);
    assert_int_equal(kit_result_of(module, "count<char, 3>"), 13104);
    WEIR_AUTO weir_buffer *base = NULL;
    OK(weir_module_get_global(module, "base", &base));
    INVALID(kit_launch(module, "plain", NULL, WEIR_ARGS(weir_arg_buffer(base), weir_arg_i32(1))),
            "its parameter is a float");
    OK(kit_launch(module, "plain", NULL, WEIR_ARGS(weir_arg_buffer(base), weir_arg_f32(1))));
    assert_int_equal(test_read_u32(base), sizeof "$(id); `x`");
}

static const char broken[] = "__global__ void a(int *out) {\n"
                             "    *out = first_mistake;\n"
                             "}\n\n"
                             "__global__ void b(int *out) { *out = second_mistake; }\n";

static void expect_log(void) {
    assert_non_null(strstr(weir_compiler_log(), t.is_gpu ? "mine.cu(5)" : "mine.cu:5:"));
    assert_non_null(strstr(weir_compiler_log(), "second_mistake"));
    assert_null(strstr(weir_compiler_log(), "/files/"));
}

TEST(an_error_carries_the_compilers_log) {
    weir_module *module;
    scratch_skip_without_compiler();
    FAILS(WEIR_ERR_COMPILE, create(WEIR_SOURCE(.text = broken, .name = "mine.cu"), &module),
          t.is_gpu ? ": mine.cu(2)" : ": mine.cu:2:", "first_mistake");
    assert_null(strchr(weir_last_error(), '\n'));
    expect_log();
}

TEST(source_that_breaks_a_rule_is_refused_by_name) {
    weir_module *module;
    const weir_header outside = {"../outside.h", ""}, twice[] = {{"a.h", ""}, {"a.h", ""}};
    scratch_reset();
    INVALID(create(WEIR_SOURCE(.name = "a.cu"), &module), "source.text is NULL");
    INVALID(create(WEIR_SOURCE(.text = "\xff\xfe#"), &module), "UTF-16");
    INVALID(create(WEIR_SOURCE(.text = "", .name = "/a.cu"), &module), "source.name");
    INVALID(create(WEIR_SOURCE(.text = "", .headers = &outside, .num_headers = 1), &module),
            "../outside.h");
    INVALID(create(WEIR_SOURCE(.text = "", .headers = twice, .num_headers = 2), &module),
            "two headers");
    INVALID(create(WEIR_SOURCE(.text = "", .num_options = 1), &module), "options is NULL");
    INVALID(create(WEIR_SOURCE(.text = "", WORDS(options, "-I")), &module), "-I with no value");
    INVALID(create(WEIR_SOURCE(.text = "", WORDS(instances, "a\nb")), &module), "instances[0]");
    INVALID(create(WEIR_SOURCE(.text = "", .num_instances = 5000), &module), "4096");
    setenv("WEIR_CACHE_MIB", "1 GiB", 1);
    INVALID(create(WEIR_SOURCE(.text = ""), &module), "WEIR_CACHE_MIB");
}

TEST(a_missing_host_compiler_is_named) {
    weir_module *module;
    if (t.is_gpu)
        skip();
    scratch_reset();
    setenv("WEIR_CXX", "no-such-compiler", 1);
    const weir_status status = create(WEIR_SOURCE(.text = ""), &module);
    unsetenv("WEIR_CXX");
    FAILS(WEIR_ERR_UNSUPPORTED, status, "no-such-compiler", "WEIR_CXX");
}

typedef struct loaded {
    int num_calls;
    weir_status status;
    weir_module *module;
} loaded;

static void take_module(weir_status status, weir_module *module, void *data) {
    loaded *self = data;
    *self = (loaded){self->num_calls + 1, status, module};
    if (status == WEIR_OK)
        return;
    FAILS(WEIR_ERR_COMPILE, status, "weir_module_load", "first_mistake");
    expect_log();
}

/* On the CPU device, the compiler cannot start until the test lets it. */
TEST(a_loop_goes_on_while_its_source_is_compiled) {
    char text[] = "__global__ void answer(int *out) { *out = 42; }";
    loaded results[2] = {0};
    test_loop loop;
    scratch_skip_without_compiler();
    test_loop_open(&loop, NULL);
    if (!t.is_gpu) {
        scratch_write("slow",
                      "#!/bin/sh\nuntil [ -e \"$0.go\" ]; do sleep 0.01; done\nexec c++ \"$@\"\n");
        assert_int_equal(chmod(scratch_path("slow"), 0700), 0);
        setenv("WEIR_CXX", scratch_path("slow"), 1);
    }
    OK(weir_module_load(loop.weir, WEIR_MODULE_OPTIONS(.source = WEIR_SOURCE(.text = text)),
                        take_module, &results[0]));
    OK(weir_module_load(
        loop.weir, WEIR_MODULE_OPTIONS(.source = WEIR_SOURCE(.text = broken, .name = "mine.cu")),
        take_module, &results[1]));
    memset(text, '?', sizeof text - 1);
    if (!t.is_gpu) {
        test_note note = {0};
        OK(weir_stream_notify(t.stream, loop.weir, test_note_done, &note));
        while (!note.num_calls)
            uv_run(&loop.uv, UV_RUN_ONCE);
        assert_int_equal(results[0].num_calls + results[1].num_calls, 0);
        scratch_write("slow.go", "");
    }
    test_loop_run(&loop);
    unsetenv("WEIR_CXX");
    assert_true(results[0].num_calls == 1 && results[1].num_calls == 1 && !results[1].module);
    OK(results[0].status);
    assert_int_equal(kit_result_of(results[0].module, "answer"), 42);
    weir_release(results[0].module);
    test_loop_close(&loop);
}

TEST_MAIN(CASE(source_takes_options_headers_and_instances),
          CASE(an_error_carries_the_compilers_log),
          CASE(source_that_breaks_a_rule_is_refused_by_name),
          CASE(a_missing_host_compiler_is_named), CASE(a_loop_goes_on_while_its_source_is_compiled))
