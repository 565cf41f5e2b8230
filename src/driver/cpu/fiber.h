/*
 * Fibers, on Boost.Context's switch. A fiber stays on the host thread that started it. Nothing here
 * needs the device's lock.
 *
 * AddressSanitizer is told of each switch. ThreadSanitizer is not: to it, a host thread's fibers
 * are rightly one thread, and its own fibers are too costly for a thousand in each block.
 */
#ifndef WEIR_DRIVER_CPU_FIBER_H
#define WEIR_DRIVER_CPU_FIBER_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed one stands for the host thread's own stack. */
typedef struct cpu_fiber {
    void *context;               /* While it is suspended. */
    const void *answer;          /* What its switch returns, once it is resumed. */
    struct cpu_fiber *successor; /* The one that it last switched to. */
    /* NULL once it has started. Returns the fiber that runs in its place, once it has ended. */
    struct cpu_fiber *(*main)(void);
    const void *stack;
    size_t stack_bytes;
    void *fake_stack; /* AddressSanitizer's, which all of a thread's fibers share. */
} cpu_fiber;

/* Address space for `count` stacks, of which only the touched pages take memory. May be NULL. */
void *weir__cpu_stacks_create(size_t count);
void weir__cpu_stacks_destroy(void *stacks, size_t count);

void weir__cpu_fiber_start(cpu_fiber *fiber, void *stacks, size_t index, cpu_fiber *(*main)(void));

/*
 * Returns `from->answer`. It is fastest as a tail call: the processor then predicts the return, in
 * the other fiber, from this fiber's call.
 */
const void *weir__cpu_fiber_switch(cpu_fiber *from, cpu_fiber *to);

/* Calls `main`, which must not return, on top of the stack of `to`, which is suspended. */
void weir__cpu_fiber_interrupt(cpu_fiber *from, cpu_fiber *to, cpu_fiber *(*main)(void));

/* A block's stacks do not fit the first cache, so each switch would wait for the next one's top. */
static inline void weir__cpu_fiber_prefetch(const cpu_fiber *fiber) {
    __builtin_prefetch(fiber->context);
    __builtin_prefetch((const char *)fiber->context + 64);
}

/* For one that will never be resumed. */
void weir__cpu_fiber_abandon(cpu_fiber *fiber);

/* Has AddressSanitizer, if the program has that, report accesses after the first `usable` bytes. */
void weir__cpu_limit_access(void *memory, size_t usable, size_t size);

#endif
