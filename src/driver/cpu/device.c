/* The table, and the lock that every entry point takes. */
#include "driver/cpu/device.h"

static pthread_mutex_t lock;
static pthread_cond_t changed;
static _Thread_local bool is_in_callback;

static void initialize(void) {
    weir__mutex_init(&lock);
    weir__cond_init(&changed);
}

const weir__driver *weir__driver_cpu(void) {
#define FIELD(name, version) .name = weir__cpu_##name,
    static const weir__driver table = {.ModuleLoadKernels = weir__cpu_ModuleLoadKernels,
                                       .CtxGetFaultText = weir__cpu_CtxGetFaultText,
                                       .PoisonMemory = weir__cpu_PoisonMemory,
                                       .PoisonArray = weir__cpu_PoisonArray,
                                       WEIR__ENTRY_POINTS(FIELD)};
#undef FIELD
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    return &table;
}

CUresult weir__cpu_check_caller(void) {
    return is_in_callback ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

void weir__cpu_leave(const int *entered) {
    (void)entered;
    weir__cpu_unlock();
}

void weir__cpu_lock(void) {
    pthread_mutex_lock(&lock);
}

void weir__cpu_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void weir__cpu_sleep_on(pthread_cond_t *cond, uint64_t deadline) {
    weir__cond_wait_until(cond, &lock, deadline);
}

void weir__cpu_await_change(void) {
    pthread_cond_wait(&changed, &lock);
}

void weir__cpu_announce_change(void) {
    pthread_cond_broadcast(&changed);
}

void weir__cpu_call_back(CUhostFn fn, void *data) {
    weir__cpu_unlock();
    is_in_callback = true;
    fn(data);
    is_in_callback = false;
    weir__cpu_lock();
}
