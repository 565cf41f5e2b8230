/* Updates of executables, as weir relies on them on both devices. */
#include "raw.h"

/* Destroys the graph, and returns the reason for a refusal. */
static CUgraphExecUpdateResult update(CUgraphExec exec, CUgraph graph) {
    CUgraphExecUpdateResultInfo info;
    const CUresult result = t.cu->GraphExecUpdate(exec, graph, &info);
    CU_OK(t.cu->GraphDestroy(graph));
    assert_int_equal(result, info.result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS);
    return info.result;
}

static CUgraph capture_gated_digit(unsigned gate, uint32_t digit) {
    raw_begin_capture(raw.b);
    raw_gate(raw.b, gate);
    CU_OK(raw_append(raw.b, digit));
    CU_OK(t.cu->EventRecordWithFlags(raw.other_event, raw.b, CU_EVENT_RECORD_EXTERNAL));
    return raw_end_capture(raw.b);
}

/* Appends 1, `*middle` and 3. */
static CUgraph capture_three_digits(CUgraphNode *middle) {
    raw_begin_capture(raw.b);
    CU_OK(raw_append(raw.b, 1));
    CU_OK(raw_append(raw.b, 2));
    *middle = raw_last_node(raw.b);
    CU_OK(raw_append(raw.b, 3));
    return raw_end_capture(raw.b);
}

static CUresult set_kernel(CUgraphExec exec, CUgraphNode node, const char *name, void **params) {
    const CUDA_KERNEL_NODE_PARAMS_v2 all = {raw_function(name), 1, 1, 1, 1, 1, 1, 0, params};
    return t.cu->GraphExecKernelNodeSetParams(exec, node, &all);
}

static CUresult set_digit(CUgraphExec exec, CUgraphNode node, uint32_t digit) {
    return set_kernel(exec, node, "append", (void *[]){&raw.words, &digit});
}

TEST(an_update_spares_launches_in_flight_and_then_releases_what_they_used) {
    CUgraph first = capture_gated_digit(0, 1);
    CUgraph second = capture_gated_digit(1, 2);
    const _Atomic int *first_ends = raw_attach_counter(first);
    const _Atomic int *second_ends = raw_attach_counter(second);
    CUgraphExec exec = raw_instantiate(first);
    CU_OK(t.cu->GraphLaunch(exec, raw.a));
    raw_await(0);
    assert_int_equal(update(exec, second), CU_GRAPH_EXEC_UPDATE_SUCCESS);
    CU_OK(t.cu->GraphLaunch(exec, raw.a));
    assert_int_equal(*first_ends, 0);
    raw_open(0);
    raw_await(1);
    raw_open(1);
    CU_OK(t.cu->StreamSynchronize(raw.a));
    assert_int_equal(raw.words[0], 12);
    EVENTUALLY(*first_ends == 1);
    assert_int_equal(*second_ends, 0);
}

static void note(void *word) {
    *(uint32_t *)word = 1;
}

/* Writes `value`, and then 1, to the two words from `first`. */
static CUgraph capture_transfers(CUdeviceptr memory, uint32_t value, uint32_t *first) {
    raw_begin_capture(raw.b);
    CU_OK(t.cu->MemsetD32Async(memory, value, 1, raw.b));
    CU_OK(t.cu->MemcpyAsync(ADDRESS(first), memory, sizeof *first, raw.b));
    CU_OK(t.cu->LaunchHostFunc(raw.b, note, first + 1));
    return raw_end_capture(raw.b);
}

TEST(an_update_retargets_fills_flat_copies_and_host_functions) {
    CUgraphExec exec = raw_instantiate(capture_transfers(raw_device_memory(4), 7, raw.words));
    CUgraph next = capture_transfers(raw_device_memory(4), 8, raw.words + 2);
    assert_int_equal(update(exec, next), CU_GRAPH_EXEC_UPDATE_SUCCESS);
    raw_run(exec);
    assert_memory_equal(raw.words, ((uint32_t[]){0, 0, 8, 1}), 4 * sizeof *raw.words);
}

/* Appends `digit`, and uploads 4 × 4 words. */
static CUgraph capture_upload(uint32_t digit, CUarray array, const uint32_t *from) {
    const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                                .srcHost = from,
                                .srcPitch = 16,
                                .srcHeight = 4,
                                .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                .dstArray = array,
                                .WidthInBytes = 16,
                                .Height = 4,
                                .Depth = 1};
    raw_begin_capture(raw.b);
    CU_OK(raw_append(raw.b, digit));
    CU_OK(t.cu->Memcpy3DAsync(&copy, raw.b));
    return raw_end_capture(raw.b);
}

