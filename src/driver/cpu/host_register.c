/* Pinning memory that stays the program's. As on a GPU, a range is exact to the byte. */
#include <stdio.h>
#include <stdlib.h>

#include "driver/cpu/memory.h"

/* The driver pins pages for writing, so it refuses any that are read-only or not mapped. */
static bool is_writable(uintptr_t start, uintptr_t end) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return true;
    char *line = NULL;
    size_t capacity = 0;
    /* The lines come by address, and each starts as "first-last rwxp". */
    while (start < end && getline(&line, &capacity, maps) > 0) {
        char *rest;
        const uintptr_t first = strtoull(line, &rest, 16), last = strtoull(rest + 1, &rest, 16);
        if (last <= start)
            continue;
        if (first > start || rest[2] != 'w')
            break;
        start = last;
    }
    free(line);
    fclose(maps);
    return start >= end;
}

static bool is_registration(const cpu_block *block) {
    return block->place == CPU_PINNED && block->is_adopted;
}

static void credit_pinned(cpu_block *block) {
    weir__cpu_credit(CPU_PINNED, block->size);
}

CUresult weir__cpu_MemHostRegister(void *bytes, size_t size, unsigned flags) {
    CPU_ENTER();
    CUcontext context;
    CPU_TRY(weir__cpu_current_for_create(&context));
    if (flags & (CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY))
        return CUDA_ERROR_NOT_SUPPORTED;
    CPU_REQUIRE(flags <= (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
    CPU_REQUIRE(bytes && size > 0 && size <= UINTPTR_MAX - (uintptr_t)bytes);
    const cpu_block *other = weir__cpu_find_overlap(bytes, size);
    if (other && is_registration(other))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    CPU_REQUIRE(!other && is_writable((uintptr_t)bytes, (uintptr_t)bytes + size));
    if (!weir__cpu_charge(CPU_PINNED, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    cpu_block *block = weir__cpu_block_adopt(context, bytes, size);
    if (!block) {
        weir__cpu_credit(CPU_PINNED, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    block->place = CPU_PINNED;
    block->on_free = credit_pinned;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_MemHostUnregister(void *bytes) {
    CPU_ENTER();
    CPU_REQUIRE(bytes);
    const cpu_block *block = weir__cpu_find_overlap(bytes, 1);
    if (!block)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    CPU_REQUIRE(is_registration(block) && block->bytes == bytes);
    return weir__cpu_destroy_handle(block->object.type, block);
}
