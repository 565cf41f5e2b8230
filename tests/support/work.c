/* Small pieces of work that many tests need. */
#include "support/support.h"

weir_stream *test_stream(void) {
    weir_stream *stream;
    OK(weir_stream_create(t.context, NULL, &stream));
    return stream;
}

weir_buffer *test_buffer(size_t size) {
    weir_buffer *buffer;
    OK(weir_buffer_create(t.context, WEIR_BUFFER_OPTIONS(.size = size), &buffer));
    return buffer;
}

/* On a stream of its own, so that it works while the fixture's is held or captured. */
weir_buffer *test_buffer_of(const void *bytes, size_t size) {
    weir_buffer *buffer = test_buffer(size);
    WEIR_AUTO weir_stream *stream = test_stream();
    OK(weir_copy(stream, weir_span_buffer(buffer), weir_span_host(bytes, size)));
    OK(weir_stream_sync(stream));
    return buffer;
}

void test_read(weir_buffer *buffer, void *bytes, size_t size) {
    OK(weir_copy(t.stream, weir_span_host(bytes, size),
                 weir_span_slice(weir_span_buffer(buffer), 0, size)));
    OK(weir_stream_sync(t.stream));
}

uint32_t test_read_u32(weir_buffer *buffer) {
    uint32_t value = 0xdeadbeef;
    test_read(buffer, &value, sizeof value);
    return value;
}

weir_status test_add(weir_stream *stream, weir_buffer *buffer, uint32_t amount) {
    return weir_launch(stream, test_kernel("add"), NULL,
                       WEIR_ARGS(weir_arg_buffer(buffer), weir_arg_u32(1), weir_arg_u32(amount)));
}

weir_graph_exec *test_end_capture(weir_stream *stream) {
    WEIR_AUTO weir_graph *graph = NULL;
    weir_graph_exec *exec;
    OK(weir_capture_end(stream, &graph));
    OK(weir_graph_instantiate(graph, NULL, &exec));
    return exec;
}

void test_work_begin(test_mode mode) {
    CUstream native;
    if (mode == TEST_CAPTURED)
        OK(weir_capture_begin(t.stream, NULL));
    if (mode != TEST_FOREIGN)
        return;
    OK(weir_stream_get_native(t.stream, &native));
    test_raw_enter();
    CU_OK(t.cu->StreamBeginCapture(native, CU_STREAM_CAPTURE_MODE_GLOBAL));
    test_raw_leave();
}

static void launch_foreign(void) {
    CUstream native;
    CUgraph graph;
    CUgraphExec exec;
    OK(weir_stream_get_native(t.stream, &native));
    test_raw_enter();
    CU_OK(t.cu->StreamEndCapture(native, &graph));
    CU_OK(t.cu->GraphInstantiateWithFlags(&exec, graph, 0));
    CU_OK(t.cu->GraphDestroy(graph));
    CU_OK(t.cu->GraphLaunch(exec, native));
    CU_OK(t.cu->GraphExecDestroy(exec));
    test_raw_leave();
}

void test_work_end(test_mode mode) {
    if (mode == TEST_CAPTURED) {
        WEIR_AUTO weir_graph_exec *exec = test_end_capture(t.stream);
        OK(weir_graph_launch(t.stream, exec));
    } else if (mode == TEST_FOREIGN) {
        launch_foreign();
    }
    OK(weir_stream_sync(t.stream));
}

weir_context_stats test_stats(void) {
    weir_context_stats stats = WEIR_OPTIONS_INIT(weir_context_stats);
    OK(weir_context_get_stats(t.context, &stats));
    return stats;
}

/* The high half of a 64-bit linear congruential generator, with Knuth's MMIX constants. */
uint32_t test_random(uint64_t *seed) {
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*seed >> 32);
}

void test_fill_random(void *bytes, size_t size, uint64_t seed) {
    uint32_t word = 0;
    for (size_t i = 0; i < size; i++, word >>= 8) {
        if (i % 4 == 0)
            word = test_random(&seed);
        ((uint8_t *)bytes)[i] = (uint8_t)word;
    }
}

_Atomic int test_num_instantiations;

static CUresult count_instantiation(CUgraphExec *exec, CUgraph graph, unsigned long long flags) {
    test_num_instantiations++;
    return test_real_driver->GraphInstantiateWithFlags(exec, graph, flags);
}

void test_count_instantiations(weir__driver *table) {
    table->GraphInstantiateWithFlags = count_instantiation;
}
