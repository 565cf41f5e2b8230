/*
 * The CPU device: its lock, its handles and its contexts.
 *
 * One lock guards all of the device's state, unless a field says otherwise. An entry point holds it
 * from start to end, except while it waits, and every other function expects it to be held. Copies,
 * kernels and host functions run without it.
 */
#ifndef WEIR_DRIVER_CPU_DEVICE_H
#define WEIR_DRIVER_CPU_DEVICE_H

#include "base/list.h"
#include "base/thread.h"
#include "driver/cpu/hardware_queue.h"
#include "driver/driver.h"

/*
 * weir__cpu_<name> for each entry point, with the driver's own type. They are hidden, so even the
 * shared library does not build while one is missing.
 */
#define CPU_DECLARE(name, version)                                                                 \
    __attribute__((visibility("hidden"))) __typeof__(*(                                            \
        PFN_cu##name##_v##version)0) weir__cpu_##name;
WEIR__ENTRY_POINTS(CPU_DECLARE)
#undef CPU_DECLARE
CUresult weir__cpu_ModuleLoadKernels(CUmodule *out, const struct weir_kernels *kernels);
/* These need no lock. */
const char *weir__cpu_CtxGetFaultText(CUcontext context);
void weir__cpu_PoisonMemory(CUdeviceptr address, size_t size);
void weir__cpu_PoisonArray(CUarray array);

#define CPU_TRY(call)                                                                              \
    do {                                                                                           \
        CUresult tried_ = (call);                                                                  \
        if (tried_ != CUDA_SUCCESS)                                                                \
            return tried_;                                                                         \
    } while (0)

#define CPU_REQUIRE(condition) CPU_TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* Starts an entry point, and holds the lock until it returns. */
#define CPU_ENTER()                                                                                \
    CPU_TRY(weir__cpu_check_caller());                                                             \
    __attribute__((cleanup(weir__cpu_leave), unused)) const int entered_ = (weir__cpu_lock(), 0)

CUresult weir__cpu_check_caller(void);
void weir__cpu_leave(const int *entered);
void weir__cpu_lock(void);
void weir__cpu_unlock(void);

/* Sleeps without the lock. `deadline` may be WEIR__NEVER. */
void weir__cpu_sleep_on(pthread_cond_t *cond, uint64_t deadline);

/* Entry points wait for work in a loop around the first, which the second interrupts. */
void weir__cpu_await_change(void);
void weir__cpu_announce_change(void);

/* Calls the program's function without the lock, and refuses the entry points that it calls. */
void weir__cpu_call_back(CUhostFn fn, void *data);

enum {
    CPU_NUM_SMS = 132,
    CPU_GREATEST_PRIORITY = -5,
    CPU_TEXTURE_ALIGNMENT = 512,
    CPU_PITCH_ALIGNMENT = 32
};

/* The SMs of a green context, one bit each. An empty set means all of them. */
typedef struct cpu_sms {
    uint64_t bits[(CPU_NUM_SMS + 63) / 64];
} cpu_sms;

/* Lists the set, and returns its size. Needs no lock. */
uint32_t weir__cpu_list_sms(const cpu_sms *sms, uint8_t ids[CPU_NUM_SMS]);

bool weir__cpu_same_sms(cpu_sms a, cpu_sms b);

/* For a green context, its primary context and its SMs. For any other, itself and the empty set. */
CUcontext weir__cpu_primary_of(CUcontext context);
cpu_sms weir__cpu_sms_of(CUcontext context);

/* The SMs of the thread's context, and the primary context or NULL. */
cpu_sms weir__cpu_current_sms(void);
CUcontext weir__cpu_primary(void);

/* The value of a device attribute. */
size_t weir__cpu_attribute(CUdevice_attribute attribute);
#define CPU_LIMIT(name) weir__cpu_attribute(CU_DEVICE_ATTRIBUTE_##name)

size_t weir__cpu_total_bytes(void);

typedef struct cpu_type {
    void (*destroy)(void *object); /* Ends with free(), now or when work lets go of the object. */
    bool needs_context;            /* Its destroy call needs a current context, */
    bool is_unsafe;                /* is refused during other captures, */
    bool is_draining;              /* and waits for the whole device. */
} cpu_type;

/* The start of everything that has a handle. A stale handle is an error, not a wild pointer. */
typedef struct cpu_object {
    weir__link link;
    const cpu_type *type;
    CUcontext context; /* NULL for what belongs to the device. */
} cpu_object;

/* The driver keeps some objects in pools, and makes a pool larger only once the device is idle. */
typedef struct cpu_object_pool {
    size_t count;
    size_t capacity;
} cpu_object_pool;

/*
 * As measured on an H100: the 12th, the 54th and about every 42nd live executable wait, and so does
 * at least one of any 100 new streams.
 */
enum { CPU_FIRST_EXEC_POOL = 11, CPU_EXEC_POOL_STEP = 42, CPU_STREAM_POOL_STEP = 100 };

/*
 * As measured on an H200, the kernels of live executables come from a pool too, which starts with
 * one block: with 100 in each graph the 41st executable waits, and with 1,000 the 5th and the 9th.
 */
enum { CPU_NODE_POOL_BLOCK = 4096 };

typedef struct cpu_node_pool {
    size_t count;
    size_t num_added_blocks;
} cpu_node_pool;

struct CUctx_st {
    cpu_object object;
    weir__list objects;
    CUstream default_stream;
    cpu_hardware_queues hardware_queues;
    cpu_object_pool stream_pool;
    cpu_object_pool exec_pool;
    cpu_node_pool node_pool;
    bool is_launch_blocking; /* $CUDA_LAUNCH_BLOCKING: a launch waits for its stream. */
    unsigned num_running;    /* Copies and kernels that are touching memory. */
    atomic_int fault;        /* A CUresult, set once. Kernels read it without the lock. */
    char fault_text[160];    /* Written before `fault`. May be empty. */
};

/* A zeroed object, or NULL. It is destroyed with `context`, or with the last one if that is NULL.
 */
void *weir__cpu_create(const cpu_type *type, size_t size, CUcontext context);

/* `handle`, if it is a live object of that type, or NULL. */
void *weir__cpu_find(const cpu_type *type, const void *handle);

void weir__cpu_destroy(void *object);
void weir__cpu_destroy_all(CUcontext context);

/* A whole destroy call. After a fault it returns the error, but destroys the object too. */
CUresult weir__cpu_destroy_handle(const cpu_type *type, const void *handle);

/* The thread's context, even if it has faulted. */
CUresult weir__cpu_current(CUcontext *out);

/* The thread's context, for a call that makes a resource and so is unsafe during captures. */
CUresult weir__cpu_current_for_create(CUcontext *out);

/*
 * The sticky error. A fault shows only once the context's copies and kernels have stopped, so that
 * whoever learns of it may free their memory.
 */
static inline CUresult weir__cpu_error(CUcontext context) {
    return context && context->num_running == 0 ? (CUresult)context->fault : CUDA_SUCCESS;
}

#endif
