/* Kernel launches. The threads that work on one take its blocks from a shared counter. */
#include <string.h>

#include "driver/cpu/exec.h"
#include "driver/cpu/grid.h"

enum {
    /* Kernel threads that are worth waking a core for, and that a core takes at a time. */
    THREADS_PER_CORE = 16384,
    THREADS_PER_BATCH = 2048
};

/* Each thread that joins offers the node to one more, and the last to leave ends it. */
static bool step_launch(cpu_node *node) {
    const cpu_launch *work = weir__cpu_data(node);
    node->run.num_threads++;
    if (++node->run.stage < work->num_cores)
        weir__cpu_resume(node);
    if (weir__cpu_begin_work(node)) {
        weir__cpu_run_blocks(node);
        weir__cpu_end_work(node);
    }
    weir__cpu_withdraw(node);
    return --node->run.num_threads == 0;
}

static bool has_same_groups(cpu_node *node, cpu_node *next) {
    const cpu_groups *a = &((const cpu_launch *)weir__cpu_data(node))->groups;
    const cpu_groups *b = &((const cpu_launch *)weir__cpu_data(next))->groups;
    return a->is_cooperative == b->is_cooperative &&
           memcmp(a->cluster_size, b->cluster_size, sizeof a->cluster_size) == 0;
}

static const cpu_kind launch_kind = {.step = step_launch, .can_become = has_same_groups};

/* Checks the dimensions, and decides how to share the blocks out. */
static CUresult plan(cpu_launch *work) {
    uint64_t block_threads = 1;
    work->num_blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        const uint32_t blocks = work->grid_size[axis];
        const uint32_t threads = work->block_size[axis];
        CPU_REQUIRE(blocks > 0 && blocks <= CPU_LIMIT(MAX_GRID_DIM_X + axis));
        CPU_REQUIRE(threads > 0 && threads <= CPU_LIMIT(MAX_BLOCK_DIM_X + axis));
        if (blocks % work->groups.cluster_size[axis])
            return CUDA_ERROR_INVALID_CLUSTER_SIZE;
        work->num_blocks *= blocks;
        block_threads *= threads;
    }
    const uint64_t wanted = work->num_blocks / (THREADS_PER_CORE / block_threads);
    const uint64_t available = wanted > 1 ? weir__count_cores() : 1;
    work->num_cores = (uint32_t)WEIR__MIN(wanted, available);
    work->blocks_per_batch = (uint32_t)(THREADS_PER_BATCH / block_threads);
    return CUDA_SUCCESS;
}

/* Its blocks may wait for each other, so each one that has not ended must get a thread. */
static CUresult plan_cooperation(cpu_launch *work, CUfunction function, size_t shared_bytes,
                                 const cpu_sms *sms) {
    uint8_t ids[CPU_NUM_SMS];
    const uint32_t *size = work->block_size;
    const uint32_t per_sm =
        weir__cpu_blocks_per_sm(function, (uint64_t)size[0] * size[1] * size[2], shared_bytes);
    if (work->num_blocks > (uint64_t)per_sm * weir__cpu_list_sms(sms, ids))
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    work->num_cores = (uint32_t)work->num_blocks;
    work->blocks_per_batch = 1;
    return CUDA_SUCCESS;
}

static CUresult create_node(const cpu_launch *planned, void **params, cpu_node **out) {
    const uint32_t *sizes = planned->kernel->param_sizes;
    size_t size = sizeof *planned;
    for (size_t i = 0; sizes[i]; i++) {
        CPU_REQUIRE(params && params[i]);
        size += weir__round_up(sizes[i], CPU_ARG_ALIGNMENT);
    }
    cpu_node *node = weir__cpu_node_create(&launch_kind, NULL, size);
    if (!node)
        return CUDA_ERROR_OUT_OF_MEMORY;
    cpu_launch *work = weir__cpu_data(node);
    *work = *planned;
    for (size_t i = 0, offset = 0; sizes[i];
         offset += weir__round_up(sizes[i++], CPU_ARG_ALIGNMENT))
        memcpy(work->args + offset, params[i], sizes[i]);
    *out = node;
    return CUDA_SUCCESS;
}

