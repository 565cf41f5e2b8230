/* What every suite shares: a fixture with a leak check, assertions, and ways to hold a stream. */
#ifndef WEIR_TESTS_SUPPORT_H
#define WEIR_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <weir/weir.h>

#include "driver/driver.h"

/* Made afresh for each test, on $WEIR_DEVICE. */
typedef struct test_fixture {
    weir_context *context;
    weir_stream *stream;
    const weir__driver *cu; /* The raw driver, of either device. See test_raw_enter(). */
    bool is_gpu;
} test_fixture;
extern test_fixture t;

int test_setup(void **state);
/* Opens every hold, and fails the test if it leaked a handle or a block of host memory. */
int test_teardown(void **state);

/* Replaces the fixture with one whose context has these options. */
void test_use_context(const weir_context_options *options);

/* The same, on a copy of `test_real_driver` that `patch` has changed. */
void test_use_driver(void (*patch)(weir__driver *table), const weir_context_options *options);
extern const weir__driver *test_real_driver;

/* A `patch` that counts the driver's instantiations. */
void test_count_instantiations(weir__driver *table);
extern _Atomic int test_num_instantiations;

#define TEST(name)                                                                                 \
    static void name##_body(void);                                                                 \
    static void name(void **state) {                                                               \
        (void)state;                                                                               \
        test_catch_crashes();                                                                      \
        name##_body();                                                                             \
    }                                                                                              \
    static void name##_body(void)
void test_catch_crashes(void);

#define CASE(name) cmocka_unit_test_setup_teardown(name, test_setup, test_teardown)

/* Defines main(). An argument is a pattern for the tests to run. Exits with 77 without the device.
 */
#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return test_begin(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) != 0 : 77;       \
    }
bool test_begin(int argc, char **argv);

/* Asserts a call's status. A failure must have all of the given words in its detail. */
#define OK(call) test_expect((call), WEIR_OK, (const char *[]){NULL}, __FILE__, __LINE__)
#define FAILS(status, call, ...)                                                                   \
    test_expect((call), status, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
#define INVALID(call, ...) FAILS(WEIR_ERR_INVALID_ARGUMENT, call, __VA_ARGS__)
#define CU_OK(call) assert_int_equal((call), CUDA_SUCCESS)
void test_expect(weir_status got, weir_status want, const char *const *words, const char *file,
                 int line);

/* For a test of what compute-sanitizer itself changes. */
void test_skip_under_sanitizer(void);

/*
 * For a test that needs a launch to return before its kernel has run. A skip leaks the test's
 * handles, so call it before making any.
 */
void test_skip_if_launches_block(void);

/* Waits until another thread makes `condition` true, and fails after a long time. */
#define EVENTUALLY(condition)                                                                      \
    for (uint64_t until_ = test_deadline(); !(condition); test_sleep())                            \
        if (test_is_past(until_))                                                                  \
    fail_msg("never became true: %s", #condition)
uint64_t test_deadline(void);
bool test_is_past(uint64_t deadline);
void test_sleep(void);

/*
 * Holds a stream, or each launch of a graph, with a host step until test_open(). A call that
 * returns while the hold is closed has proved that it does not wait.
 */
typedef struct test_hold test_hold;
test_hold *test_hold_stream(weir_stream *stream);
bool test_is_reached(test_hold *hold);
void test_open(test_hold *hold);

/*
 * A step leaves the device idle. These two keep it busy until test_open(), and skip the test if
 * launches block. The first runs a kernel, and never counts as reached. The second hands the stream
 * out, so that the device waits for the step.
 */
test_hold *test_hold_device(weir_stream *stream);
test_hold *test_hold_at_gate(weir_stream *stream);

/* Puts the stream's later steps behind gates, and skips the test if launches block. */
void test_hand_out(weir_stream *stream);

/* A kernel of support/kernels.cu. The fixture owns it. */
weir_kernel *test_kernel(const char *name);

/* New handles, which the test releases. */
weir_stream *test_stream(void);
weir_buffer *test_buffer(size_t size);
weir_buffer *test_buffer_of(const void *bytes, size_t size);

/* Reads the start of a buffer, after all work in the fixture's stream. */
void test_read(weir_buffer *buffer, void *bytes, size_t size);
uint32_t test_read_u32(weir_buffer *buffer);

/* Adds `amount` to the buffer's first uint32_t, with a kernel. */
weir_status test_add(weir_stream *stream, weir_buffer *buffer, uint32_t amount);

/*
 * Runs the work between the two calls on the fixture's stream, eagerly or as a graph, and waits:
 *
 *   FOR_EACH_MODE(mode) { test_work_begin(mode); ...enqueue...; test_work_end(mode); ...check... }
 *
 * In TEST_FOREIGN the raw driver makes the capture and launches it.
 */
typedef enum test_mode { TEST_EAGER, TEST_CAPTURED, TEST_FOREIGN, TEST_NUM_MODES } test_mode;
#define FOR_EACH_MODE(mode) for (test_mode mode = TEST_EAGER; mode < TEST_NUM_MODES; mode++)
void test_work_begin(test_mode mode);
void test_work_end(test_mode mode);

/* Ends the capture of a stream and instantiates it. */
weir_graph_exec *test_end_capture(weir_stream *stream);

/* Makes the fixture's context current for raw calls. The teardown undoes it, if the test did not.
 */
void test_raw_enter(void);
void test_raw_leave(void);

weir_context_stats test_stats(void);

/* Repeatable pseudo-random numbers and bytes. */
uint32_t test_random(uint64_t *seed);
void test_fill_random(void *bytes, size_t size, uint64_t seed);

#endif
