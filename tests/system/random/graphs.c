/* Captures, graphs and executables that any thread may change. Their work is the other actions'. */
#include "system/random/action.h"

/* Larger graphs are neither instantiated nor embedded. With TOP_LEVEL, this bounds a launch. */
enum { MAX_NODES = 24 };

static bool is_small(weir_graph *graph) {
    return weir_graph_count_nodes(graph) <= MAX_NODES;
}

/* NULL if there is no graph, or it has no nodes. */
static weir_node *pick_node(caller *self, weir_graph *graph) {
    weir_node *nodes[MAX_NODES];
    size_t count = 0;
    if (graph)
        MUST(weir_graph_get_nodes(graph, nodes, MAX_NODES, &count));
    count = count < MAX_NODES ? count : MAX_NODES;
    weir_node *chosen = count ? weir_retain(nodes[pick(self, (uint32_t)count)]) : NULL;
    for (size_t i = 0; i < count; i++)
        weir_release(nodes[i]);
    return chosen;
}

/* Relaxed, as any thread may end it, or abandon it by releasing the stream. */
static weir_status begin_capture(caller *self) {
    const shared *stream = &self->drawn[0];
    return weir_capture_begin(stream->handle, NULL);
}

static weir_status end_capture(caller *self) {
    const shared *stream = &self->drawn[0];
    weir_graph *graph;
    TRY(weir_capture_end(stream->handle, &graph));
    return share(self, (shared){GRAPH, graph, .level = stream->level});
}

/* Other threads go on using the side stream, before the join and after it. */
static weir_status fork_and_join(caller *self) {
    const shared *stream = &self->drawn[0], *side = &self->drawn[1];
    bool is_capturing;
    entry *work;
    TRY(weir_stream_is_capturing(stream->handle, &is_capturing));
    if (!is_capturing)
        return SKIPPED;
    TRY(weir_stream_wait_stream(side->handle, stream->handle));
    TRY(steps_add_counted(self, side, &work));
    return weir_stream_wait_stream(stream->handle, side->handle);
}

static weir_status get_last_node(caller *self) {
    const shared *stream = &self->drawn[0];
    WEIR_AUTO weir_node *node = NULL;
    return weir_stream_get_last_node(stream->handle, &node);
}

static weir_status create_graph(caller *self) {
    weir_graph *graph;
    weir_stream *builder;
    const uint32_t level = pick(self, TOP_LEVEL);
    TRY(weir_graph_create(t.context, NULL, &graph));
    MUST(weir_graph_build(graph, NULL, 0, &builder));
    share(self, (shared){BUILDER, builder, .level = level});
    return share(self, (shared){GRAPH, graph, .level = level});
}

static weir_status create_builder(caller *self) {
    const shared *graph = &self->drawn[0];
    WEIR_AUTO weir_node *after = pick_node(self, graph->handle);
    weir_stream *builder;
    TRY(weir_graph_build(graph->handle, &after, after ? 1 : 0, &builder));
    return share(self, (shared){BUILDER, builder, .level = graph->level});
}

static weir_status start_branch(caller *self) {
    const shared *builder = &self->drawn[0];
    return weir_stream_set_dependencies(builder->handle, NULL, 0);
}

static weir_status edit_graph(caller *self) {
    const shared *graph = &self->drawn[0];
    WEIR_AUTO weir_node *node = pick_node(self, graph->handle);
    weir_stream *editor;
    if (!node)
        return SKIPPED;
    TRY(weir_graph_edit_node(graph->handle, node, &editor));
    return share(self, (shared){EDITOR, editor, .level = graph->level});
}

static weir_status change_edge(caller *self) {
    const shared *graph = &self->drawn[0];
    WEIR_AUTO weir_node *from = pick_node(self, graph->handle);
    WEIR_AUTO weir_node *to = pick_node(self, graph->handle);
    if (!from || !to)
        return SKIPPED;
    return one_in(self, 2) ? weir_graph_add_edge(graph->handle, from, to)
                           : weir_graph_remove_edge(graph->handle, from, to);
}

static weir_status change_node(caller *self) {
    const shared *graph = &self->drawn[0];
    WEIR_AUTO weir_node *node = pick_node(self, graph->handle);
    if (!node)
        return SKIPPED;
    return one_in(self, 2) ? weir_graph_destroy_node(graph->handle, node)
                           : weir_graph_set_enabled(graph->handle, node, one_in(self, 2));
}

static weir_status keep_in_graph(caller *self) {
    const shared *graph = &self->drawn[0], *item = &self->drawn[1];
    return weir_graph_keep(graph->handle, item->handle);
}

static weir_status describe(caller *self) {
    const shared *graph = &self->drawn[0];
    char text[512];
    size_t length;
    return weir_graph_write_dot(graph->handle, text, sizeof text, &length);
}

static weir_status embed(caller *self) {
    const shared *stream = &self->drawn[0], *graph = &self->drawn[1];
    if (graph->level >= stream->level || !is_small(graph->handle))
        return SKIPPED;
    return weir_graph_embed(stream->handle, graph->handle);
}

static weir_status instantiate(caller *self) {
    const shared *graph = &self->drawn[0];
    weir_graph_exec *exec;
    if (!is_small(graph->handle))
        return SKIPPED;
    TRY(weir_graph_instantiate(graph->handle,
                               WEIR_GRAPH_EXEC_OPTIONS(.is_low_latency = one_in(self, 2)), &exec));
    weir_graph *source = one_in(self, 4) ? NULL : weir_retain(graph->handle);
    return share(self, (shared){EXEC, exec, source, graph->level});
}

