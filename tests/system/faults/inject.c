#include "inject.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum { TRIES_IN_A_WAIT = 4 };

typedef enum entry {
#define X(name, version) CU_##name,
    WEIR__ENTRY_POINTS(X) CU_ModuleLoadKernels,
#undef X
    NUM_ENTRIES,
    ALLOCATION = NUM_ENTRIES
} entry;

_Static_assert((int)NUM_ENTRIES < (int)INJECT_MAX_ENTRY_POINTS, "the table has grown");

static const char *const names[] = {
#define X(name, version) "cu" #name,
    WEIR__ENTRY_POINTS(X) "cuModuleLoadKernels", "an allocation"
#undef X
};

/* The kind that each call makes, or if negative destroys. */
static const int effects[NUM_ENTRIES] = {
    [CU_CtxCreate] = KIND_CONTEXT,
    [CU_CtxDestroy] = -KIND_CONTEXT,
    [CU_DevicePrimaryCtxRetain] = KIND_CONTEXT,
    [CU_DevicePrimaryCtxRelease] = -KIND_CONTEXT,
    [CU_GreenCtxCreate] = KIND_GREEN,
    [CU_GreenCtxDestroy] = -KIND_GREEN,
    [CU_StreamCreateWithPriority] = KIND_STREAM,
    [CU_GreenCtxStreamCreate] = KIND_STREAM,
    [CU_StreamDestroy] = -KIND_STREAM,
    [CU_EventCreate] = KIND_EVENT,
    [CU_EventDestroy] = -KIND_EVENT,
    [CU_MemHostAlloc] = KIND_PINNED,
    [CU_MemFreeHost] = -KIND_PINNED,
    [CU_MemHostRegister] = KIND_PINNED,
    [CU_MemHostUnregister] = -KIND_PINNED,
    [CU_MemPoolCreate] = KIND_POOL,
    [CU_MemPoolDestroy] = -KIND_POOL,
    [CU_MemAlloc] = KIND_MEMORY,
    [CU_MemFree] = -KIND_MEMORY,
    [CU_MemAllocFromPoolAsync] = KIND_MEMORY,
    [CU_MemFreeAsync] = -KIND_MEMORY,
    [CU_MemCreate] = KIND_TILES,
    [CU_MemRelease] = -KIND_TILES,
    [CU_ModuleLoad] = KIND_MODULE,
    [CU_ModuleLoadData] = KIND_MODULE,
    [CU_ModuleLoadKernels] = KIND_MODULE,
    [CU_ModuleUnload] = -KIND_MODULE,
    [CU_Array3DCreate] = KIND_ARRAY,
    [CU_ArrayDestroy] = -KIND_ARRAY,
    [CU_MipmappedArrayCreate] = KIND_ARRAY,
    [CU_MipmappedArrayDestroy] = -KIND_ARRAY,
    [CU_TexObjectCreate] = KIND_VIEW,
    [CU_TexObjectDestroy] = -KIND_VIEW,
    [CU_SurfObjectCreate] = KIND_VIEW,
    [CU_SurfObjectDestroy] = -KIND_VIEW,
    [CU_GraphClone] = KIND_GRAPH,
    [CU_GraphDestroy] = -KIND_GRAPH,
    [CU_GraphInstantiateWithFlags] = KIND_EXEC,
    [CU_GraphExecDestroy] = -KIND_EXEC,
    [CU_GraphicsGLRegisterBuffer] = KIND_REGISTRATION,
    [CU_GraphicsGLRegisterImage] = KIND_REGISTRATION,
    [CU_GraphicsUnregisterResource] = -KIND_REGISTRATION,
};

static const bool takes_memory[NUM_ENTRIES + 1] = {
    [CU_MemHostAlloc] = true, [CU_MemAlloc] = true,      [CU_MemAllocFromPoolAsync] = true,
    [CU_MemCreate] = true,    [CU_Array3DCreate] = true, [CU_MipmappedArrayCreate] = true};

static weir__driver real;
static weir__driver wrapped;
static _Thread_local bool is_caller;
static _Thread_local entry previous;
static _Thread_local unsigned num_open_bodies;

static _Atomic int64_t num_blocks;
static _Atomic int64_t num_objects[NUM_KINDS];
static _Atomic(const char *) misuse;
static atomic_bool is_unlogged[NUM_ENTRIES + 1];
static atomic_bool has_failed[NUM_ENTRIES + 1];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards `state`. */
static struct {
    inject_plan plan;
    uint64_t n, num_calls, num_failures;
    entry first;
    bool has_counted_scope;
    bool is_waiting;
    unsigned num_tries; /* The driver calls of weir's threads that have failed in this wait. */
    bool is_called[INJECT_MAX_ENTRY_POINTS];
} state;

