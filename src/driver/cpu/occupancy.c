/* How many blocks fit at once. Kernels here use no registers, so the other limits decide. */
#include "driver/cpu/module.h"
#include "driver/cpu/stream.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8, LARGE_CLUSTER_BLOCKS = 16, SHARED_STEP_BYTES = 128 };

uint32_t weir__cpu_blocks_per_sm(CUfunction function, uint64_t threads, size_t shared_bytes) {
    if (!threads || threads > function->max_block_threads ||
        shared_bytes > function->max_shared_bytes)
        return 0;
    const size_t taken = weir__round_up(shared_bytes + CPU_LIMIT(RESERVED_SHARED_MEMORY_PER_BLOCK),
                                        SHARED_STEP_BYTES);
    const size_t by_memory = CPU_LIMIT(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / taken;
    const size_t by_threads =
        CPU_LIMIT(MAX_THREADS_PER_MULTIPROCESSOR) / weir__round_up(threads, CPU_LIMIT(WARP_SIZE));
    const size_t blocks = WEIR__MIN(by_memory, by_threads);
    return (uint32_t)WEIR__MIN(blocks, CPU_LIMIT(MAX_BLOCKS_PER_MULTIPROCESSOR));
}

static uint32_t max_cluster_blocks(CUfunction function) {
    return function->allows_large_clusters ? LARGE_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS;
}

CUresult weir__cpu_read_groups(CUfunction function, const CUlaunchConfig *config, cpu_groups *out) {
    *out = (cpu_groups){{1, 1, 1}};
    CPU_REQUIRE(config->attrs || !config->numAttrs);
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            out->is_cooperative = value->cooperative != 0;
        else if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            *out = (cpu_groups){{value->clusterDim.x, value->clusterDim.y, value->clusterDim.z},
                                out->is_cooperative};
        else
            return CUDA_ERROR_NOT_SUPPORTED;
    }
    uint64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        blocks *= out->cluster_size[axis];
        if (blocks == 0 || blocks > max_cluster_blocks(function))
            return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    }
    return CUDA_SUCCESS;
}

CUresult weir__cpu_OccupancyMaxActiveBlocksPerMultiprocessor(int *out, CUfunction function,
                                                             int threads, size_t shared_bytes) {
    CPU_ENTER();
    CPU_TRY(weir__cpu_check_function(function));
    CPU_REQUIRE(out && threads > 0);
    *out = (int)weir__cpu_blocks_per_sm(function, (uint64_t)threads, shared_bytes);
    return CUDA_SUCCESS;
}

/* Blocks that fit the SMs of the launch's stream. */
static CUresult count_blocks(const int *out, CUfunction function, const CUlaunchConfig *config,
                             uint32_t *blocks) {
    CPU_TRY(weir__cpu_check_function(function));
    CPU_REQUIRE(out && config);
    CUstream stream = config->hStream;
    CPU_TRY(weir__cpu_find_stream(&stream));
    uint8_t sms[CPU_NUM_SMS];
    const uint64_t threads = (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
    *blocks = weir__cpu_list_sms(&stream->sms, sms) *
              weir__cpu_blocks_per_sm(function, threads, config->sharedMemBytes);
    return CUDA_SUCCESS;
}

CUresult weir__cpu_OccupancyMaxPotentialClusterSize(int *out, CUfunction function,
                                                    const CUlaunchConfig *config) {
    CPU_ENTER();
    uint32_t blocks;
    CPU_TRY(count_blocks(out, function, config, &blocks));
    *out = (int)WEIR__MIN(blocks, max_cluster_blocks(function));
    return CUDA_SUCCESS;
}

CUresult weir__cpu_OccupancyMaxActiveClusters(int *out, CUfunction function,
                                              const CUlaunchConfig *config) {
    CPU_ENTER();
    uint32_t blocks;
    cpu_groups groups;
    CPU_TRY(count_blocks(out, function, config, &blocks));
    CPU_TRY(weir__cpu_read_groups(function, config, &groups));
    const uint32_t *size = groups.cluster_size;
    *out = (int)(blocks / (size[0] * size[1] * size[2]));
    return CUDA_SUCCESS;
}