static bool may_launch(const shared *stream, const shared *exec) {
    return stream->kind == EAGER_STREAM || exec->level < stream->level;
}

static weir_status launch(caller *self) {
    const shared *stream = &self->drawn[0], *exec = &self->drawn[1];
    return may_launch(stream, exec) ? weir_graph_launch(stream->handle, exec->handle) : SKIPPED;
}

/* Every kernel that can be in a shared graph takes a counter first. */
static weir_status launch_with_argument(caller *self) {
    const shared *stream = &self->drawn[0], *exec = &self->drawn[1];
    WEIR_AUTO weir_node *node = pick_node(self, exec->graph);
    if (!may_launch(stream, exec) || !node || weir_node_get_kind(node) != WEIR_NODE_KERNEL)
        return SKIPPED;
    entry *work = expect_run(self, stream);
    if (work->rule == RUNS_EXACTLY)
        work->rule = RUNS_AT_MOST; /* The node may be disabled. */
    return ledger_settle(
        work, weir_graph_launch_with(stream->handle, exec->handle,
                                     WEIR_BINDINGS(weir_bind_arg(node, 0, ledger_cell(work)))));
}

/* Any copy becomes one to ordinary memory. Its source may not suit a new size. */
static weir_status launch_with_span(caller *self) {
    const shared *stream = &self->drawn[0], *exec = &self->drawn[1];
    WEIR_AUTO weir_node *node = pick_node(self, exec->graph);
    if (!may_launch(stream, exec) || !node || weir_node_get_kind(node) != WEIR_NODE_COPY)
        return SKIPPED;
    entry *owner = expect_callback(self);
    weir_span dst = ledger_own(owner, weir_span_host(common.host_sink, MAX_COPY_BYTES));
    const weir_binding bindings[] = {
        weir_bind_dst(node, dst),
        one_in(self, 2) ? weir_bind_extent(node, (weir_extent){pick(self, 64)})
                        : weir_bind_region(node, &(weir_region){.width = 1, .height = 1})};
    return ledger_settle(
        owner, weir_graph_launch_with(stream->handle, exec->handle, bindings, 1 + pick(self, 2)));
}

static weir_status edit_exec(caller *self) {
    const shared *exec = &self->drawn[0];
    WEIR_AUTO weir_node *node = pick_node(self, exec->graph);
    weir_stream *editor;
    if (!node)
        return SKIPPED;
    TRY(weir_graph_exec_edit_node(exec->handle, node, &editor));
    return share(self, (shared){EDITOR, editor, .level = exec->level});
}

static weir_status enable_in_exec(caller *self) {
    const shared *exec = &self->drawn[0];
    WEIR_AUTO weir_node *node = pick_node(self, exec->graph);
    return node ? weir_graph_exec_set_enabled(exec->handle, node, one_in(self, 2)) : SKIPPED;
}

/* Mostly from its own graph, as another seldom has the same topology. */
static weir_status update(caller *self) {
    const shared *exec = &self->drawn[0], *other = &self->drawn[1];
    if (exec->graph && !one_in(self, 4))
        return weir_graph_exec_update(exec->handle, exec->graph);
    return other->level <= exec->level ? weir_graph_exec_update(exec->handle, other->handle)
                                       : SKIPPED;
}

/* Another thread may have destroyed a node since it was picked, or added it after instantiation. */
#define STALE_NODE MAY(INVALID_ARGUMENT)

const action graph_actions[] = {
    {"begin a capture", 16, begin_capture, {CAPTURABLE_STREAM}},
    {"end a capture", 24, end_capture, {CAPTURABLE_STREAM}, MAY(INVALID_STATE)},
    {"fork and join", 20, fork_and_join, {CAPTURABLE_STREAM, CAPTURABLE_STREAM}},
    {"get the last node", 6, get_last_node, {CAPTURABLE_STREAM | BUILDER}, MAY(INVALID_STATE)},
    {"create a graph", 8, create_graph},
    {"create a builder", 8, create_builder, {GRAPH}, STALE_NODE},
    {"start a branch", 4, start_branch, {BUILDER}},
    {"edit a graph's node", 10, edit_graph, {GRAPH}, STALE_NODE},
    {"add or remove an edge", 10, change_edge, {GRAPH}, STALE_NODE | MAY(NOT_FOUND)},
    {"destroy or disable a node", 8, change_node, {GRAPH}, STALE_NODE},
    {"keep a handle in a graph", 3, keep_in_graph, {GRAPH, BUFFER | TEXTURE}},
    {"describe a graph", 3, describe, {GRAPH}},
    {"embed a graph", 20, embed, {CAPTURABLE_STREAM | BUILDER | EDITOR, GRAPH}, MAY(INVALID_STATE)},
    {"instantiate", 20, instantiate, {GRAPH}},
    {"launch", 60, launch, {ANY_STREAM, EXEC}},
    {"launch with an argument", 30, launch_with_argument, {ANY_STREAM, EXEC}, STALE_NODE},
    {"launch with a span", 60, launch_with_span, {ANY_STREAM, EXEC}, STALE_NODE},
    {"edit an executable's node", 12, edit_exec, {EXEC}, STALE_NODE},
    {"disable an executable's node", 10, enable_in_exec, {EXEC}, STALE_NODE},
    {"update an executable", 12, update, {EXEC, GRAPH}, MAY(INVALID_ARGUMENT)},
    {0},
};
