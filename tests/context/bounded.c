/* What weir keeps stays bounded on a device that is never idle, with no trim. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <weir/cuda.h>

#include "core/process.h"
#include "support/loop.h"
#include "test_kernels.h"

/* Keeps two kernels queued, each too long for a short pause. */
static struct {
    pthread_t thread;
    weir_stream *stream;
    weir_kernel *kernel;
    weir_event *events[2];
    atomic_bool is_stopping;
    atomic_uint num_launches;
    atomic_uint num_errors;
} load;

static void *feed(void *unused) {
    for (unsigned i = 0; !load.is_stopping; i++, load.num_launches++) {
        load.num_errors +=
            weir_launch(load.stream, load.kernel, NULL, WEIR_ARGS(weir_arg_u32(30))) != WEIR_OK;
        load.num_errors += weir_event_record(load.stream, load.events[i % 2]) != WEIR_OK;
        load.num_errors += weir_event_sync(load.events[(i + 1) % 2]) != WEIR_OK;
    }
    return unused;
}

static void start_load(void) {
    load.stream = test_stream();
    load.kernel = test_kernel("sleep_ms");
    load.is_stopping = false;
    load.num_launches = 0;
    for (size_t i = 0; i < 2; i++)
        OK(weir_event_create(t.context, NULL, &load.events[i]));
    assert_int_equal(pthread_create(&load.thread, NULL, feed, NULL), 0);
    EVENTUALLY(load.num_launches > 0);
}

static void stop_load(void) {
    const unsigned before = load.num_launches;
    EVENTUALLY(load.num_launches > before + 1);
    load.is_stopping = true;
    pthread_join(load.thread, NULL);
    weir_clear(&load.stream);
    weir_clear(&load.events[0]);
    weir_clear(&load.events[1]);
    assert_int_equal(load.num_errors, 0);
}

/* The calls that wait for the device, if weir makes them while it has work there. */
static _Atomic(const weir__device *) device;
static atomic_uint num_quiet_calls, num_busy_calls;

static void note_call(void) {
    weir__schedule_lock();
    ++*(device && device->entries ? &num_busy_calls : &num_quiet_calls);
    weir__schedule_unlock();
}

static CUresult free_host(void *host) {
    note_call();
    return test_real_driver->MemFreeHost(host);
}

static CUresult destroy_array(CUarray array) {
    note_call();
    return test_real_driver->ArrayDestroy(array);
}

static CUresult load_kernels(CUmodule *out, const weir_kernels *kernels) {
    note_call();
    return test_real_driver->ModuleLoadKernels(out, kernels);
}

static CUresult unload(CUmodule module) {
    note_call();
    return test_real_driver->ModuleUnload(module);
}

static void noting(weir__driver *table) {
    table->MemFreeHost = free_host;
    table->ArrayDestroy = destroy_array;
    table->ModuleLoadKernels = load_kernels;
    table->ModuleUnload = unload;
}

static void start_noting(void) {
    start_load();
    device = t.context->shared;
    num_quiet_calls = num_busy_calls = 0;
}

static void begin(const weir_context_options *options) {
    test_use_driver(noting, options);
    start_noting();
}

static void end(void) {
    stop_load();
    assert_true(num_quiet_calls > 0);
    assert_int_equal(num_busy_calls, 0);
}

TEST(pinned_buffers_of_growing_sizes_stay_near_the_limit) {
    const uint64_t limit = 64 * WEIR__MIB;
    begin(WEIR_CONTEXT_OPTIONS(.cache_limit_bytes = limit));
    for (size_t size = 4 * WEIR__MIB; size < 24 * WEIR__MIB; size += size / 6) {
        weir_buffer *buffer;
        OK(weir_buffer_create(t.context, WEIR_BUFFER_OPTIONS(.size = size, .is_pinned = true),
                              &buffer));
        weir_release(buffer);
    }
    EVENTUALLY(test_stats().cached_bytes <= limit);
    end();
}

TEST(emptied_arrays_do_not_pile_up) {
    enum { COUNT = 5000 };
    /* The driver would make each of them wait for a kernel. */
    test_skip_if_launches_block();
    begin(WEIR_CONTEXT_OPTIONS(.cache_limit_bytes = 1));
    for (uint32_t i = 0; i < COUNT; i++) {
        weir_array *array;
        OK(weir_array_create(
            t.context,
            WEIR_ARRAY_OPTIONS(.width = 1 + i % 100, .height = 1 + i / 100, .num_channels = 1),
            &array));
        weir_release(array);
    }
    EVENTUALLY(test_stats().dead_objects < 4096);
    end();
}

static weir_module *new_module(void) {
    weir_module *module;
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.kernels = &test_kernels), &module));
    return module;
}

TEST(released_modules_do_not_pile_up) {
    weir_module *modules[70];
    test_use_driver(noting, NULL);
    for (size_t i = 0; i < WEIR__COUNT(modules); i++)
        modules[i] = new_module();
    start_noting();
    for (size_t i = 0; i < WEIR__COUNT(modules); i++)
        weir_release(modules[i]);
    EVENTUALLY(test_stats().dead_objects < 64);
    end();
}

