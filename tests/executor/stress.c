/* Many busy streams at once. */
#include <pthread.h>
#include <stdlib.h>

#include "support/loop.h"

enum { NUM_THREADS = 4, STREAMS_EACH = 16, ROUNDS = 6 };

typedef struct job {
    weir_stream *stream;
    weir_buffer *buffer;
    weir_graph_exec *exec;
    uint32_t *in;
    uint32_t *out;
    uint32_t count;
    uint32_t round;
    int num_notified;
} job;

static weir_kernel *add;

static void produce(void *data) {
    job *self = data;
    self->round++;
    for (uint32_t i = 0; i < self->count; i++)
        self->in[i] = self->round * self->count + i;
}

static weir_status verify(void *data) {
    const job *self = data;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->out[i] != self->round * self->count + i + (i < 64))
            return WEIR_ERR_STEP_FAILED;
    return WEIR_OK;
}

static void count_success(weir_status status, void *data) {
    ((job *)data)->num_notified += status == WEIR_OK;
}

/* These return true on failure, and assert nothing: they run on other threads. */
static bool enqueue_round(job *j, weir_loop *loop) {
    size_t size = j->count * sizeof(uint32_t);
    return weir_host_launch(j->stream, produce, j, 0) ||
           weir_copy(j->stream, weir_span_buffer(j->buffer), weir_span_host(j->in, size)) ||
           weir_launch(j->stream, add, WEIR_LAUNCH_OPTIONS(.threads = {64}),
                       WEIR_ARGS(weir_arg_buffer(j->buffer), weir_arg_u32(64), weir_arg_u32(1))) ||
           weir_copy(j->stream, weir_span_host(j->out, size), weir_span_buffer(j->buffer)) ||
           weir_host_step(j->stream, WEIR_STEP_OPTIONS(.run = verify, .data = j, .loop = loop));
}

static bool prepare(job *j, uint32_t index, weir_loop *loop) {
    WEIR_AUTO weir_graph *graph = NULL;
    j->count = (64U << index % 13) + index;
    j->in = calloc(j->count, sizeof(uint32_t));
    j->out = calloc(j->count, sizeof(uint32_t));
    return weir_stream_create(t.context, NULL, &j->stream) ||
           weir_buffer_create(t.context, WEIR_BUFFER_OPTIONS(.size = j->count * sizeof(uint32_t)),
                              &j->buffer) ||
           weir_capture_begin(j->stream, NULL) || enqueue_round(j, loop) ||
           weir_capture_end(j->stream, &graph) || weir_graph_instantiate(graph, NULL, &j->exec);
}

static pthread_barrier_t all_prepared;

static void *drive(void *data) {
    uint32_t first = *(uint32_t *)data;
    job jobs[STREAMS_EACH] = {0};
    uv_loop_t uv;
    weir_loop *loop = NULL;
    uv_loop_init(&uv);
    bool has_failed = weir_loop_create(t.context, &uv, NULL, &loop);
    for (uint32_t i = 0; i < STREAMS_EACH; i++)
        has_failed |= prepare(&jobs[i], first + i, i % 2 ? loop : NULL);
    pthread_barrier_wait(&all_prepared);
    for (int n = 0; n < ROUNDS * STREAMS_EACH && !has_failed; n++) {
        job *j = &jobs[n % STREAMS_EACH];
        has_failed = (n / STREAMS_EACH % 2 ? weir_graph_launch(j->stream, j->exec) != WEIR_OK
                                           : enqueue_round(j, NULL)) ||
                     weir_stream_notify(j->stream, loop, count_success, j);
        uv_run(&uv, UV_RUN_NOWAIT);
    }
    if (has_failed)
        print_error("%s\n", weir_last_error());
    for (uint32_t i = 0; i < STREAMS_EACH; i++) {
        weir_release(jobs[i].stream);
        weir_release(jobs[i].buffer);
        weir_release(jobs[i].exec);
    }
    weir_release(loop);
    uv_run(&uv, UV_RUN_DEFAULT);
    has_failed |= uv_loop_close(&uv) != 0;
    for (uint32_t i = 0; i < STREAMS_EACH; i++) {
        has_failed |= jobs[i].num_notified != ROUNDS || jobs[i].round != ROUNDS;
        free(jobs[i].in);
        free(jobs[i].out);
    }
    return has_failed ? NULL : data;
}

static void check_all_streams(void) {
    pthread_t threads[NUM_THREADS];
    uint32_t firsts[NUM_THREADS];
    void *results[NUM_THREADS];
    add = test_kernel("add");
    pthread_barrier_init(&all_prepared, NULL, NUM_THREADS);
    for (uint32_t i = 0; i < NUM_THREADS; i++) {
        firsts[i] = i * STREAMS_EACH;
        pthread_create(&threads[i], NULL, drive, &firsts[i]);
    }
    for (int i = 0; i < NUM_THREADS; i++)
        pthread_join(threads[i], &results[i]);
    for (int i = 0; i < NUM_THREADS; i++)
        assert_non_null(results[i]);
}

TEST(sixty_four_streams_run_steps_and_staged_copies) {
    check_all_streams();
}

TEST(they_also_run_with_the_fewest_threads) {
    test_use_context(WEIR_CONTEXT_OPTIONS(.num_copy_threads = 1, .max_step_threads = 1));
    check_all_streams();
}

TEST(they_also_run_with_many_copy_threads) {
    test_use_context(WEIR_CONTEXT_OPTIONS(.num_copy_threads = 16));
    check_all_streams();
}

TEST_MAIN(CASE(sixty_four_streams_run_steps_and_staged_copies),
          CASE(they_also_run_with_the_fewest_threads), CASE(they_also_run_with_many_copy_threads))
