/* Allocations, and the registry that tells what an address is. */
#include "driver/cpu/memory.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/*
 * Poisoning a page makes it resident. So a block that is larger than all stripes together gets only
 * those, evenly spread from its first byte to its last.
 */
#define STRIPE_BYTES WEIR__MIB
enum { NUM_STRIPES = 8, POISON = 0xcd };

static const size_t alignments[] = {[CPU_PINNED] = 4096, [CPU_DEVICE] = CPU_TEXTURE_ALIGNMENT};
static size_t used_bytes[CPU_DEVICE + 1];
static void *ranges; /* A search tree of every block, by the bytes that it covers. */

bool weir__cpu_charge(cpu_place place, size_t size) {
    const bool fits = size <= weir__cpu_total_bytes() - used_bytes[place];
    used_bytes[place] += fits ? size : 0;
    return fits;
}

void weir__cpu_credit(cpu_place place, size_t size) {
    used_bytes[place] -= size;
}

void weir__cpu_PoisonMemory(CUdeviceptr address, size_t size) {
    unsigned char *bytes = weir__cpu_pointer(address);
    if (size <= NUM_STRIPES * STRIPE_BYTES) {
        memset(bytes, POISON, size);
        return;
    }
    for (size_t i = 0; i < NUM_STRIPES; i++)
        memset(bytes + (size - STRIPE_BYTES) * i / (NUM_STRIPES - 1), POISON, STRIPE_BYTES);
}

static void *new_bytes(cpu_place place, size_t size) {
    void *bytes;
    return posix_memalign(&bytes, alignments[place], size) == 0 ? bytes : NULL;
}

void *weir__cpu_take_bytes(cpu_place place, size_t size) {
    if (!weir__cpu_charge(place, size))
        return NULL;
    void *bytes = new_bytes(place, size);
    if (!bytes)
        weir__cpu_credit(place, size);
    return bytes;
}

void weir__cpu_return_bytes(cpu_place place, void *bytes, size_t size) {
    if (bytes)
        weir__cpu_credit(place, size);
    free(bytes);
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right) {
    const cpu_block *a = left;
    const cpu_block *b = right;
    if ((uintptr_t)a->bytes < (uintptr_t)b->bytes)
        return (uintptr_t)b->bytes - (uintptr_t)a->bytes < a->size ? 0 : -1;
    return (uintptr_t)a->bytes - (uintptr_t)b->bytes < b->size ? 0 : 1;
}

cpu_block *weir__cpu_find_overlap(const void *start, size_t size) {
    const cpu_block key = {.bytes = (void *)start, .size = size};
    cpu_block *const *found = tfind(&key, &ranges, compare_ranges);
    return found ? *found : NULL;
}

static void destroy_block(void *object) {
    cpu_block *block = object;
    if (block->bytes)
        tdelete(block, &ranges, compare_ranges);
    if (block->on_free)
        block->on_free(block);
    if (!block->is_adopted)
        free(block->bytes);
    free(block);
}

static const cpu_type owned_type = {
    .destroy = destroy_block, .needs_context = true, .is_unsafe = true, .is_draining = true};
static const cpu_type pooled_type = {
    .destroy = destroy_block, .needs_context = true, .is_unsafe = true};

cpu_block *weir__cpu_block_create(CUcontext owner, cpu_place place, size_t size) {
    cpu_block *block = weir__cpu_create(owner ? &owned_type : &pooled_type, sizeof *block, owner);
    if (!block)
        return NULL;
    block->place = place;
    block->size = size;
    block->bytes = new_bytes(place, size);
    if (block->bytes && tsearch(block, &ranges, compare_ranges)) {
        weir__cpu_PoisonMemory((uintptr_t)block->bytes, size);
        return block;
    }
    weir__cpu_destroy(block);
    return NULL;
}

cpu_block *weir__cpu_block_adopt(CUcontext owner, void *bytes, size_t size) {
    cpu_block *block = weir__cpu_create(&owned_type, sizeof *block, owner);
    if (!block)
        return NULL;
    *block = (cpu_block){block->object, CPU_DEVICE, bytes, size, .is_adopted = true};
    if (tsearch(block, &ranges, compare_ranges))
        return block;
    weir__cpu_destroy(block);
    return NULL;
}