TEST(a_kernel_that_waits_for_other_work_outlasts_a_full_pause) {
    test_skip_if_launches_block();
    weir_buffer *large;
    test_use_context(WEIR_CONTEXT_OPTIONS(.cache_limit_bytes = 1));
    WEIR_AUTO weir_stream *endless = test_stream();
    OK(weir_buffer_create(t.context,
                          WEIR_BUFFER_OPTIONS(.size = 100 * WEIR__MIB, .is_pinned = true), &large));
    test_hold *hold = test_hold_device(endless);
    weir_release(large);
    EVENTUALLY(t.context->shared->pause == WEIR__DRAINING);
    OK(weir_launch(t.stream, test_kernel("nothing"), NULL, NULL, 0));
    OK(weir_stream_sync(t.stream));
    assert_int_equal(test_stats().full_pauses, 1);
    assert_true(test_stats().cached_bytes >= 100 * WEIR__MIB);
    test_open(hold);
    EVENTUALLY(test_stats().cached_bytes == 0);
}

static void expect_working(weir_module *module) {
    WEIR_AUTO weir_kernel *add = NULL;
    WEIR_AUTO weir_buffer *sum = test_buffer_of(&(uint32_t){40}, 4);
    OK(weir_module_get_kernel(module, "add", &add));
    OK(weir_launch(t.stream, add, NULL,
                   WEIR_ARGS(weir_arg_buffer(sum), weir_arg_u32(1), weir_arg_u32(2))));
    assert_int_equal(test_read_u32(sum), 42);
    weir_release(module);
}

TEST(a_module_is_loaded_at_a_quiet_moment) {
    begin(NULL);
    expect_working(new_module());
    end();
}

typedef struct loaded {
    int num_calls;
    weir_status status;
    weir_module *module;
    char detail[256];
} loaded;

static void take_module(weir_status status, weir_module *module, void *data) {
    loaded *self = data;
    *self = (loaded){self->num_calls + 1, status, module};
    snprintf(self->detail, sizeof self->detail, "%s", weir_last_error());
}

TEST(a_loop_loads_a_module_without_waiting) {
    test_skip_if_launches_block();
    loaded result = {0};
    test_loop loop;
    test_loop_open(&loop, NULL);
    test_hold *hold = test_hold_device(t.stream);
    OK(weir_module_load(loop.weir, WEIR_MODULE_OPTIONS(.kernels = &test_kernels), take_module,
                        &result));
    uv_run(&loop.uv, UV_RUN_NOWAIT);
    assert_int_equal(result.num_calls, 0);
    test_open(hold);
    test_loop_run(&loop);
    assert_int_equal(result.num_calls, 1);
    OK(result.status);
    expect_working(result.module);
    test_loop_close(&loop);
}

TEST(a_load_that_fails_tells_its_callback_why) {
    loaded result = {0};
    test_loop loop;
    char path[] = "/no/such/module";
    test_loop_open(&loop, NULL);
    OK(weir_module_load(loop.weir, WEIR_MODULE_OPTIONS(.path = path, .label = "filters"),
                        take_module, &result));
    memset(path, 'x', sizeof path - 1);
    test_loop_run(&loop);
    test_loop_close(&loop);
    assert_int_equal(result.num_calls, 1);
    assert_int_equal(result.status, t.is_gpu ? WEIR_ERR_NOT_FOUND : WEIR_ERR_UNSUPPORTED);
    assert_null(result.module);
    assert_non_null(strstr(result.detail, "weir_module_load \"filters\""));
    assert_non_null(strstr(result.detail, t.is_gpu ? "/no/such/module" : "weir_add_kernels"));
}

TEST(a_load_whose_loop_has_gone_leaks_nothing) {
    loaded result = {0};
    weir_loop *loop;
    const uint64_t before = test_stats().live_handles;
    OK(weir_loop_create_pollable(t.context, NULL, &loop));
    OK(weir_module_load(loop, WEIR_MODULE_OPTIONS(.kernels = &test_kernels), take_module, &result));
    weir_release(loop);
    EVENTUALLY(test_stats().live_handles == before);
    assert_int_equal(result.num_calls, 0);
}

static void count_end(void *num_ended) {
    ++*(atomic_int *)num_ended;
}

TEST(released_contexts_end) {
    static atomic_int num_ended;
    weir_context *contexts[4];
    CUcontext native;
    OK(weir_context_get_native(t.context, &native));
    for (size_t i = 0; i < WEIR__COUNT(contexts); i++)
        OK(weir_context_wrap(native, WEIR_CONTEXT_OPTIONS(.num_streams = 1),
                             WEIR_WRAP_OPTIONS(.destroy = count_end, .destroy_data = &num_ended),
                             &contexts[i]));
    start_load();
    for (size_t i = 0; i < WEIR__COUNT(contexts); i++)
        weir_release(contexts[i]);
    EVENTUALLY(num_ended == WEIR__COUNT(contexts));
    stop_load();
}

