/* Making an instance. */
#include "graph/instance.h"

#include "graph/buffers/layout.h"
#include "graph/child.h"
#include "graph/lower.h"
#include "memory/pinned.h"
#include "queue/batch.h"
#include "queue/peer_check.h"

static void finalize_instance(void *handle) {
    weir__instance *instance = handle;
    for (weir__schedule *schedule = instance->schedules; schedule; schedule = schedule->next) {
        for (uint32_t i = 0; schedule->parts && i < schedule->cut.num_segments; i++) {
            weir_release(schedule->parts[i].exec);
            if (schedule->parts[i].signal.words)
                weir__return_words(instance->handle.context, schedule->parts[i].signal.words);
            weir__symbols_clear(&schedule->parts[i].symbols);
        }
        weir__free(schedule->shared_uses);
        weir__symbols_clear(&schedule->own_buffers);
        weir__conditions_clear(&schedule->own_conditions);
    }
    weir__ref_set_clear(&instance->resets);
    weir__ref_set_clear(&instance->apart);
    weir__ref_set_clear(&instance->peers);
    weir__ref_set_clear(&instance->refs);
}

/* Where a schedule is made. */
typedef struct scope {
    weir__instance *instance;
    const weir__plan *plan;
    struct weir__green *green;  /* For the items that have none. */
    const weir__ref_set *apart; /* NULL in a child. */
} scope;

static struct weir__green *green_of(const scope *s, const weir__item *item) {
    struct weir__green *green = weir__item_green(s->plan, item);
    return green ? green : s->green;
}

static scope scope_of_child(const scope *s, const weir__item *item) {
    return (scope){s->instance, item->work->op.uses[0], green_of(s, item)};
}

/* First pass: cutting, laying out buffers, and finding out which conditions cross a cut. */

/* `op` is the child that `parent` has it for. Both are NULL for the outermost. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as graphs are nested. */
static weir_status cut(const scope *s, const weir__schedule *parent, const weir__op *op,
                       weir__schedule **out) {
    weir__instance *instance = s->instance;
    weir_context *context = instance->handle.context;
    weir__schedule *schedule = *out = weir__ref_set_alloc(
        &instance->refs, context,
        sizeof *schedule + s->plan->num_items * (sizeof(weir__installed) + sizeof(uint32_t)));
    if (!schedule)
        return WEIR_ERR_OUT_OF_MEMORY;
    schedule->next = instance->schedules;
    instance->schedules = schedule;
    schedule->installed = (weir__installed *)(void *)(schedule + 1);
    uint32_t *strays = (uint32_t *)(void *)(schedule->installed + s->plan->num_items);
    const bool is_embedded = parent && !weir__is_launched_child(op);
    schedule->buffers = is_embedded ? parent->buffers : &schedule->own_buffers;
    schedule->conditions = is_embedded ? parent->conditions : &schedule->own_conditions;
    if (!is_embedded)
        WEIR__TRY(weir__lay_out(s->plan, parent ? weir__memory_of_child(parent->buffers, op) : 0,
                                s->apart, &instance->refs, schedule->buffers));
    WEIR__TRY(weir__cut_plan(s->plan, s->green, s->apart, &instance->refs, &schedule->cut));
    schedule->parts = weir__ref_set_alloc(&instance->refs, context,
                                          schedule->cut.num_segments * sizeof(weir__part));
    if (!schedule->parts)
        return WEIR_ERR_OUT_OF_MEMORY;
    instance->num_parts += schedule->cut.num_segments;

    for (uint32_t i = 0; i < schedule->cut.num_segments; i++) {
        weir__part *part = &schedule->parts[i];
        *part =
            (weir__part){schedule, &schedule->cut.segments[i], .symbols.buffers = schedule->buffers,
                         .strays = strays + schedule->cut.segments[i].first_item};
        for (uint32_t j = 0; j < part->segment->num_items && schedule->cut.is_cut; j++) {
            const weir__item *item = weir__part_item(part, s->plan, j);
            const weir__op *own = &item->work->op;
            if (part->segment->is_host && own->cls->kind == WEIR_NODE_CHILD) {
                const scope inner = scope_of_child(s, item);
                WEIR__TRY(cut(&inner, schedule, own, &part->child));
            } else if (item->is_enabled) {
                WEIR__TRY(
                    weir__conditions_note(schedule->conditions, part, own, green_of(s, item)));
            }
        }
    }
    return weir__conditions_allocate(&schedule->own_conditions, &instance->refs, &instance->resets);
}

