/*
 * An instance: a plan that has been cut into segments (graph/cut.h), each with its driver graph. It
 * can also launch a later plan that differs from that one in its kernels, in its host work, in the
 * copies that are segments of their own, or in which of its nodes are enabled (graph/patch.h).
 *
 * It holds graph-owned memory, but not the plan: a launch retains both, so what an update replaces
 * goes when its last launch ends. Launches are submitted one after another, and whoever submits one
 * has the instance. While none is held, its executable's lock guards it.
 */
#ifndef WEIR_GRAPH_INSTANCE_H
#define WEIR_GRAPH_INSTANCE_H

#include "graph/conditions/carry.h"
#include "graph/cut.h"
#include "queue/driver_exec.h"
#include "queue/gate.h"

typedef struct weir__schedule weir__schedule;

/* What runs one segment. */
typedef struct weir__part {
    const weir__schedule *schedule;
    const weir__segment *segment;
    weir__driver_exec *exec; /* NULL for host work, and where a graph would gain nothing. */
    weir__signal signal;     /* What `exec` ends with, if a step follows it. */
    weir__symbols symbols;   /* Its conditions. */
    uint64_t plan_serial;    /* Of a plan that `exec` is known to match, or 0. */
    uint64_t base_serial;    /* Of one that it matches but for the items in `strays`, or 0. */
    uint32_t *strays;        /* Indexes among its items, with room for all of them. */
    uint32_t num_strays;
    uint32_t num_disabled;       /* Of the nodes of `exec`. */
    uint32_t first_node;         /* In `exec->nodes`: that of its first item. */
    uint32_t num_entries;        /* Of its operations, one by one. */
    uint32_t num_launch_entries; /* Of a launch of `exec`. */
    bool is_plain;               /* They can run one by one, until `exec` is instantiated. */
    weir__schedule *child;       /* If it is a child with host work. */
} weir__part;

/* What the instance has of one item. */
typedef struct weir__installed {
    uint64_t serial; /* Of its work in the driver. */
    /* In the schedule's `shared_uses`: the buffers with shared memory that it may use. */
    uint32_t first_shared;
    uint32_t num_shared;
    bool is_lowered;
    bool is_disabled; /* In the driver. */
} weir__installed;

/* What runs one plan. */
struct weir__schedule {
    weir__cut cut;
    weir__part *parts;
    weir__installed *installed;
    uint64_t *shared_uses; /* Ids. */
    size_t shared_capacity;
    weir__symbols *buffers;
    weir__conditions *conditions; /* Only while it is being made. */
    /* What those two point to, unless it is embedded and shares its parent's. */
    weir__symbols own_buffers;
    weir__conditions own_conditions;
    weir__schedule *next;
};

/* An internal handle. */
typedef struct weir__instance {
    weir__handle handle;
    weir__schedule *schedule;  /* The outermost. */
    weir__schedule *schedules; /* All. */
    uint32_t num_parts;        /* Of all. */
    weir__ref_set resets;      /* Work that comes first in each launch. */
    weir__ref_set apart;       /* Buffers that must not share memory, and nodes a segment. */
    weir__ref_set peers;       /* One buffer of each other context that its copies use. */
    weir__ref_set refs;
} weir__instance;

/*
 * Inside a scope. With `similar`, whose plan has the same topology and takes the same number of
 * driver nodes, it first tries to update that one's driver executable. After a success, `similar`
 * must not be launched again. `apart` is as for weir__lay_out() and weir__cut_plan().
 */
weir_status weir__instance_create(const weir__plan *plan, weir__instance *similar,
                                  const weir__ref_set *apart, weir__instance **out);

static inline const weir__item *weir__part_item(const weir__part *part, const weir__plan *plan,
                                                uint32_t index) {
    return weir__plan_item(plan, part->schedule->cut.items[part->segment->first_item + index]);
}

#endif