static CUresult create_launch(CUcontext context, const CUDA_KERNEL_NODE_PARAMS_v2 *params,
                              const cpu_groups *groups, const cpu_sms *sms, cpu_node **out) {
    CUfunction function = weir__cpu_find_function(params->func);
    if (!function || function->object.context != context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (params->extra)
        return CUDA_ERROR_NOT_SUPPORTED;
    CPU_REQUIRE(params->sharedMemBytes <= function->max_shared_bytes);
    cpu_launch work = {function->kernel,
                       {params->gridDimX, params->gridDimY, params->gridDimZ},
                       {params->blockDimX, params->blockDimY, params->blockDimZ},
                       *groups,
                       function->module,
                       params->sharedMemBytes};
    CPU_REQUIRE((uint64_t)params->blockDimX * params->blockDimY * params->blockDimZ <=
                function->max_block_threads);
    CPU_TRY(plan(&work));
    if (groups->is_cooperative)
        CPU_TRY(plan_cooperation(&work, function, params->sharedMemBytes, sms));
    return create_node(&work, params->kernelParams, out);
}

static CUresult submit_launch(CUstream stream, cpu_node *node) {
    CPU_TRY(weir__cpu_submit(stream, node));
    const bool is_blocking = stream->object.context->is_launch_blocking && !stream->capture;
    return is_blocking ? weir__cpu_finish_stream(stream) : CUDA_SUCCESS;
}

CUresult weir__cpu_LaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                unsigned grid_z, unsigned block_x, unsigned block_y,
                                unsigned block_z, unsigned shared_bytes, CUstream stream,
                                void **params, void **extra) {
    CPU_ENTER();
    CPU_TRY(weir__cpu_open_stream_anywhere(&stream));
    const CUDA_KERNEL_NODE_PARAMS_v2 all = {function, grid_x,  grid_y,       grid_z, block_x,
                                            block_y,  block_z, shared_bytes, params, extra};
    cpu_node *node;
    CPU_TRY(
        create_launch(stream->object.context, &all, &(cpu_groups){{1, 1, 1}}, &stream->sms, &node));
    return submit_launch(stream, node);
}

CUresult weir__cpu_LaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
                                  void **extra) {
    CPU_ENTER();
    CPU_REQUIRE(config);
    CUstream stream = config->hStream;
    cpu_groups groups;
    CPU_TRY(weir__cpu_open_stream_anywhere(&stream));
    if (!weir__cpu_find_function(function))
        return CUDA_ERROR_INVALID_HANDLE;
    CPU_TRY(weir__cpu_read_groups(function, config, &groups));
    const CUDA_KERNEL_NODE_PARAMS_v2 all = {function,
                                            config->gridDimX,
                                            config->gridDimY,
                                            config->gridDimZ,
                                            config->blockDimX,
                                            config->blockDimY,
                                            config->blockDimZ,
                                            config->sharedMemBytes,
                                            params,
                                            extra};
    cpu_node *node;
    CPU_TRY(create_launch(stream->object.context, &all, &groups, &stream->sms, &node));
    return submit_launch(stream, node);
}

CUresult weir__cpu_GraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode original,
                                                const CUDA_KERNEL_NODE_PARAMS_v2 *params) {
    CPU_ENTER();
    CPU_TRY(weir__cpu_check_exec(exec));
    CPU_REQUIRE(original && original->kind == &launch_kind && params);
    CPU_REQUIRE(weir__cpu_same_sms(original->sms, weir__cpu_current_sms()));
    cpu_node *node;
    /* The parameters say nothing of attributes, so the node keeps those that it has. */
    const cpu_launch *old = weir__cpu_data(original);
    CPU_TRY(create_launch(exec->object.context, params, &old->groups, &original->sms, &node));
    node->sms = original->sms;
    const CUresult result = weir__cpu_exec_replace(exec, original, node);
    if (result != CUDA_SUCCESS)
        weir__cpu_node_destroy(node);
    return result;
}