/* A failed destroy leaves the caller nothing to try, so here it destroys and then says it failed.
 */
static bool is_final(entry e) {
    return e == CU_UserObjectRelease ||
           (e < NUM_ENTRIES && effects[e] < 0 && e != CU_GraphicsUnregisterResource);
}

static bool is_maintenance(void) {
    char name[16] = "";
    return !is_caller && prctl(PR_GET_NAME, name) == 0 && strcmp(name, "weir-maintain") == 0;
}

static bool is_try(entry e) {
    return state.is_waiting && !is_caller && e != ALLOCATION && !is_final(e);
}

static bool can_fail(entry e) {
    if (is_try(e) && state.num_tries == TRIES_IN_A_WAIT)
        return false;
    /* A watchdog whose errors last gives the device up, and this one is still at work. */
    if (e == CU_StreamQuery && !is_caller && state.num_failures)
        return false;
    /* These touch only the thread's own state, and there is no way to undo a scope without them. */
    return e != CU_GetErrorName && e != CU_CtxPopCurrent &&
           (e != CU_ThreadExchangeStreamCaptureMode || previous == CU_CtxPushCurrent);
}

/* The number of polls, and of maintenance rounds, depends on time. So only the first counts. */
static bool is_counted(entry e) {
    const inject_target target = state.plan.target;
    if (e == ALLOCATION || target == INJECT_HOST_MEMORY)
        return e == ALLOCATION && target == INJECT_HOST_MEMORY;
    if (target == INJECT_DESTROYS)
        return is_final(e);
    if ((e == CU_StreamQuery || e == CU_EventQuery) && e == previous)
        return false;
    if (is_caller)
        return target == INJECT_CALLER || (target == INJECT_DEVICE_MEMORY && takes_memory[e]);
    if (target != INJECT_BACKGROUND)
        return false;
    if ((e != CU_CtxPushCurrent && e != CU_ThreadExchangeStreamCaptureMode) || !is_maintenance())
        return true;
    const bool is_first = !state.has_counted_scope;
    state.has_counted_scope |= e == CU_ThreadExchangeStreamCaptureMode;
    return is_first;
}

/* A lasting failure of the caller's driver calls spreads to every thread. */
static bool is_due(entry e) {
    /* Which thread submits held work depends on time, so an entry point fails on any of them. */
    const bool is_submitter = e != ALLOCATION && !is_maintenance();
    state.is_called[e] |= is_submitter;
    if (state.plan.target == INJECT_ENTRY_POINT)
        return is_submitter && e == state.n;
    const bool is_due_again = state.plan.is_lasting && state.num_failures;
    if (is_counted(e))
        return state.num_calls++ == state.n || is_due_again;
    return is_due_again && state.plan.target == INJECT_CALLER && e != ALLOCATION;
}

static CUresult decide(entry e) {
    pthread_mutex_lock(&lock);
    const inject_plan plan = state.plan;
    const bool is_failing = can_fail(e) && is_due(e);
    if (is_failing && state.num_failures++ == 0)
        state.first = e;
    if (is_failing && !plan.instead) {
        has_failed[e] = true;
        state.num_tries += is_try(e);
        if (e != ALLOCATION && (!is_caller || is_final(e)))
            is_unlogged[e] = true;
    }
    pthread_mutex_unlock(&lock);
    if (e != CU_GetErrorName)
        previous = e == CU_CtxPushCurrent && is_failing ? CU_CtxPopCurrent : e;
    if (is_failing && plan.instead)
        plan.instead();
    return is_failing && !plan.instead ? plan.result : CUDA_SUCCESS;
}

static CUresult account(entry e, CUresult result, CUresult injected) {
    if (result == CUDA_SUCCESS || is_final(e))
        num_objects[abs(effects[e])] += effects[e] > 0 ? 1 : -1;
    if (result != CUDA_SUCCESS && is_final(e) && !weir__driver_is_fault(result))
        misuse = names[e];
    num_open_bodies += e == CU_StreamBeginCaptureToGraph && result == CUDA_SUCCESS;
    return injected ? injected : result;
}

