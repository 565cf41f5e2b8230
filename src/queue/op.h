/*
 * Operations.
 *
 * An operation is a checked description of work: plain parameters, the handles that they refer to,
 * and an `emit` function that turns them into stream calls. A stream that runs work emits it at
 * once, or saves it until its turn comes. A capture of weir's saves it, and emits it again for each
 * executable. `emit` cannot tell the difference, so all give the same result.
 *
 * An operation that is being enqueued lives on the caller's stack. `emit` can run on any thread,
 * which has the driver stream to itself.
 */
#ifndef WEIR_QUEUE_OP_H
#define WEIR_QUEUE_OP_H

#include <weir/host.h>
#include <weir/node.h>
#include <weir/update.h>

#include "core/ref_set.h"
#include "core/scope.h"
#include "core/symbol.h"
#include "executor/mailbox.h"

/* Where an operation is emitted. The context is current. */
typedef struct weir__emit_target {
    weir_context *context;
    CUstream stream;
    bool is_capturing;
    weir__ref_set *refs; /* Under capture: lasts as long as the emitted work can run. */
    /* In a graph that other code launches: serves the operation's host work, if it has any. */
    struct weir__host_nodes *host;
    weir__symbols *symbols;    /* NULL outside an executable. */
    struct weir__green *green; /* The stream's. */
    /* In a conditional's body, all of which must be in one context. */
    bool is_body;
    bool sets_signal; /* Says that the work that `emit` submitted ends with the op's signal. */
} weir__emit_target;

/* A function of the program's that runs in stream order. One of the first three is set. */
typedef struct weir__call {
    weir_host_fn plain;
    weir_step_fn run;
    weir_async_step_fn start;
    weir_async_step_fn cancel;
    void *data;
    const char *label;
    weir__mailbox *mailbox; /* NULL runs it on a worker. */
    uint64_t timeout_ns;
    bool is_cleanup;
} weir__call;

/* A copy that the host takes part in. An upload has no `dst` here, and a download no `src`. */
typedef struct weir__host_copy {
    weir__direction direction;
    weir_extent extent;
    weir__rows dst;
    weir__rows src;
} weir__host_copy;

typedef struct weir__op weir__op;
struct weir__locked_stream;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of their importance. */
typedef struct weir__op_class {
    weir_node_kind kind;
    /*
     * Makes driver calls on target->stream and nothing else. Every check came before. Host work is
     * emitted only into a graph that other code launches.
     */
    weir_status (*emit)(const weir__op *op, weir__emit_target *target);
    bool finds_context; /* `emit` needs no current context, so the enqueue skips the push. */
    bool may_block;     /* `emit` calls the program, so it needs a thread of its own. */

    bool is_order_only; /* In a graph, no failure passes through it. */
    bool has_ends;      /* It is a copy as in ops/copy_op.h, and takes bindings without `bind`. */

    /* For a copy with host work. */
    weir__host_copy (*get_copy)(const weir__op *op);
    /* For an upload or a download: moves one chunk between `slot` and the device. */
    weir_status (*move_chunk)(const weir__op *op, char *slot, const weir__chunk *chunk,
                              weir__emit_target *target);

    /* May be NULL. Holds it as several commands, when it cannot go straight to the driver. */
    weir_status (*hold)(const weir__op *op, struct weir__locked_stream *locked);
    /* May be NULL. False while `emit` would have to wait for the whole device. Any lock. */
    bool (*is_ready)(const weir__op *op);

    /*
     * For kinds that take bindings: changes a saved copy that nobody else has yet. It gives the
     * span's owner, if there is one, for the caller to pass to weir__user_data_finish().
     */
    weir_status (*bind)(weir__op *op, const weir_binding *binding, weir__user_data **owner);
    weir_status (*check_bound)(const weir__op *op); /* May be NULL. After all of its bindings. */
    /* Applies the bindings to a driver executable, for an operation that is one driver node. */
    weir_status (*patch)(const weir__op *op, weir__emit_target *target, CUgraphExec exec,
                         CUgraphNode node);
    /* Whether the driver's node for `old`, of this class too, can become `op`. NULL allows any. */
    bool (*can_become)(const weir__op *old, const weir__op *op);
} weir__op_class;

struct weir__op {
    const weir__op_class *cls;
    const char *label; /* For its graph node. May be NULL. */
    void *const *uses; /* Handles that the work must keep alive. Entries may be NULL. */
    size_t num_uses;
    /* Saved with memcpy, so it must not point into itself or the stack. A host step's is its call.
     */
    const void *params;
    size_t params_size;
    uint32_t num_entries;     /* In the driver's queue, for each chunk if it is staged. 0 is 1. */
    bool has_host_work;       /* It cannot go straight to the driver. */
    bool is_unbound;          /* It lacks memory, which each launch must bind. */
    bool needs_graph;         /* It means nothing outside a graph of weir's. */
    bool has_bound_owner;     /* It launches a graph with a binding whose span has an owner. */
    size_t staging_bytes;     /* The most pinned memory that it could use. */
    const weir__op *recorded; /* What a graph gets in its place, if that differs. */
    struct weir__signal *signal; /* See queue/gate.h. May be NULL. */
    struct weir__green *green; /* Where a saved one was captured. NULL: wherever its graph runs. */
};

/* The `emit` of an operation that only retains handles. */
weir_status weir__emit_nothing(const weir__op *op, weir__emit_target *target);

/*
 * Work: a saved copy of an operation, which retains what it uses. It is an internal handle, and
 * never changes once it is shared, so queues, graphs and plans on any thread need no lock for it.
 */
typedef struct weir__work {
    weir__handle handle;
    weir__op op; /* Its label is never NULL. */
    uint64_t serial;
} weir__work;

weir_status weir__work_save(weir_context *context, const weir__op *op, weir__work **out);

/* For a work's uses. A graph-owned buffer does not take such a reference for the program's. */
void *weir__retain_use(void *handle);
void weir__release_use(void *handle);

static inline weir_context *weir__context_of(const void *handle) {
    return ((const weir__handle *)handle)->context;
}

/* For `emit`: launches a kernel of kernels/builtin.cu. All axes must be at least one. */
weir_status weir__launch_builtin(weir__emit_target *target, const char *name, weir_dim3 grid,
                                 weir_dim3 block, void **params);

#endif
