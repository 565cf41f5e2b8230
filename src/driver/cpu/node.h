/*
 * Work, and the engine that runs it.
 *
 * Every operation is a node, whether a stream queues it or a graph holds it. Its container starts
 * it when its turn comes, and a pool of threads steps it until it is done. A node that has to wait
 * gives its thread back, and the pool grows whenever all threads are busy, so the engine never
 * makes a node hold up one that does not depend on it. Only hardware_queue.h does.
 */
#ifndef WEIR_DRIVER_CPU_NODE_H
#define WEIR_DRIVER_CPU_NODE_H

#include "driver/cpu/device.h"

typedef struct CUgraphNode_st cpu_node;

/* A set of nodes, in the order of their addition until one is removed. Zero is an empty one. */
typedef struct cpu_nodes {
    cpu_node **items;
    size_t count;
    size_t capacity;
    /* For a large set: a hash table of one more than each index. Entries may be out of date. */
    uint32_t *buckets;
    size_t num_buckets;
    size_t num_filled;
} cpu_nodes;

/* What one kind of work does. All but `step` may be NULL. */
typedef struct cpu_kind {
    /* Returns true when done. Otherwise it has arranged for the node to be resumed. */
    bool (*step)(cpu_node *node);
    /* For a node given to weir__cpu_poll(): whether it can go on. */
    bool (*can_resume)(cpu_node *node);
    /* Makes a bytewise copy own what it points to. After a failure, `release` must still work. */
    CUresult (*adopt)(cpu_node *copy);
    void (*release)(cpu_node *node);
    /* The graphs inside the node. */
    size_t (*graphs)(cpu_node *node, CUgraph **graphs);
    /* Whether an executable may take `next`, of this kind too, in its place. NULL allows any. */
    bool (*can_become)(cpu_node *node, cpu_node *next);
    bool needs_host;  /* A GPU cannot start it by itself, so no conditional's body may hold it. */
    bool holds_queue; /* It can wait, so later entries of its hardware queue start only after it. */
} cpu_kind;

struct CUgraphNode_st {
    const cpu_kind *kind;
    void *data; /* Its own `bytes`, or those of `donor`. */
    size_t data_bytes;
    cpu_node *donor; /* The node whose work an update has given it. */
    cpu_sms sms;     /* Those of the stream that ran or captured it. */

    /* Its container. */
    weir__link link;
    void (*on_done)(cpu_node *node);
    CUstream stream;
    weir__link hardware_link;
    CUgraph graph;
    bool is_awaited; /* An entry point is waiting for it. */

    /* Its place in a graph. */
    cpu_nodes dependencies;
    cpu_nodes dependents;
    size_t num_unmet;
    uint64_t id;
    uint64_t original_id;  /* Of the node that this is a clone of. */
    cpu_node *counterpart; /* In the other graph, while its graph is cloned or compared. */
    bool is_unjoined;      /* A capture has yet to join it. */
    bool is_disabled;      /* In an executable. */
    bool will_be_disabled; /* Once the changes that wait have been made. */

    /* One run. Launches of an executable never overlap, so a node needs only one of these. */
    struct {
        weir__link link; /* In the ready list, or in the list of whatever it waits for. */
        CUcontext context;
        size_t stage; /* How far `step` has got. */
        unsigned num_threads;
        bool is_ready;
        atomic_uint_fast64_t next_block; /* Taken without the lock. */
        /* Of a cooperative launch: its blocks' waits for each other, and its blocks that ended. */
        uint64_t num_arrivals;
        uint64_t num_ended;
    } run;

    _Alignas(16) unsigned char bytes[];
};

static inline void *weir__cpu_data(cpu_node *node) {
    return node->data;
}

/* A node with a copy of `data`, or with zeroes if that is NULL. NULL without memory. */
cpu_node *weir__cpu_node_create(const cpu_kind *kind, const void *data, size_t size);
void weir__cpu_node_destroy(cpu_node *node);

/* Gives `node` the work of `donor`, which is of its kind and in no container. It takes that over.
 */
void weir__cpu_node_take_work(cpu_node *node, cpu_node *donor);

bool weir__cpu_nodes_have(const cpu_nodes *set, const cpu_node *node);
void weir__cpu_nodes_remove(cpu_nodes *set, const cpu_node *node);
void weir__cpu_nodes_clear(cpu_nodes *set);

/* These leave the set as it was if they fail. `nodes` may be the set's own items. */
CUresult weir__cpu_nodes_add(cpu_nodes *set, cpu_node *const *nodes, size_t count);
CUresult weir__cpu_nodes_assign(cpu_nodes *set, cpu_node *const *nodes, size_t count);

/* The engine runs while there is a context. Both calls can wait. */
CUresult weir__cpu_start_engine(void);
void weir__cpu_stop_engine(void);
bool weir__cpu_is_engine_running(void);

/* Begins a run of `node`, which ends with its `on_done`. */
void weir__cpu_start(cpu_node *node, CUcontext context);

/* Has `step` called again; has it called once `can_resume` holds; takes a resume back. */
void weir__cpu_resume(cpu_node *node);
void weir__cpu_poll(cpu_node *node);
void weir__cpu_withdraw(cpu_node *node);

/* Finds a thread for other work. A step calls it before it lets go of the lock. */
void weir__cpu_wake_worker(void);

/* After a fault a node keeps its place in the order, but has no effect. */
static inline bool weir__cpu_is_dropped(const cpu_node *node) {
    return node->run.context && node->run.context->fault != CUDA_SUCCESS;
}

/* Bracket the part of a step that touches memory without the lock. False if it is dropped. */
bool weir__cpu_begin_work(cpu_node *node);
void weir__cpu_end_work(cpu_node *node);

/* A point that some work will pass, and that other work can wait for. */
typedef struct cpu_fence {
    size_t num_refs;
    bool is_passed;
    uint64_t time;
    weir__list waiters;
} cpu_fence;

/* All of these take NULL, which is a fence that has been passed. */
cpu_fence *weir__cpu_fence_create(void);
cpu_fence *weir__cpu_fence_retain(cpu_fence *fence);
void weir__cpu_fence_release(cpu_fence *fence);
void weir__cpu_fence_pass(cpu_fence *fence);

/* Whether the fence has been passed. If not, `node` is resumed when it is. */
bool weir__cpu_fence_await(cpu_fence *fence, cpu_node *node);

#endif
