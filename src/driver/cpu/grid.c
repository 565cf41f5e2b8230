#include "driver/cpu/grid.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "compile/names.h"
#include "driver/cpu/block.h"
#include "driver/cpu/fiber.h"

/* The longest that a sleeping kernel takes to notice a fault. */
#define MAX_SLEEP_NS (5 * WEIR__MS)

/* The kernel that this thread is in. */
static _Thread_local struct {
    cpu_node *node;
    const cpu_launch *work; /* NULL outside one. */
    weir_cpu_block block;
} running;

/* The program's AddressSanitizer has this, whether or not weir was built with it. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): its own name. */
void __asan_set_error_report_callback(void (*callback)(const char *report))
    __attribute__((weak, visibility("default")));

/*
 * Runs on the faulting thread, after a report of a bad access or a segfault. The report's stack
 * names the kernel only given symbols and a symbolizer. It may be in a signal handler, so no FILE.
 */
static void name_culprit(const char *report) {
    (void)report;
    if (!running.work)
        return;
    char name[400];
    char line[512];
    const uint32_t *at = running.block.block_index;
    weir__print_symbol(running.work->kernel->name, &(weir__text){name, sizeof name});
    snprintf(line, sizeof line,
             "weir: this error is in kernel \"%s\", block (%u, %u, %u), on the CPU device\n", name,
             at[0], at[1], at[2]);
    (void)!write(STDERR_FILENO, line, strlen(line));
}

/* There is room for one callback. Setting it this early lets the program's own replace it. */
__attribute__((constructor(101))) static void watch_reports(void) {
    if (__asan_set_error_report_callback)
        __asan_set_error_report_callback(name_culprit);
}

/* Faults. */

const char *weir__cpu_CtxGetFaultText(CUcontext context) {
    return context->fault ? context->fault_text : "";
}

/* With the lock. `reason` may be NULL. */
static void set_fault(CUresult fault, const char *reason) {
    CUcontext context = running.node->run.context;
    const uint32_t *at = running.block.block_index;
    weir__text text = {context->fault_text, sizeof context->fault_text};
    if (context->fault)
        return;
    if (reason) {
        char name[64];
        weir__print_symbol(running.work->kernel->name, &(weir__text){name, sizeof name});
        weir__print(&text, "in kernel \"%s\", block (%u, %u, %u): %s", name, at[0], at[1], at[2],
                    reason);
    }
    context->fault = fault;
    weir__cpu_announce_change();
}

static void fail(const char *reason) {
    weir__cpu_lock();
    set_fault(CUDA_ERROR_LAUNCH_FAILED, reason);
    weir__cpu_unlock();
}

static void trap(void) {
    fail(NULL);
    weir__cpu_leave_block();
}

static void fail_assert(const char *text, const char *file, uint32_t line) {
    char reason[128];
    const char *slash = strrchr(file, '/');
    snprintf(reason, sizeof reason, "%s:%u: assert(%s) failed", slash ? slash + 1 : file, line,
             text);
    weir__cpu_lock();
    set_fault(CUDA_ERROR_ASSERT, reason);
    weir__cpu_unlock();
    weir__cpu_leave_block();
}

/* Time. */

/* A fault ends every kernel of its context. One that runs for long comes by here. */
static uint64_t time_ns(void) {
    if (weir__cpu_is_dropped(running.node))
        weir__cpu_leave_block();
    return weir__now();
}

static void sleep_ns(uint64_t nanoseconds) {
    const uint64_t start = time_ns();
    for (uint64_t slept = 0; slept < nanoseconds; slept = time_ns() - start) {
        const struct timespec nap = {.tv_nsec = (long)WEIR__MIN(nanoseconds - slept, MAX_SLEEP_NS)};
        nanosleep(&nap, NULL);
    }
}

/* Shared memory. Each variable is an allocation, so that AddressSanitizer sees an overrun. */

static void *new_shared(uint64_t size) {
    weir__cpu_lock();
    void *bytes = weir__cpu_module_allocate(running.work->module, size);
    weir__cpu_unlock();
    if (bytes)
        return bytes;
    fail("there is no memory for a __shared__ variable");
    weir__cpu_leave_block();
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): its own name. */
void __lsan_ignore_object(const void *object) __attribute__((weak, visibility("default")));

static pthread_key_t dynamic_key;
static bool has_dynamic_key;

static void create_dynamic_key(void) {
    has_dynamic_key = pthread_key_create(&dynamic_key, free) == 0;
}

/* Kernels keep its address, so a host thread has one, of the largest size, for all its life. */
static void *get_dynamic_shared(uint32_t usable) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local uint32_t was_usable = UINT32_MAX;
    const size_t size = CPU_LIMIT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    pthread_once(&once, create_dynamic_key);
    if (!has_dynamic_key)
        return NULL;
    void *bytes = pthread_getspecific(dynamic_key);
    if (!bytes && posix_memalign(&bytes, CPU_SHARED_ALIGNMENT, size) != 0)
        return NULL;
    if (pthread_setspecific(dynamic_key, bytes) != 0) {
        free(bytes);
        return NULL;
    }
    /* The key frees it, but LeakSanitizer can miss the keys of a thread that outlives main(). */
    if (was_usable == UINT32_MAX && __lsan_ignore_object)
        __lsan_ignore_object(bytes);
    if (usable != was_usable)
        weir__cpu_limit_access(bytes, was_usable = usable, size);
    weir__cpu_PoisonMemory((uintptr_t)bytes, usable);
    return bytes;
}

