/*
 * Runs a kernel's blocks, one at a time, on the calling host thread, without the device's lock.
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
    void (*take_blocks)(weir_cpu_block *block,
                        void **args); /* Calls the kernel's `run_block` for each. */
    void (*sync_grid)(void);
    void (*fail)(const char *reason); /* The block then ends. */
} cpu_block_hooks;

/*
 * Sets the fields of `block` that concern waiting, and calls `take_blocks`. Returns once that has,
 * or weir__cpu_leave_block() has cut it short.
 */
void weir__cpu_serve_blocks(const weir_cpu_kernel *kernel, weir_cpu_block *block, void **args,
                            const cpu_block_hooks *hooks);

/* Runs the rest of a block whose `run_block` has returned with `has_waited` set. */
void weir__cpu_finish_block(void);

/* Ends the block in hand, from any of its threads. */
_Noreturn void weir__cpu_leave_block(void);

/* Frees the stacks that are kept for later launches. */
void weir__cpu_free_stacks(void);

#endif
