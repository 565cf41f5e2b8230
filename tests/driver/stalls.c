/* How a stream that waits for the host holds up others, and the calls that wait for the device. */
#include "raw.h"

enum { NUM_QUEUES = 8, NUM_ENTRIES = 1021 };

static CUstream held[NUM_QUEUES];
static CUgraph graph;

static void hold_streams(unsigned count) {
    for (unsigned i = 0; i < count; i++)
        held[i] = raw_stream();
    for (unsigned i = 0; i < count; i++) {
        raw_gate(held[i], i);
        raw_await(i);
    }
}

static void open_streams(unsigned count) {
    for (unsigned i = 0; i < count; i++)
        raw_open(i);
}

/* A macro, so that a failure names the caller's line. */
#define assert_returns(call)                                                                       \
    do {                                                                                           \
        raw_call_start(call);                                                                      \
        EVENTUALLY(raw_call_is_done());                                                            \
        CU_OK(raw_call_finish());                                                                  \
    } while (0)

TEST(seven_held_streams_leave_a_queue_for_another) {
    hold_streams(NUM_QUEUES - 1);
    CU_OK(raw_append(raw.a, 1));
    EVENTUALLY(t.cu->StreamQuery(raw.a) == CUDA_SUCCESS);
    assert_int_equal(raw.words[0], 1);
}

TEST(eight_held_streams_stall_any_other) {
    hold_streams(NUM_QUEUES);
    CU_OK(raw_append(raw.a, 1));
    raw_give_time();
    CU_FAILS(NOT_READY, t.cu->StreamQuery(raw.a));
    open_streams(NUM_QUEUES);
    CU_OK(t.cu->StreamSynchronize(raw.a));
    assert_int_equal(raw.words[0], 1);
}

static CUresult launch_many(CUstream stream, unsigned count) {
    CUresult result = CUDA_SUCCESS;
    uint32_t one = 1;
    /* It counts atomically, as several streams run it at once. */
    for (unsigned i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = raw_launch(stream, "visit", (void *[]){&raw.words, &one, &one});
    return result;
}

static CUresult fill_held_streams_partly(void) {
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; i < NUM_QUEUES && result == CUDA_SUCCESS; i++)
        result = launch_many(held[i], NUM_ENTRIES * 2 / 3);
    return result;
}

static CUresult fill_another_stream_partly(void) {
    return launch_many(raw.a, NUM_ENTRIES * 2 / 3);
}

TEST(streams_that_share_a_queue_share_its_entries) {
    hold_streams(NUM_QUEUES);
    assert_returns(fill_held_streams_partly);
    raw_assert_waits(fill_another_stream_partly, NUM_QUEUES);
}

static CUresult instantiate_many(void) {
    CUgraphExec execs[64];
    size_t count = 0;
    CUresult result = CUDA_SUCCESS;
    while (count < sizeof execs / sizeof *execs && result == CUDA_SUCCESS) {
        result = t.cu->GraphInstantiateWithFlags(&execs[count], graph, 0);
        count += result == CUDA_SUCCESS;
    }
    while (count)
        t.cu->GraphExecDestroy(execs[--count]);
    return result;
}

TEST(the_pool_of_executables_waits_to_grow_and_never_shrinks) {
    raw_begin_capture(raw.a);
    CU_OK(raw_append(raw.a, 1));
    graph = raw_end_capture(raw.a);
    raw_instantiate_kept(graph);

    hold_streams(1);
    raw_assert_waits(instantiate_many, 1);
    raw_gate(held[0], 1);
    raw_await(1);
    assert_returns(instantiate_many);
}

static CUresult create_streams(void) {
    CUstream streams[100];
    size_t count = 0;
    CUresult result = CUDA_SUCCESS;
    while (count < sizeof streams / sizeof *streams && result == CUDA_SUCCESS) {
        result = t.cu->StreamCreateWithPriority(&streams[count], CU_STREAM_NON_BLOCKING, 0);
        count += result == CUDA_SUCCESS;
    }
    while (count)
        t.cu->StreamDestroy(streams[--count]);
    return result;
}

TEST(one_of_a_hundred_new_streams_waits) {
    hold_streams(1);
    raw_assert_waits(create_streams, 1);
}

static void *pinned;
static CUmodule module;

static CUresult free_pinned(void) {
    return t.cu->MemFreeHost(pinned);
}

TEST(freeing_pinned_memory_waits) {
    CU_OK(t.cu->MemHostAlloc(&pinned, 4096, 0));
    hold_streams(1);
    raw_assert_waits(free_pinned, 1);
}

static char frame[100];

static CUresult unregister_frame(void) {
    return t.cu->MemHostUnregister(frame);
}

TEST(unregistering_memory_waits) {
    CU_OK(t.cu->MemHostRegister(frame, sizeof frame, 0));
    hold_streams(1);
    raw_assert_waits(unregister_frame, 1);
}

static CUresult load_module(void) {
    CUfunction function;
    const CUresult result = t.cu->ModuleLoadKernels(&module, &raw_kernels);
    return result ? result : t.cu->ModuleGetFunction(&function, module, "append");
}

TEST(loading_a_module_waits) {
    hold_streams(1);
    raw_assert_waits(load_module, 1);
    CU_OK(t.cu->ModuleUnload(module));
}

TEST_MAIN(RAW_CASE(seven_held_streams_leave_a_queue_for_another),
          RAW_CASE(eight_held_streams_stall_any_other),
          RAW_CASE(streams_that_share_a_queue_share_its_entries),
          PRIVATE_CASE(the_pool_of_executables_waits_to_grow_and_never_shrinks),
          RAW_CASE(one_of_a_hundred_new_streams_waits), RAW_CASE(freeing_pinned_memory_waits),
          RAW_CASE(unregistering_memory_waits), RAW_CASE(loading_a_module_waits))
