/*
 * Stream-ordered allocation. As a GPU's does, a pool takes the device's memory in slabs, and keeps
 * them until it is trimmed. They are only counted: a block's bytes exist from the call that asks
 * for it until its stream reaches the free, so a sanitizer sees any use after that.
 */
#include <stdlib.h>

#include "driver/cpu/capture.h"
#include "driver/cpu/memory.h"

#define SLAB_BYTES (32 * WEIR__MIB)

typedef struct cpu_slab {
    struct CUmemPoolHandle_st *pool; /* NULL once that is destroyed. */
    size_t size;
    size_t used_bytes;
    weir__link link;
} cpu_slab;

struct CUmemPoolHandle_st {
    cpu_object object;
    weir__list slabs;
    size_t reserved_bytes;
};

static void destroy_slab(cpu_slab *slab) {
    if (slab->pool) {
        weir__list_remove(&slab->pool->slabs, &slab->link);
        slab->pool->reserved_bytes -= slab->size;
    }
    weir__cpu_credit(CPU_DEVICE, slab->size);
    free(slab);
}

static void trim(CUmemoryPool pool, size_t kept_bytes) {
    WEIR__EACH (slab, &pool->slabs, cpu_slab, link)
        if (!slab->used_bytes && pool->reserved_bytes > kept_bytes)
            destroy_slab(slab);
}

static void destroy_pool(void *object) {
    CUmemoryPool pool = object;
    trim(pool, 0);
    WEIR__EACH (slab, &pool->slabs, cpu_slab, link)
        slab->pool = NULL;
    free(pool);
}

static const cpu_type pool_type = {.destroy = destroy_pool, .is_unsafe = true};

/* A GPU maps empty slabs anew for a larger block, so those make way for its slab. */
static cpu_slab *find_slab(CUmemoryPool pool, size_t size) {
    WEIR__EACH (slab, &pool->slabs, cpu_slab, link)
        if (size <= slab->size - slab->used_bytes)
            return slab;
    if (size > weir__cpu_total_bytes())
        return NULL;
    size = weir__round_up(size, SLAB_BYTES);
    trim(pool, pool->reserved_bytes - WEIR__MIN(size, pool->reserved_bytes));
    cpu_slab *slab = malloc(sizeof *slab);
    if (!slab || !weir__cpu_charge(CPU_DEVICE, size)) {
        free(slab);
        return NULL;
    }
    *slab = (cpu_slab){pool, size};
    weir__list_push(&pool->slabs, &slab->link);
    pool->reserved_bytes += size;
    return slab;
}

static void leave_slab(cpu_block *block) {
    cpu_slab *slab = block->slab;
    slab->used_bytes -= block->size;
    if (!slab->pool && !slab->used_bytes)
        destroy_slab(slab);
}

static bool step_free(cpu_node *node) {
    weir__cpu_destroy(*(cpu_block **)weir__cpu_data(node));
    return true;
}

static const cpu_kind free_kind = {.step = step_free};

static CUresult check_pool(CUmemoryPool pool) {
    CPU_REQUIRE(weir__cpu_find(&pool_type, pool));
    return weir__cpu_check_unsafe();
}

CUresult weir__cpu_MemPoolCreate(CUmemoryPool *out, const CUmemPoolProps *properties) {
    CPU_ENTER();
    CPU_REQUIRE(out && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    CPU_REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    CPU_REQUIRE(properties->location.id == 0);
    if (properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE)
        return CUDA_ERROR_NOT_SUPPORTED;
    CPU_TRY(weir__cpu_check_unsafe());
    *out = weir__cpu_create(&pool_type, sizeof **out, NULL);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult weir__cpu_MemPoolDestroy(CUmemoryPool pool) {
    CPU_ENTER();
    return weir__cpu_destroy_handle(&pool_type, pool);
}

CUresult weir__cpu_MemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                       void *value) {
    CPU_ENTER();
    CPU_REQUIRE(value && attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
                attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    return check_pool(pool);
}

/* A pool's own device, which is the only one, cannot lose its access. */
CUresult weir__cpu_MemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access,
                                    size_t count) {
    CPU_ENTER();
    CPU_REQUIRE(access);
    for (size_t i = 0; i < count; i++) {
        CPU_REQUIRE(access[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE);
        if (access[i].location.id != 0 || access[i].flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
            return CUDA_ERROR_INVALID_DEVICE;
    }
    return check_pool(pool);
}

CUresult weir__cpu_MemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes) {
    CPU_ENTER();
    CPU_TRY(check_pool(pool));
    trim(pool, kept_bytes);
    return CUDA_SUCCESS;
}

CUresult weir__cpu_MemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                       void *value) {
    CPU_ENTER();
    CPU_REQUIRE(value && attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    CPU_TRY(check_pool(pool));
    *(cuuint64_t *)value = pool->reserved_bytes;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_MemAllocFromPoolAsync(CUdeviceptr *out, size_t size, CUmemoryPool pool,
                                         CUstream stream) {
    CPU_ENTER();
    CUcontext current;
    CPU_TRY(weir__cpu_current(&current));
    CPU_TRY(weir__cpu_find_stream(&stream));
    CPU_TRY(weir__cpu_error(stream->object.context));
    CPU_REQUIRE(out);
    if (stream->capture)
        return CUDA_ERROR_NOT_SUPPORTED;
    CPU_TRY(check_pool(pool));
    CPU_REQUIRE(size > 0);
    cpu_slab *slab = find_slab(pool, size);
    cpu_block *block = slab ? weir__cpu_block_create(NULL, CPU_DEVICE, size) : NULL;
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    block->slab = slab;
    block->on_free = leave_slab;
    slab->used_bytes += size;
    *out = (uintptr_t)block->bytes;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_MemFreeAsync(CUdeviceptr address, CUstream stream) {
    CPU_ENTER();
    const CUresult opened = weir__cpu_open_stream(&stream);
    cpu_block *block = weir__cpu_find_block(weir__cpu_pointer(address), CPU_DEVICE);
    if (weir__driver_is_fault(opened) && block)
        weir__cpu_destroy(block);
    CPU_TRY(opened);
    /* A capture accepts only the graph's own allocations. */
    CPU_REQUIRE(block && !stream->capture);
    CPU_TRY(weir__cpu_check_unsafe());
    /* On an idle stream it takes no place in a hardware queue. */
    if (!stream->queue.first) {
        weir__cpu_destroy(block);
        return CUDA_SUCCESS;
    }
    cpu_node *node = weir__cpu_node_create(&free_kind, (const void *)&block, sizeof(cpu_block *));
    block->is_freed = node != NULL;
    return weir__cpu_submit(stream, node);
}
