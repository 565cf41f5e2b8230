/* What a barrier costs each thread on the CPU device, whichever device the other benchmarks use. */
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "barrier_kernels.h"
#include "bench.h"

/* So few blocks that one core runs them all. */
enum { THREADS = 256, NUM_BLOCKS = 16, NUM_BARRIERS = 100, STACK_BYTES = 65536 + 320 };

typedef struct barriers {
    weir_stream *stream;
    weir_kernel *kernel;
    weir_buffer *out; /* Pinned. */
    char *stacks;
} barriers;

/* The baseline's block. makecontext() passes no pointer. */
static struct {
    ucontext_t home, threads[THREADS];
    uint32_t ring[2][THREADS], out[THREADS];
} block;

static void check_and_clear(uint32_t *out, size_t count) {
    for (size_t i = 0; i < count; out[i++] = 0)
        bench_expect_count(out[i], (i + NUM_BARRIERS) % THREADS + NUM_BARRIERS, "a thread's value");
}

static double with_weir(void *state, bench_timer *timer) {
    const barriers *s = state;
    bench_start(timer);
    OK(weir_launch(s->stream, s->kernel,
                   WEIR_LAUNCH_OPTIONS(.grid = {NUM_BLOCKS}, .block = {THREADS}),
                   WEIR_ARGS(weir_arg_buffer(s->out), weir_arg_u32(NUM_BARRIERS))));
    OK(weir_stream_sync(s->stream));
    const double seconds = bench_stop(timer, (size_t)NUM_BLOCKS * THREADS * NUM_BARRIERS);
    check_and_clear(weir_buffer_get_host(s->out), (size_t)NUM_BLOCKS * THREADS);
    return seconds;
}

/* As in barrier.cu. Each thread hands over straight to the next. */
static void pass_round(int thread) {
    const int next = (thread + 1) % THREADS;
    uint32_t value = (uint32_t)thread;
    for (size_t i = 0; i < NUM_BARRIERS; i++) {
        block.ring[i % 2][thread] = value;
        swapcontext(&block.threads[thread], &block.threads[next]);
        value = block.ring[i % 2][next] + 1;
    }
    block.out[thread] = value;
}

static void make_thread(const barriers *s, size_t index) {
    ucontext_t *thread = &block.threads[index];
    getcontext(thread);
    thread->uc_stack = (stack_t){.ss_sp = s->stacks + index * STACK_BYTES, .ss_size = STACK_BYTES};
    thread->uc_link = index + 1 < THREADS ? thread + 1 : &block.home;
    makecontext(thread, (void (*)(void))pass_round, 1, (int)index);
}

static double with_swapcontext(void *state, bench_timer *timer) {
    bench_start(timer);
    for (size_t i = 0; i < THREADS; i++)
        make_thread(state, i);
    swapcontext(&block.home, &block.threads[0]);
    const double seconds = bench_stop(timer, (size_t)THREADS * NUM_BARRIERS);
    check_and_clear(block.out, THREADS);
    return seconds;
}

void bench_cpu_barrier(bench_result *result) {
#ifdef BENCH_IS_SANITIZED
    result->skipped = "sanitizers cannot follow swapcontext";
    return;
#endif
    WEIR_AUTO weir_context *context = NULL;
    WEIR_AUTO weir_module *module = NULL;
    barriers s = {.stacks = bench_alloc((size_t)THREADS * STACK_BYTES, 0)};
    OK(weir_context_create(WEIR_CONTEXT_OPTIONS(.device = "cpu", .is_private = true), &context));
    OK(weir_module_create(context, WEIR_MODULE_OPTIONS(.kernels = &barrier_kernels), &module));
    OK(weir_module_get_kernel(module, "pass_round", &s.kernel));
    OK(weir_stream_create(context, NULL, &s.stream));
    OK(weir_buffer_create(
        context,
        WEIR_BUFFER_OPTIONS(.size = sizeof(uint32_t[NUM_BLOCKS][THREADS]), .is_pinned = true),
        &s.out));
    bench_compare(&(bench_plan){with_weir, with_swapcontext, .state = &s, .num_rounds = 15},
                  result);
    snprintf(result->note, sizeof result->note, "on the CPU device; the aim is 25 ns or less");
    weir_release(s.out);
    weir_release(s.stream);
    weir_release(s.kernel);
    free(s.stacks);
}