#define SIGNATURE(name, parameters, arguments)                                                     \
    __attribute__((unused)) static CUresult wrap_##name parameters {                               \
        const CUresult injected = decide(CU_##name);                                               \
        if (injected && !is_final(CU_##name))                                                      \
            return injected;                                                                       \
        return account(CU_##name, real.name arguments, injected);                                  \
    }
#include "signatures.inc"
SIGNATURE(ModuleLoadKernels, (CUmodule * module, const struct weir_kernels *kernels),
          (module, kernels))

/* The driver ends a capture also when it fails. The graph of a conditional's body is not new. */
static CUresult end_capture(CUstream stream, CUgraph *out) {
    const CUresult injected = decide(CU_StreamEndCapture);
    const CUresult result = real.StreamEndCapture(stream, out);
    const bool is_new = !num_open_bodies && result == CUDA_SUCCESS;
    num_open_bodies -= num_open_bodies > 0;
    if (!injected) {
        num_objects[KIND_GRAPH] += is_new;
        return result;
    }
    if (is_new)
        real.GraphDestroy(*out);
    *out = NULL;
    return injected;
}

static const weir__driver *give_wrapped(const weir__driver *unused) {
    (void)unused;
    return &wrapped;
}

void inject_wrap(const weir__driver *table) {
    weir__driver_set_wrapper(table ? give_wrapped : NULL);
    if (!table)
        return;
    real = *table;
#define X(name, version) wrapped.name = real.name ? wrap_##name : NULL;
    WEIR__ENTRY_POINTS(X)
    X(ModuleLoadKernels, 0)
#undef X
    wrapped.StreamEndCapture = end_capture;
    wrapped.PoisonMemory = real.PoisonMemory;
    wrapped.PoisonArray = real.PoisonArray;
    wrapped.CtxGetFaultText = real.CtxGetFaultText;
}

static void *allocate(void *block, size_t size, void *data) {
    (void)data;
    if (size == 0) {
        num_blocks--;
        free(block);
        return NULL;
    }
    const entry before = previous;
    const bool is_failing = decide(ALLOCATION) != CUDA_SUCCESS;
    previous = before;
    num_blocks += !is_failing && !block;
    return is_failing ? NULL : realloc(block, size);
}

static void note_logged(weir_status status, const char *message, void *data) {
    (void)status;
    (void)data;
    for (entry e = 0; e < NUM_ENTRIES; e++) {
        const char *found = is_unlogged[e] ? strstr(message, names[e]) : NULL;
        if (found && found[strlen(names[e])] == ' ')
            is_unlogged[e] = false;
    }
}

void inject_begin(void) {
    is_caller = true;
    OK(weir_set_allocator(allocate, NULL));
    weir_set_log(note_logged, NULL);
}

void inject_end(void) {
    weir_set_log(NULL, NULL);
}

void inject_arm(const inject_plan *plan, uint64_t n) {
    pthread_mutex_lock(&lock);
    memset(&state, 0, sizeof state);
    state.plan = *plan;
    state.n = n;
    pthread_mutex_unlock(&lock);
    for (entry e = 0; e < NUM_ENTRIES; e++)
        is_unlogged[e] = false;
}

void inject_heal(void) {
    pthread_mutex_lock(&lock);
    state.plan = (inject_plan){INJECT_NOTHING};
    pthread_mutex_unlock(&lock);
}

void inject_set_waiting(bool is_waiting) {
    pthread_mutex_lock(&lock);
    state.is_waiting = is_waiting;
    state.num_tries = 0;
    pthread_mutex_unlock(&lock);
}

static uint64_t read_locked(const uint64_t *counter) {
    pthread_mutex_lock(&lock);
    const uint64_t value = *counter;
    pthread_mutex_unlock(&lock);
    return value;
}

uint64_t inject_count_calls(void) {
    return read_locked(&state.num_calls);
}

uint64_t inject_count_failures(void) {
    return read_locked(&state.num_failures);
}

const char *inject_get_first(void) {
    return inject_count_failures() ? names[state.first] : "nothing";
}

void inject_list_called(bool is_called[INJECT_MAX_ENTRY_POINTS]) {
    pthread_mutex_lock(&lock);
    memcpy(is_called, state.is_called, sizeof state.is_called);
    pthread_mutex_unlock(&lock);
}

int64_t inject_count_blocks(void) {
    return num_blocks;
}

int64_t inject_count_objects(inject_kind kind) {
    return num_objects[kind];
}

const char *inject_find_unlogged(void) {
    for (entry e = 0; e < NUM_ENTRIES; e++)
        if (is_unlogged[e])
            return names[e];
    return NULL;
}

const char *inject_find_misuse(void) {
    return misuse;
}

bool inject_has_failed(const char *name) {
    for (entry e = 0; e < NUM_ENTRIES; e++)
        if (strcmp(names[e] + 2, name) == 0)
            return has_failed[e];
    return false;
}
