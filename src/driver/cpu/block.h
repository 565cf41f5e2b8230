/*
 * Runs one block of a kernel on the calling host thread, without the device's lock.
 *
 * The kernel runs its threads in a loop, until one waits for others (kernels/cpu/weir/threads.hpp).
 * From then on each thread that waits keeps a fiber. A warp's lanes run until all of them wait, and
 * the next warp runs once no wait inside that one can end.
 */
#ifndef WEIR_DRIVER_CPU_BLOCK_H
#define WEIR_DRIVER_CPU_BLOCK_H

#include <stdbool.h>
#include <weir/kernel/abi.h>

/* What a block needs of its launch. */
typedef struct cpu_block_hooks {
    void (*sync_grid)(void);
    void (*fail)(const char *reason); /* The block then ends. */
} cpu_block_hooks;

/* Sets the fields of `block` that concern waiting. False if weir__cpu_leave_block() ended it. */
bool weir__cpu_run_block(const weir_cpu_kernel *kernel, weir_cpu_block *block, void **args,
                         const cpu_block_hooks *hooks);

/* Ends the block in hand, from any of its threads. */
_Noreturn void weir__cpu_leave_block(void);

/* Gives up the stacks that this host thread has taken for its blocks. */
void weir__cpu_return_stacks(void);

/* Frees those that are kept for later launches. */
void weir__cpu_free_stacks(void);

#endif
