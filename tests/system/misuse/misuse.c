/* Every public function refuses bad arguments by name, and changes nothing. See row.h. */
#include <string.h>

#include "kernels/scratch.h"
#include "row.h"

#define IN_WORLD(name) cmocka_unit_test_setup_teardown(name, world_setup, world_teardown)

extern const char *const exported_names[];

TEST(each_bad_argument_is_refused_and_then_the_valid_call_works) {
    assert_int_equal(rows_run(ROW_ALL), 0);
}

TEST(each_bad_field_of_source_is_refused_and_then_it_compiles) {
    scratch_skip_without_compiler();
    assert_int_equal(rows_run_table(rows_source), 0);
}

/* Runs the refusals between two additions in the world's stream. */
static void refuse_between_additions(weir_buffer *sum) {
    OK(test_add(ours.stream, sum, 40));
    assert_int_equal(rows_run(ROW_REFUSALS), 0);
    OK(test_add(ours.stream, sum, 2));
}

TEST(refusals_write_nothing_and_leave_the_stream_working) {
    static char pattern[BYTES], seen[BYTES];
    WEIR_AUTO weir_buffer *sum = test_buffer_of(&(uint32_t){0}, sizeof(uint32_t));
    test_fill_random(pattern, BYTES, 1);
    OK(weir_copy(ours.stream, weir_span_buffer(ours.buffer), weir_span_host(pattern, BYTES)));
    memset(host_bytes, 0, sizeof host_bytes);
    refuse_between_additions(sum);
    OK(weir_stream_sync(ours.stream));
    assert_int_equal(test_read_u32(sum), 42);
    assert_memory_equal(host_bytes, seen, BYTES);
    test_read(ours.buffer, seen, BYTES);
    assert_memory_equal(seen, pattern, BYTES);
}

static void expect_only_additions(weir_graph *graph, weir_buffer *sum) {
    WEIR_AUTO weir_graph_exec *exec = NULL;
    assert_int_equal(weir_graph_count_nodes(graph), 2);
    OK(weir_graph_instantiate(graph, NULL, &exec));
    OK(weir_graph_launch(t.stream, exec));
    assert_int_equal(test_read_u32(sum), 42);
}

TEST(refusals_leave_an_open_capture_as_it_was) {
    WEIR_AUTO weir_buffer *sum = test_buffer_of(&(uint32_t){0}, sizeof(uint32_t));
    WEIR_AUTO weir_graph *graph = NULL;
    OK(weir_capture_begin(ours.stream, WEIR_CAPTURE_OPTIONS(.mode = WEIR_CAPTURE_GLOBAL)));
    FAILS(WEIR_ERR_CAPTURE, weir_stream_end_request(ours.stream), "weir_stream_end_request");
    refuse_between_additions(sum);
    OK(weir_capture_end(ours.stream, &graph));
    expect_only_additions(graph, sum);
}

TEST(refusals_add_no_node_through_a_builder) {
    WEIR_AUTO weir_buffer *sum = test_buffer_of(&(uint32_t){0}, sizeof(uint32_t));
    WEIR_AUTO weir_graph *graph = NULL;
    OK(weir_graph_create(t.context, NULL, &graph));
    weir_clear(&ours.stream);
    OK(weir_graph_build(graph, NULL, 0, &ours.stream));
    FAILS(WEIR_ERR_CAPTURE, weir_stream_end_request(ours.stream), "weir_stream_end_request");
    FAILS(WEIR_ERR_INVALID_STATE, weir_stream_cancel(ours.stream), "weir_stream_cancel");
    refuse_between_additions(sum);
    expect_only_additions(graph, sum);
}

TEST(a_count_that_is_too_high_is_refused_with_its_limit) {
    weir_context *context;
    weir_stream *stream;
    INVALID(weir_context_create(WEIR_CONTEXT_OPTIONS(.num_executables = 4097), &context),
            "num_executables is 4097, but the limit is 4096");
    INVALID(weir_stream_create(t.context, WEIR_STREAM_OPTIONS(.max_pending = 65537), &stream),
            "max_pending is 65537, but the limit is 65536");
}

TEST(every_exported_function_has_a_row) {
    size_t num_exported = 0, num_missing = 0;
    assert_int_equal(rows_run(ROW_NAMES), 0);
    for (const char *const *name = exported_names; *name; name++, num_exported++) {
        if (rows_have(*name))
            continue;
        print_error("%s has no row\n", *name);
        num_missing++;
    }
    assert_true(num_exported > 0);
    assert_int_equal(num_missing, 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        IN_WORLD(each_bad_argument_is_refused_and_then_the_valid_call_works),
        IN_WORLD(each_bad_field_of_source_is_refused_and_then_it_compiles),
        IN_WORLD(refusals_write_nothing_and_leave_the_stream_working),
        IN_WORLD(refusals_leave_an_open_capture_as_it_was),
        IN_WORLD(refusals_add_no_node_through_a_builder),
        CASE(a_count_that_is_too_high_is_refused_with_its_limit),
        IN_WORLD(every_exported_function_has_a_row)};
    /* It may be set only while there is no context. */
    MADE(weir_set_log, NULL, NULL);
    return test_begin(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) != 0 : 77;
}