/* Cooperative launches. */

/* With the lock. */
static void check_grid_can_meet(void) {
    const cpu_node *node = running.node;
    if (node->run.num_ended && node->run.num_arrivals % running.work->num_blocks)
        set_fault(CUDA_ERROR_LAUNCH_FAILED, "not all blocks reach a barrier of the grid");
}

static void sync_grid(void) {
    cpu_node *node = running.node;
    weir__cpu_lock();
    const uint64_t goal = weir__round_up(++node->run.num_arrivals, running.work->num_blocks);
    if (!running.work->groups.is_cooperative)
        set_fault(CUDA_ERROR_LAUNCH_FAILED, "a barrier of the grid needs is_cooperative");
    check_grid_can_meet();
    if (node->run.num_arrivals == goal)
        weir__cpu_announce_change();
    while (node->run.num_arrivals < goal && !weir__cpu_is_dropped(node))
        weir__cpu_await_change();
    weir__cpu_unlock();
    if (weir__cpu_is_dropped(node))
        weir__cpu_leave_block();
}

static void end_cooperation(void) {
    weir__cpu_lock();
    running.node->run.num_ended++;
    check_grid_can_meet();
    weir__cpu_unlock();
}

/* Blocks. */

/* A kernel loads x and y as one word, which would have to wait for two separate stores. */
static void set_block_index(weir_cpu_block *block, uint32_t x, uint32_t y, uint32_t z) {
    typedef uint32_t pair __attribute__((vector_size(2 * sizeof(uint32_t))));
    memcpy(block->block_index, &(pair){x, y}, sizeof(pair));
    block->block_index[2] = z;
}

static void take_blocks(weir_cpu_block *block, void **args) {
    cpu_node *node = running.node;
    const cpu_launch *work = running.work;
    uint8_t sms[CPU_NUM_SMS];
    const uint32_t num_sms = weir__cpu_list_sms(&node->sms, sms);
    while (!weir__cpu_is_dropped(node)) {
        const uint64_t first = atomic_fetch_add(&node->run.next_block, work->blocks_per_batch);
        const uint64_t end = WEIR__MIN(first + work->blocks_per_batch, work->num_blocks);
        if (first >= end)
            return;
        const uint64_t row = first / work->grid_size[0];
        uint32_t x = (uint32_t)(first % work->grid_size[0]);
        uint32_t y = (uint32_t)(row % work->grid_size[1]);
        uint32_t z = (uint32_t)(row / work->grid_size[1]);
        uint32_t sm = (uint32_t)(first % num_sms);
        for (uint64_t i = first; i < end; i++) {
            set_block_index(block, x, y, z);
            block->sm = sms[sm];
            sm = sm + 1 < num_sms ? sm + 1 : 0;
            work->kernel->run_block(block, args);
            if (block->has_waited)
                weir__cpu_finish_block();
            if (work->groups.is_cooperative)
                end_cooperation();
            if (++x < work->grid_size[0])
                continue;
            x = 0;
            y = y + 1 < work->grid_size[1] ? y + 1 : 0;
            z += y == 0;
        }
    }
}

void weir__cpu_run_blocks(cpu_node *node) {
    static const cpu_block_hooks hooks = {take_blocks, sync_grid, fail};
    cpu_launch *work = weir__cpu_data(node);
    const uint32_t *sizes = work->kernel->param_sizes;
    void *args[CPU_MAX_PARAMS];
    for (size_t i = 0, offset = 0; sizes[i];
         offset += weir__round_up(sizes[i++], CPU_ARG_ALIGNMENT))
        args[i] = work->args + offset;

    weir_cpu_block *block = &running.block;
    running.node = node;
    running.work = work;
    *block = (weir_cpu_block){.trap = trap,
                              .time_ns = time_ns,
                              .sleep_ns = sleep_ns,
                              .globals = weir__cpu_module_globals(work->module),
                              .dynamic_shared = get_dynamic_shared(work->shared_bytes),
                              .new_shared = new_shared,
                              .fail_assert = fail_assert,
                              .is_cooperative = work->groups.is_cooperative};
    memcpy(block->cluster_size, work->groups.cluster_size, sizeof block->cluster_size);
    memcpy(block->grid_size, work->grid_size, sizeof block->grid_size);
    memcpy(block->block_size, work->block_size, sizeof block->block_size);
    if (block->dynamic_shared)
        weir__cpu_serve_blocks(work->kernel, block, args, &hooks);
    else
        fail("there is no memory for its shared memory");
    running.work = NULL;
}
