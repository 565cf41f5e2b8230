#include "driver/cpu/fiber.h"

#include <sys/mman.h>

/*
 * A GPU's thread has at most 512 KiB. Guard pages would use up the process's mappings. The odd size
 * spreads the stacks' tops over the sets of the caches.
 */
enum { STACK_BYTES = 640 * 1024 + 4096 + 320 };

/*
 * Boost.Context's functions, which the build links in under these names. Only `ontop` resumes a
 * fiber here, so a switch returns what `arrive` does.
 */
typedef struct transfer {
    void *context; /* Of the fiber that was left. */
    cpu_fiber *from;
} transfer;
const void *weir__jump_fcontext(void *to, void *data);
const void *weir__ontop_fcontext(void *to, void *data, const void *(*arrive)(transfer));
void *weir__make_fcontext(void *top, size_t size, const void *(*entry)(transfer));

/* The program's AddressSanitizer has these, whether or not weir was built with it. */
#define WEAK __attribute__((weak, visibility("default")))
WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *stack, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **stack, size_t *size);
WEAK void __asan_poison_memory_region(const volatile void *memory, size_t size);
WEAK void __asan_unpoison_memory_region(const volatile void *memory, size_t size);

void *weir__cpu_stacks_create(size_t count) {
    void *stacks = mmap(NULL, count * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stacks == MAP_FAILED)
        return NULL;
    madvise(stacks, count * STACK_BYTES, MADV_NOHUGEPAGE);
    return stacks;
}

void weir__cpu_stacks_destroy(void *stacks, size_t count) {
    munmap(stacks, count * STACK_BYTES);
}

static void depart(cpu_fiber *from, cpu_fiber *to) {
    from->successor = to;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_bytes);
}

static const void *arrive(transfer left) {
    left.from->context = left.context;
    return left.from->successor->answer;
}

static const void *arrive_and_report(transfer left) {
    cpu_fiber *from = left.from;
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(from->fake_stack, &from->stack, &from->stack_bytes);
    return arrive(left);
}

__attribute__((noinline)) static const void *switch_in_full(cpu_fiber *from, cpu_fiber *to) {
    depart(from, to);
    return to->main ? weir__jump_fcontext(to->context, from)
                    : weir__ontop_fcontext(to->context, from, arrive_and_report);
}

const void *weir__cpu_fiber_switch(cpu_fiber *from, cpu_fiber *to) {
    if (__sanitizer_start_switch_fiber || to->main)
        return switch_in_full(from, to);
    from->successor = to;
    return weir__ontop_fcontext(to->context, from, arrive);
}

static const void *enter(transfer left) {
    cpu_fiber *self = left.from->successor;
    cpu_fiber *(*main)(void) = self->main;
    arrive_and_report(left);
    self->main = NULL;
    return weir__cpu_fiber_switch(self, main());
}

void weir__cpu_fiber_start(cpu_fiber *fiber, void *stacks, size_t index, cpu_fiber *(*main)(void)) {
    char *stack = (char *)stacks + index * STACK_BYTES;
    *fiber = (cpu_fiber){weir__make_fcontext(stack + STACK_BYTES, STACK_BYTES, enter), .main = main,
                         .stack = stack, .stack_bytes = STACK_BYTES};
}

void weir__cpu_fiber_interrupt(cpu_fiber *from, cpu_fiber *to, cpu_fiber *(*main)(void)) {
    to->main = main;
    depart(from, to);
    weir__ontop_fcontext(to->context, from, enter);
}

void weir__cpu_fiber_abandon(cpu_fiber *fiber) {
    weir__cpu_limit_access((void *)fiber->stack, fiber->stack_bytes, fiber->stack_bytes);
}

void weir__cpu_limit_access(void *memory, size_t usable, size_t size) {
    if (!__asan_poison_memory_region)
        return;
    __asan_poison_memory_region(memory, size);
    __asan_unpoison_memory_region(memory, usable);
}
