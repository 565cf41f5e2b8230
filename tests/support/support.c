#include "support/support.h"

#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <weir/cuda.h>

#include "core/context.h"
#include "test_kernels.h"

enum { MAX_HOLDS = 128, MAX_KERNELS = 16 };

#define PATIENCE_NS (20000 * WEIR__MS)

struct test_hold {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    bool is_open;
    atomic_bool is_reached;
    bool has_expired;
    weir_buffer *flag; /* What its kernel waits for, if it has one. */
    uint64_t deadline; /* The kernel gives up no sooner. */
};

test_fixture t;

static weir_context *anchor;
static test_hold holds[MAX_HOLDS];
static size_t num_holds;
static weir_module *module;
static weir_kernel *kernels[MAX_KERNELS];
static bool is_entered;

/* Starting a GPU's primary context takes long, so a raw reference keeps it up between tests. */
bool test_begin(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    if (weir_context_create(NULL, &anchor) != WEIR_OK) {
        /* The CPU device is never missing, so a skip would hide a fault. */
        const char *device = getenv("WEIR_DEVICE");
        const bool is_cpu = device && strcmp(device, "cpu") == 0;
        printf("%s: %s\n", is_cpu ? "failed" : "skipped", weir_last_error());
        if (is_cpu)
            exit(EXIT_FAILURE);
        return false;
    }
    CUcontext native;
    if (!anchor->info.is_cpu)
        anchor->cu->DevicePrimaryCtxRetain(&native, anchor->device);
    weir_clear(&anchor);
    weir_wait_for_teardown();
    return true;
}

static void open_fixture(const weir_context_options *options) {
    OK(weir_context_create(options, &t.context));
    OK(weir_stream_create(t.context, WEIR_STREAM_OPTIONS(.label = "main"), &t.stream));
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.kernels = &test_kernels), &module));
    t.cu = t.context->cu;
    t.is_gpu = !t.context->info.is_cpu;
}

/* All that keeps the context alive, but for the fixture's own reference. */
static uint64_t count_other_holders(void) {
    return t.context->num_holders - 1 + t.context->handle.references - 1;
}

/* Gives the number of handles that the test leaked. */
static uint64_t close_fixture(void) {
    for (size_t i = 0; i < num_holds; i++) {
        test_open(&holds[i]);
        weir_clear(&holds[i].flag);
    }
    if (is_entered)
        test_raw_leave();
    for (size_t i = 0; i < MAX_KERNELS; i++)
        weir_clear(&kernels[i]);
    weir_clear(&module);
    weir_clear(&t.stream);
    if (!t.context)
        return 0;
    (void)weir_context_sync(t.context);
    /* The driver lets go of a raw graph's references in its own time, and one is the context. */
    uint64_t deadline = test_deadline();
    while (count_other_holders() && !test_is_past(deadline))
        test_sleep();
    uint64_t leaked = count_other_holders();
    weir_clear(&t.context);
    weir_wait_for_teardown();
    return leaked;
}

/* cmocka's own handler says nothing of where, and nothing at all for another thread. */
static void print_crash(int number) {
    void *frames[48];
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the process has already crashed. */
    backtrace_symbols_fd(frames, backtrace(frames, 48), STDERR_FILENO);
    signal(number, SIG_DFL);
}

void test_catch_crashes(void) {
    signal(SIGSEGV, print_crash);
}

int test_setup(void **state) {
    (void)state;
    test_catch_crashes();
    num_holds = 0;
    open_fixture(NULL);
    return 0;
}

/*
 * A test's own context ends only once its maintenance thread has released the last work, so this
 * waits.
 */
static bool are_all_blocks_freed(void) {
    for (uint64_t deadline = test_deadline();; test_sleep()) {
        weir_wait_for_teardown();
        /* This succeeds only when no block is in use. */
        if (weir_set_allocator(NULL, NULL) == WEIR_OK)
            return true;
        if (test_is_past(deadline))
            return false;
    }
}

int test_teardown(void **state) {
    (void)state;
    static bool has_leaked;
    test_catch_crashes();
    uint64_t leaked = close_fixture();
    bool has_expired = false;
    for (size_t i = 0; i < num_holds; i++)
        has_expired |= holds[i].has_expired;
    if (has_expired)
        print_error("a hold gave up: some call waited for the stream\n");
    if (leaked)
        print_error("%llu handles leaked\n", (unsigned long long)leaked);
    /* One leak would fail every later test. */
    bool is_leaking = !has_leaked && !are_all_blocks_freed();
    if (is_leaking)
        print_error("%s\n", weir_last_error());
    has_leaked |= is_leaking;
    return leaked || is_leaking || has_expired ? -1 : 0;
}

void test_use_context(const weir_context_options *options) {
    assert_int_equal(close_fixture(), 0);
    open_fixture(options);
}