TEST(contexts_that_all_want_a_short_pause_do_not_keep_one_going) {
    test_skip_if_launches_block();
    weir_context *contexts[4];
    weir_module *modules[WEIR__COUNT(contexts)][8];
    for (size_t i = 0; i < WEIR__COUNT(contexts); i++) {
        OK(weir_context_create(WEIR_CONTEXT_OPTIONS(.num_streams = 1), &contexts[i]));
        for (size_t j = 0; j < 8; j++)
            OK(weir_module_create(contexts[i], WEIR_MODULE_OPTIONS(.kernels = &test_kernels),
                                  &modules[i][j]));
    }
    WEIR_AUTO weir_stream *endless = test_stream();
    test_hold *hold = test_hold_device(endless);
    for (size_t i = 0; i < WEIR__COUNT(contexts); i++)
        for (size_t j = 0; j < 8; j++)
            weir_release(modules[i][j]);
    const uint64_t first = t.context->shared->num_drains;
    EVENTUALLY(t.context->shared->num_drains >= first + 2);
    OK(weir_launch(t.stream, test_kernel("nothing"), NULL, NULL, 0));
    OK(weir_stream_sync(t.stream));
    test_open(hold);
    for (size_t i = 0; i < WEIR__COUNT(contexts); i++)
        weir_release(contexts[i]);
}

/* Each small block counts as 64 KiB, which takes the cache past its limit although its bytes do
 * not. */
TEST(small_and_large_pinned_blocks_together_are_brought_within_the_limit) {
    weir_buffer *buffers[201];
    test_use_context(WEIR_CONTEXT_OPTIONS(.cache_limit_bytes = 64 * WEIR__MIB));
    for (size_t i = 0; i < WEIR__COUNT(buffers); i++)
        OK(weir_buffer_create(
            t.context, WEIR_BUFFER_OPTIONS(.size = i ? 4096 : 60 * WEIR__MIB, .is_pinned = true),
            &buffers[i]));
    for (size_t i = 0; i < WEIR__COUNT(buffers); i++)
        weir_release(buffers[i]);
    EVENTUALLY(weir__cache_need(t.context) == WEIR__NOT_NEEDED);
}

static unsigned count_step_threads(void) {
    weir__pool *pool = &t.context->executor.step_pool;
    pthread_mutex_lock(&pool->lock);
    const unsigned count = pool->num_threads;
    pthread_mutex_unlock(&pool->lock);
    return count;
}

TEST(idle_workers_leave_and_come_back) {
    for (int burst = 0; burst < 2; burst++) {
        test_hold *holds[8];
        for (size_t i = 0; i < WEIR__COUNT(holds); i++) {
            WEIR_AUTO weir_stream *stream = test_stream();
            holds[i] = test_hold_stream(stream);
            EVENTUALLY(test_is_reached(holds[i]));
        }
        assert_true(count_step_threads() >= WEIR__COUNT(holds));
        for (size_t i = 0; i < WEIR__COUNT(holds); i++)
            test_open(holds[i]);
        EVENTUALLY(burst || count_step_threads() == 1);
    }
}

static void count_slowly(weir_status status, void *count) {
    OK(status);
    ++*(int *)count;
    weir__sleep(20 * WEIR__US);
}

TEST(a_flood_of_callbacks_takes_several_turns_of_the_loop) {
    enum { COUNT = 500 };
    int count = 0;
    WEIR_AUTO weir_loop *loop = NULL;
    OK(weir_loop_create_pollable(t.context, NULL, &loop));
    for (int i = 0; i < COUNT; i++)
        OK(weir_stream_notify(t.stream, loop, count_slowly, &count));
    OK(weir_stream_sync(t.stream));
    while (count < COUNT) {
        const int before = count;
        assert_int_equal(poll(&(struct pollfd){weir_loop_get_fd(loop), POLLIN}, 1, 0), 1);
        OK(weir_loop_dispatch(loop));
        assert_in_range(count - before, 1, 50);
    }
}

TEST_MAIN(CASE(pinned_buffers_of_growing_sizes_stay_near_the_limit),
          CASE(emptied_arrays_do_not_pile_up), CASE(released_modules_do_not_pile_up),
          CASE(a_kernel_that_waits_for_other_work_outlasts_a_full_pause),
          CASE(a_module_is_loaded_at_a_quiet_moment), CASE(a_loop_loads_a_module_without_waiting),
          CASE(a_load_that_fails_tells_its_callback_why),
          CASE(a_load_whose_loop_has_gone_leaks_nothing), CASE(released_contexts_end),
          CASE(contexts_that_all_want_a_short_pause_do_not_keep_one_going),
          CASE(small_and_large_pinned_blocks_together_are_brought_within_the_limit),
          CASE(idle_workers_leave_and_come_back),
          CASE(a_flood_of_callbacks_takes_several_turns_of_the_loop))
