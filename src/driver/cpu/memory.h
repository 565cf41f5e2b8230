/* The device's memory. A device address is the host address of the same bytes. */
#ifndef WEIR_DRIVER_CPU_MEMORY_H
#define WEIR_DRIVER_CPU_MEMORY_H

#include "driver/cpu/device.h"

typedef enum cpu_place { CPU_PAGEABLE, CPU_PINNED, CPU_DEVICE } cpu_place;

static inline void *weir__cpu_pointer(CUdeviceptr address) {
    return (void *)(uintptr_t)address;
}

/* Counts memory against the total. False if that is used up. */
bool weir__cpu_charge(cpu_place place, size_t size);
void weir__cpu_credit(cpu_place place, size_t size);

/* Pinned or device bytes that count against the total, or NULL. The caller poisons them. */
void *weir__cpu_take_bytes(cpu_place place, size_t size);
void weir__cpu_return_bytes(cpu_place place, void *bytes, size_t size);

/* Says where a range lies. It fails for NULL, and for a range that crosses an allocation's edge. */
CUresult weir__cpu_place_of(const void *start, size_t size, cpu_place *out);

/* One allocation. A pool's belong to no context. */
typedef struct cpu_block {
    cpu_object object;
    cpu_place place;
    void *bytes;
    size_t size;
    bool is_freed; /* A stream has been told to free it. */
    bool is_adopted;
    struct cpu_slab *slab;                    /* Its pool's. */
    void (*on_free)(struct cpu_block *block); /* Gives back what it was charged. */
} cpu_block;

CUresult weir__cpu_allocate(CUcontext owner, cpu_place place, size_t size, CUdeviceptr *out);

/* The caller charges it. NULL without memory. */
cpu_block *weir__cpu_block_create(CUcontext owner, cpu_place place, size_t size);

/* Makes device memory of bytes that stay their owner's. NULL without memory. */
cpu_block *weir__cpu_block_adopt(CUcontext owner, void *bytes, size_t size);

/* Any allocation that has some of these bytes, or NULL. */
cpu_block *weir__cpu_find_overlap(const void *start, size_t size);

/* The allocation that starts at `start`, if it may be freed, or NULL. */
cpu_block *weir__cpu_find_block(const void *start, cpu_place place);

#endif