const weir__driver *test_real_driver;
static void (*driver_patch)(weir__driver *table);

static const weir__driver *patch_driver(const weir__driver *real) {
    static weir__driver table;
    test_real_driver = real;
    table = *real;
    driver_patch(&table);
    return &table;
}

void test_use_driver(void (*patch)(weir__driver *table), const weir_context_options *options) {
    driver_patch = patch;
    weir__driver_set_wrapper(patch_driver);
    test_use_context(options);
    weir__driver_set_wrapper(NULL);
}

void test_expect(weir_status got, weir_status want, const char *const *words, const char *file,
                 int line) {
    bool is_right = got == want;
    for (const char *const *word = words; is_right && *word; word++)
        is_right = strstr(weir_last_error(), *word) != NULL;
    if (is_right)
        return;
    print_error("expected %s", weir_status_name(want));
    for (; *words; words++)
        print_error(" \"%s\"", *words);
    print_error(", but got %s: %s\n", weir_status_name(got), got ? weir_last_error() : "");
    _fail(file, line);
}

void test_skip_under_sanitizer(void) {
    char line[512];
    bool is_loaded = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    while (fgets(line, sizeof line, maps))
        is_loaded |= strstr(line, "libsanitizer-collection") != NULL;
    fclose(maps);
    if (is_loaded)
        skip();
}

void test_skip_if_launches_block(void) {
    const char *value = getenv("CUDA_LAUNCH_BLOCKING");
    if (value && strcmp(value, "1") == 0)
        skip();
    test_skip_under_sanitizer();
}

uint64_t test_deadline(void) {
    return weir__now() + PATIENCE_NS;
}

bool test_is_past(uint64_t deadline) {
    return weir__now() > deadline;
}

void test_sleep(void) {
    weir__sleep(200 * WEIR__US);
}

static void wait_until_open(void *data) {
    test_hold *hold = data;
    uint64_t deadline = test_deadline();
    pthread_mutex_lock(&hold->lock);
    hold->is_reached = true;
    while (!hold->is_open && !test_is_past(deadline))
        weir__cond_wait_until(&hold->opened, &hold->lock, deadline);
    hold->has_expired |= !hold->is_open;
    pthread_mutex_unlock(&hold->lock);
}

static test_hold *new_hold(void) {
    assert_true(num_holds < MAX_HOLDS);
    test_hold *hold = &holds[num_holds++];
    *hold = (test_hold){0};
    weir__mutex_init(&hold->lock);
    weir__cond_init(&hold->opened);
    return hold;
}

test_hold *test_hold_stream(weir_stream *stream) {
    test_hold *hold = new_hold();
    OK(weir_host_launch(stream, wait_until_open, hold, 0));
    return hold;
}

test_hold *test_hold_device(weir_stream *stream) {
    test_skip_if_launches_block();
    test_hold *hold = new_hold();
    hold->deadline = test_deadline();
    OK(weir_buffer_create(t.context, WEIR_BUFFER_OPTIONS(.size = 4, .is_pinned = true),
                          &hold->flag));
    atomic_store((atomic_uint *)weir_buffer_get_host(hold->flag), 0);
    OK(weir_launch(stream, test_kernel("await"), NULL, WEIR_ARGS(weir_arg_buffer(hold->flag))));
    return hold;
}

void test_hand_out(weir_stream *stream) {
    CUstream native;
    test_skip_if_launches_block();
    OK(weir_stream_get_native(stream, &native));
}

test_hold *test_hold_at_gate(weir_stream *stream) {
    test_hand_out(stream);
    return test_hold_stream(stream);
}

bool test_is_reached(test_hold *hold) {
    return hold->is_reached;
}

void test_open(test_hold *hold) {
    pthread_mutex_lock(&hold->lock);
    if (hold->flag && !hold->is_open) {
        hold->has_expired = test_is_past(hold->deadline);
        atomic_store((atomic_uint *)weir_buffer_get_host(hold->flag), 1);
    }
    hold->is_open = true;
    pthread_cond_broadcast(&hold->opened);
    pthread_mutex_unlock(&hold->lock);
}

weir_kernel *test_kernel(const char *name) {
    size_t i = 0;
    while (kernels[i] && strcmp(weir_get_label(kernels[i]), name) != 0)
        assert_true(++i < MAX_KERNELS);
    if (!kernels[i])
        OK(weir_module_get_kernel(module, name, &kernels[i]));
    return kernels[i];
}

void test_raw_enter(void) {
    CU_OK(t.cu->CtxPushCurrent(t.context->native));
    is_entered = true;
}

void test_raw_leave(void) {
    CUcontext popped;
    is_entered = false;
    t.cu->CtxPopCurrent(&popped);
}
