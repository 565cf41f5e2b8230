/* weir/weir.hpp, and the C macros in C++. */
#include <cstring>
#include <vector>

#include <weir/weir.hpp>

#include <setjmp.h>
#include <stdarg.h>
extern "C" {
#include <cmocka.h>
}

#include "cpp_kernels.h"

namespace {

struct offset {
    char unused;
    double amount;
};

float read_float(weir_stream *stream, weir_buffer *buffer) {
    float value = 0;
    weir::check(weir_copy(stream, weir_span_host(&value, sizeof value), weir_span_buffer(buffer)));
    weir::check(weir_stream_sync(stream));
    return value;
}

void a_launch_takes_arguments_of_their_own_types(void ** /*state*/) {
    const auto context = weir::create_context({.label = "c++"});
    const auto stream = weir::create_stream(context);
    const auto out = weir::create_buffer(context, {.size = 4, .is_zeroed = true});
    const auto add =
        weir::get_kernel(weir::create_module(context, {.kernels = &cpp_kernels}), "add<float>");
    weir::launch(stream, add, {.block = {2}}, out, 0.5F, 3, size_t{10}, true, offset{0, 100},
                 nullptr);
    assert_true(read_float(stream, out) == 227);

    weir::check(weir_capture_begin(stream, WEIR_CAPTURE_OPTIONS(.mode = WEIR_CAPTURE_RELAXED)));
    weir::launch(stream, add, {}, out.get(), weir_arg_f32(1), 0, 0UL, false, offset{}, out);
    const auto node = weir::make(weir_stream_get_last_node, stream);
    const auto exec =
        weir::make(weir_graph_instantiate, weir::make(weir_capture_end, stream), nullptr);
    weir::check(weir_graph_launch_with(stream, exec,
                                       WEIR_BINDINGS(weir_bind_arg(node, 1, weir_arg_f32(3)))));
    assert_true(read_float(stream, out) == 230);

    assert_int_equal(weir::try_launch(stream, add, {}, out, 1, 0, 0UL, false, offset{}, out),
                     WEIR_ERR_INVALID_ARGUMENT);
    assert_non_null(strstr(weir_last_error(), "argument 1 is an integer"));
    assert_int_equal(weir_launch(stream, add, WEIR_LAUNCH_OPTIONS(),
                                 WEIR_ARGS(weir_arg_buffer(out), weir_arg_f32(1))),
                     WEIR_ERR_INVALID_ARGUMENT);
    assert_non_null(strstr(weir_last_error(), "but got 2"));
}

void a_failure_throws_its_status_and_detail(void ** /*state*/) {
    weir_status status = WEIR_OK;
    try {
        weir::create_array(weir::create_context(), {.label = "depth"});
    } catch (const weir::error &failure) {
        status = strstr(failure.what(), "\"depth\"") ? failure.status() : WEIR_OK;
    }
    assert_int_equal(status, WEIR_ERR_INVALID_ARGUMENT);
}

uint64_t count_handles(weir_context *context) {
    weir_context_stats stats = WEIR_OPTIONS_INIT(weir_context_stats);
    weir::check(weir_context_get_stats(context, &stats));
    return stats.live_handles;
}

void the_last_copy_of_a_handle_releases_it(void ** /*state*/) {
    const auto context = weir::create_context();
    const uint64_t before = count_handles(context);
    std::vector<weir::buffer> copies(3, weir::create_buffer(context, {.size = 0}));
    weir::buffer moved = std::move(copies[0]);
    weir::buffer retained = weir::buffer::retain(moved);
    copies.clear();
    moved = weir::buffer::adopt(retained.detach());
    assert_null(retained.get());
    assert_int_equal(count_handles(context), before + 1);
    weir::check(weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.label = "next"), moved.out()));
    assert_int_equal(count_handles(context), before + 1);
    moved = {};
    assert_int_equal(count_handles(context), before);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {cmocka_unit_test(a_launch_takes_arguments_of_their_own_types),
                                cmocka_unit_test(a_failure_throws_its_status_and_detail),
                                cmocka_unit_test(the_last_copy_of_a_handle_releases_it)};
    weir::context context;
    if (weir_context_create(nullptr, context.out()) == WEIR_ERR_NO_DEVICE)
        return 77;
    context = {};
    const int num_failed = cmocka_run_group_tests(tests, nullptr, nullptr);
    weir_wait_for_teardown();
    return num_failed != 0;
}