/* Second pass: lowering. */

/* Whether it can be emitted into a running stream, with only the schedule's buffers. */
static bool is_plain(const scope *s, const weir__item *item) {
    const weir__op *op = &item->work->op;
    for (size_t i = 0; i < op->num_uses; i++)
        if (weir__is(op->uses[i], WEIR__CONDITION) || weir__as_plan(op->uses[i]))
            return false;
    return op->cls->kind != WEIR_NODE_RAW && !green_of(s, item);
}

/*
 * A refusal leaves the driver's executable as it was. cuda.h does not say what an update does to a
 * disabled node.
 */
static bool try_update(const weir__part *part, const weir__part *similar) {
    CUgraphExecUpdateResultInfo why;
    return similar->exec->native && !similar->num_disabled && !similar->symbols.has_conditions &&
           !part->symbols.has_conditions &&
           weir__context_of(part->exec)
                   ->cu->GraphExecUpdate(similar->exec->native, part->exec->graph, &why) ==
               CUDA_SUCCESS;
}

static weir_status lower(const scope *s, weir__part *part, const weir__plan *own,
                         const weir__part *similar) {
    weir_context *context = s->instance->handle.context;
    part->exec = weir__driver_exec_new(context, own->num_items);
    if (!part->exec)
        return WEIR_ERR_OUT_OF_MEMORY;
    part->exec->num_nodes = own->totals.num_entries;
    part->num_launch_entries = own->totals.num_launch_entries;
    const weir__lowered lowered = {&s->instance->refs, &part->symbols, part->exec->nodes};
    WEIR__TRY(weir__plan_lower(own, &lowered, &part->exec->graph));
    if (!similar || !try_update(part, similar))
        return weir__driver_exec_start(part->exec);
    /* Destroy it now. The maintenance thread would fall far behind a tight loop of updates. */
    WEIR__CU_LOGGED(context, GraphDestroy, part->exec->graph);
    part->exec->graph = NULL;
    weir_release(part->exec);
    part->exec = weir_retain(similar->exec);
    return WEIR_OK;
}

static weir_node_kind first_kind(const scope *s, const weir__part *part) {
    return weir__part_item(part, s->plan, 0)->work->op.cls->kind;
}

/* A graph of one node pays only if that is a kernel. */
static bool gains_from_signal(const scope *s, const weir__part *part, uint32_t num_ops) {
    const weir__part *next = part + 1;
    return part->is_plain && !s->instance->handle.context->is_gateless &&
           (num_ops > 1 || (num_ops && first_kind(s, part) == WEIR_NODE_KERNEL)) &&
           next < part->schedule->parts + part->schedule->cut.num_segments &&
           next->segment->branch == part->segment->branch && next->segment->is_host &&
           first_kind(s, next) == WEIR_NODE_HOST_STEP;
}

static weir_status add_signal(const scope *s, weir__part *part, weir__ref_set *after) {
    static const weir__op_class signal_class = {WEIR_NODE_FILL, weir__emit_signal};
    weir_context *context = s->instance->handle.context;
    WEIR__TRY(weir__take_words(context, &part->signal.words));
    const weir__op op = {&signal_class, .params = &part->signal.words,
                         .params_size = sizeof(weir__words *)};
    weir__work *work;
    WEIR__TRY(weir__work_save(context, &op, &work));
    return weir__ref_set_adopt(after, work);
}

/* Lowers the part's items as a plan of their own, with the work that carries their conditions. */
static weir_status lower_subset(const scope *s, weir__part *part, bool has_signal) {
    const weir__schedule *schedule = part->schedule;
    weir__ref_set before = {0};
    weir__ref_set after = {0};
    WEIR_AUTO weir__plan *own = NULL;
    weir_status status = weir__conditions_carry(schedule->conditions, part, &before, &after);
    if (status == WEIR_OK && has_signal)
        status = add_signal(s, part, &after);
    if (status == WEIR_OK)
        status = weir__plan_subset(s->plan, schedule->cut.items + part->segment->first_item,
                                   part->segment->num_items, &before, &after, &own);
    part->first_node = (uint32_t)before.count;
    weir__ref_set_clear(&before);
    weir__ref_set_clear(&after);
    WEIR__TRY(status);
    own->green = own->green ? own->green : s->green;
    return lower(s, part, own, NULL);
}