static void credit_block(cpu_block *block) {
    weir__cpu_credit(block->place, block->size);
}

CUresult weir__cpu_allocate(CUcontext owner, cpu_place place, size_t size, CUdeviceptr *out) {
    CPU_REQUIRE(size > 0);
    if (!weir__cpu_charge(place, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    cpu_block *block = weir__cpu_block_create(owner, place, size);
    if (!block) {
        weir__cpu_credit(place, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    block->on_free = credit_block;
    *out = (uintptr_t)block->bytes;
    return CUDA_SUCCESS;
}

cpu_block *weir__cpu_find_block(const void *start, cpu_place place) {
    cpu_block *block = weir__cpu_find_overlap(start, 1);
    return block && block->bytes == start && block->place == place && !block->is_freed ? block
                                                                                       : NULL;
}

CUresult weir__cpu_place_of(const void *start, size_t size, cpu_place *out) {
    CPU_REQUIRE(start && size <= UINTPTR_MAX - (uintptr_t)start);
    const cpu_block *block = weir__cpu_find_overlap(start, size);
    *out = block ? block->place : CPU_PAGEABLE;
    if (block) {
        const size_t offset = (uintptr_t)start - (uintptr_t)block->bytes;
        CPU_REQUIRE(!block->is_freed && offset < block->size && size <= block->size - offset);
    }
    return CUDA_SUCCESS;
}

static CUresult free_block(const void *start, cpu_place place) {
    if (!start)
        return CUDA_SUCCESS;
    const cpu_block *block = weir__cpu_find_block(start, place);
    CPU_REQUIRE(block && !(place == CPU_PINNED && block->is_adopted));
    return weir__cpu_destroy_handle(block->object.type, block);
}

CUresult weir__cpu_MemAlloc(CUdeviceptr *out, size_t size) {
    CPU_ENTER();
    CUcontext context;
    CPU_TRY(weir__cpu_current_for_create(&context));
    CPU_REQUIRE(out);
    return weir__cpu_allocate(context, CPU_DEVICE, size, out);
}

CUresult weir__cpu_MemFree(CUdeviceptr address) {
    CPU_ENTER();
    return free_block(weir__cpu_pointer(address), CPU_DEVICE);
}

CUresult weir__cpu_MemHostAlloc(void **out, size_t size, unsigned flags) {
    CPU_ENTER();
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    CUcontext context;
    CUdeviceptr address;
    CPU_TRY(weir__cpu_current_for_create(&context));
    CPU_REQUIRE(out && (flags & ~known) == 0);
    CPU_TRY(weir__cpu_allocate(context, CPU_PINNED, size, &address));
    *out = weir__cpu_pointer(address);
    return CUDA_SUCCESS;
}

CUresult weir__cpu_MemFreeHost(void *bytes) {
    CPU_ENTER();
    return free_block(bytes, CPU_PINNED);
}

static CUresult read_attribute(const cpu_block *block, CUdeviceptr address,
                               CUpointer_attribute attribute, void *out) {
    static const unsigned types[] = {
        [CPU_PINNED] = CU_MEMORYTYPE_HOST, [CPU_DEVICE] = CU_MEMORYTYPE_DEVICE};
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)out = block->object.context; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)out = types[block->place]; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)out = 0; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)out = (uintptr_t)block->bytes;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)out = block->size; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)out = block->bytes ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)out = block->place == CPU_PINNED ? weir__cpu_pointer(address) : NULL;
        break;
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult weir__cpu_PointerGetAttributes(unsigned count, CUpointer_attribute *attributes,
                                        void **outs, CUdeviceptr address) {
    CPU_ENTER();
    static const cpu_block unknown;
    const cpu_block *block = weir__cpu_find_overlap(weir__cpu_pointer(address), 1);
    CPU_REQUIRE(count > 0 && attributes && outs);
    for (unsigned i = 0; i < count; i++) {
        CPU_REQUIRE(outs[i]);
        CPU_TRY(read_attribute(block ? block : &unknown, address, attributes[i], outs[i]));
    }
    return CUDA_SUCCESS;
}
