/*
 * An exit would destroy NVRTC's objects under a compilation, and leave the host compiler's folder
 * behind. NVRTC registers destructors as it runs, and exit() calls the newest first, so no atexit
 * handler is sure to precede them. A thread's own destructors are, so the main thread gets one.
 */
#include "compile/exit.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"

/* The host's compiler is another process, which might never end. */
#define HOST_PATIENCE_NS (2000 * WEIR__MS)

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own name. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *in_library)
    __attribute__((weak, visibility("default")));

static atomic_uint num_running[2];
static atomic_uint num_handlers;
static atomic_bool is_exiting;
static _Atomic pid_t owner; /* A forked child has the counts, but not their threads. */

static void await_compilations(void) {
    if (atomic_exchange(&is_exiting, true) || getpid() != owner)
        return;
    const uint64_t deadline = weir__now() + HOST_PATIENCE_NS;
    while (num_running[WEIR__NVRTC] || (num_running[WEIR__HOST_COMPILER] && weir__now() < deadline))
        weir__sleep(WEIR__MS);
}

static void leave_main_thread(void *unused) {
    (void)unused;
    await_compilations();
}

/* Only exit() calls the main thread's destructors. */
__attribute__((constructor(101))) static void watch_main_thread(void) {
    if (__cxa_thread_atexit_impl && gettid() == getpid())
        __cxa_thread_atexit_impl(leave_main_thread, NULL, (void *)&owner);
}

/* For an exit on another thread. Each handler takes memory, and NVRTC soon has all of its own. */
static void add_handler(void) {
    if (num_handlers < 64 && num_handlers++ < 64)
        atexit(await_compilations);
}

weir_status weir__compilation_begin(weir__compiler compiler) {
    owner = getpid();
    add_handler();
    /* An exit sets is_exiting and then reads the count, so one of the two sees the other. */
    num_running[compiler]++;
    if (!is_exiting)
        return WEIR_OK;
    num_running[compiler]--;
    return weir__fail(WEIR_ERR_INVALID_STATE, "the process is exiting");
}

void weir__compilation_end(weir__compiler compiler) {
    num_running[compiler]--;
}