static weir_status build_part(const scope *s, weir__part *part, const weir__part *similar) {
    uint32_t num_ops = 0;
    part->is_plain = true;
    part->plan_serial = part->base_serial = s->plan->serial;
    for (uint32_t i = 0; i < part->segment->num_items; i++) {
        const weir__item *item = weir__part_item(part, s->plan, i);
        if (weir__does_nothing(item))
            continue;
        num_ops++;
        part->num_entries += WEIR__MAX(item->work->op.num_entries, 1);
        part->is_plain &= is_plain(s, item);
        /* A node starts out enabled, so the first launch has to patch it. */
        if (!item->is_enabled)
            part->plan_serial = part->base_serial = 0;
    }
    const bool is_one_call = part->schedule->cut.is_cut && part->is_plain && num_ops <= 1;
    part->is_plain &= is_one_call || part->num_entries <= WEIR__MOST_ENTRIES;
    if (!part->schedule->cut.is_cut)
        return lower(s, part, s->plan, similar);
    if (part->segment->is_host)
        return WEIR_OK;
    const bool has_signal = gains_from_signal(s, part, num_ops);
    if (is_one_call && !has_signal)
        return WEIR_OK;
    return lower_subset(s, part, has_signal);
}

static weir_status note_installed(const weir__plan *plan, weir__schedule *schedule) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->num_items; i++) {
        const weir__item *item = weir__plan_item(plan, i);
        const weir__op *op = &item->work->op;
        weir__installed *installed = &schedule->installed[i];
        *installed =
            (weir__installed){item->work->serial, count, .is_lowered = weir__is_lowered(item)};
        for (size_t j = 0; j < op->num_uses && installed->is_lowered; j++) {
            const weir__symbol *symbol = weir__symbol_of_buffer(schedule->buffers, op->uses[j]);
            if (!symbol || !symbol->is_shared)
                continue;
            WEIR__TRY(weir__reserve(&schedule->shared_uses, &schedule->shared_capacity, count + 1,
                                    sizeof(uint64_t)));
            schedule->shared_uses[count++] = symbol->id;
            installed->num_shared++;
        }
    }
    return WEIR_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as graphs are nested. */
static weir_status build(const scope *s, weir__schedule *schedule, const weir__part *similar) {
    WEIR__TRY(note_installed(s->plan, schedule));
    for (uint32_t i = 0; i < schedule->cut.num_segments; i++) {
        weir__part *part = &schedule->parts[i];
        if (part->child) {
            const scope inner = scope_of_child(s, weir__part_item(part, s->plan, 0));
            WEIR__TRY(build(&inner, part->child, NULL));
        } else {
            WEIR__TRY(build_part(s, part, similar));
        }
    }
    return WEIR_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as graphs are nested. */
static weir_status find_peers(const weir__plan *plan, weir__ref_set *peers) {
    for (uint32_t i = 0; i < plan->num_items; i++) {
        const weir__item *item = weir__plan_item(plan, i);
        const weir__op *op = &item->work->op;
        if (!item->is_enabled)
            continue;
        WEIR__TRY(weir__note_peers(plan->handle.context, op, peers));
        for (size_t j = 0; j < op->num_uses; j++)
            if (weir__as_plan(op->uses[j]))
                WEIR__TRY(find_peers(op->uses[j], peers));
    }
    return WEIR_OK;
}

weir_status weir__instance_create(const weir__plan *plan, weir__instance *similar,
                                  const weir__ref_set *apart, weir__instance **out) {
    static const weir__class instance_class = {WEIR__INTERNAL, finalize_instance};
    weir__instance *instance =
        weir__handle_new(plan->handle.context, &instance_class, sizeof *instance, NULL);
    if (!instance)
        return WEIR_ERR_OUT_OF_MEMORY;
    const scope s = {instance, plan, .apart = apart};
    weir_status status = cut(&s, NULL, NULL, &instance->schedule);
    for (size_t i = 0; apart && i < apart->count && status == WEIR_OK; i++)
        if (weir__is(apart->handles[i], WEIR__NODE) ||
            weir__symbol_of_buffer(instance->schedule->buffers, apart->handles[i]))
            status = weir__ref_set_add(&instance->apart, apart->handles[i]);
    if (status == WEIR_OK)
        status = find_peers(plan, &instance->peers);
    /* With several segments, a failure half-way would leave `similar` changed. */
    if (status == WEIR_OK)
        status = build(&s, instance->schedule,
                       similar && !plan->totals.num_cuts ? similar->schedule->parts : NULL);
    return weir__return_handle(status, instance, out);
}