TEST(a_changed_array_copy_is_refused_and_nothing_changes) {
    const CUDA_ARRAY3D_DESCRIPTOR shape = {4, 4, 0, CU_AD_FORMAT_FLOAT, 1};
    CUarray array = raw_array(shape);
    CUarray other = raw_array(shape);
    CUgraphExec exec = raw_instantiate(capture_upload(1, array, raw.words + 16));
    assert_int_not_equal(update(exec, capture_upload(2, other, raw.words + 16)), 0);
    assert_int_not_equal(update(exec, capture_upload(3, array, raw.words + 32)), 0);
    raw_run(exec);
    assert_int_equal(raw.words[0], 1);
}

TEST(another_topology_or_kind_of_node_is_refused) {
    CUgraphNode node;
    CUgraphExec exec = raw_instantiate(capture_three_digits(&node));
    raw_begin_capture(raw.b);
    CU_OK(raw_append(raw.b, 9));
    assert_int_equal(update(exec, raw_end_capture(raw.b)),
                     CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    assert_int_equal(update(exec, capture_transfers(raw_device_memory(4), 9, raw.words)),
                     CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    raw_run(exec);
    assert_int_equal(raw.words[0], 123);
}

TEST(each_queued_launch_keeps_the_kernel_values_that_it_was_launched_with) {
    CUgraphNode node;
    CUgraphExec exec = raw_instantiate_kept(capture_three_digits(&node));
    raw_gate(raw.a, 0);
    for (uint32_t digit = 4; digit <= 6; digit++) {
        CU_OK(set_digit(exec, node, digit));
        CU_OK(t.cu->GraphLaunch(exec, raw.a));
    }
    raw_open(0);
    CU_OK(t.cu->StreamSynchronize(raw.a));
    assert_int_equal(raw.words[0], 143153163);
}

TEST(a_running_launch_keeps_its_kernel_values) {
    raw_begin_capture(raw.b);
    CU_OK(t.cu->EventRecordWithFlags(raw.other_event, raw.b, CU_EVENT_RECORD_EXTERNAL));
    raw_gate(raw.b, 0);
    CU_OK(raw_append(raw.b, 1));
    CUgraphNode node = raw_last_node(raw.b);
    CUgraphExec exec = raw_instantiate_kept(raw_end_capture(raw.b));
    for (uint32_t next = 2; next <= 3; next++) {
        CU_OK(t.cu->GraphLaunch(exec, raw.a));
        raw_await(0);
        CU_OK(set_digit(exec, node, next));
        raw_open(0);
    }
    CU_OK(t.cu->StreamSynchronize(raw.a));
    assert_int_equal(raw.words[0], 12);
}

TEST(the_first_graphs_node_names_a_kernel_after_an_update_and_its_function_can_change) {
    CUgraphNode node;
    CUgraphNode other;
    CUgraphExec exec = raw_instantiate_kept(capture_three_digits(&node));
    assert_int_equal(update(exec, capture_three_digits(&other)), CU_GRAPH_EXEC_UPDATE_SUCCESS);
    uint32_t *count = raw.words + 1;
    uint32_t one = 1;
    CU_OK(set_kernel(exec, node, "visit", (void *[]){&count, &one, &one}));
    raw_run(exec);
    assert_int_equal(raw.words[0], 13);
    assert_int_equal(*count, 1);
}

TEST(another_graphs_node_is_refused) {
    CUgraphNode node;
    CUgraphNode other;
    CUgraphExec exec = raw_instantiate_kept(capture_three_digits(&node));
    raw_instantiate_kept(capture_three_digits(&other));
    CU_FAILS(INVALID_VALUE, set_digit(exec, other, 9));
    raw_run(exec);
    assert_int_equal(raw.words[0], 123);
}

TEST_MAIN(
    RAW_CASE(an_update_spares_launches_in_flight_and_then_releases_what_they_used),
    RAW_CASE(an_update_retargets_fills_flat_copies_and_host_functions),
    RAW_CASE(a_changed_array_copy_is_refused_and_nothing_changes),
    RAW_CASE(another_topology_or_kind_of_node_is_refused),
    RAW_CASE(each_queued_launch_keeps_the_kernel_values_that_it_was_launched_with),
    RAW_CASE(a_running_launch_keeps_its_kernel_values),
    RAW_CASE(the_first_graphs_node_names_a_kernel_after_an_update_and_its_function_can_change),
    RAW_CASE(another_graphs_node_is_refused))
