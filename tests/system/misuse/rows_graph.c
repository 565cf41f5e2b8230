/* Captures, graphs, nodes, conditionals and executables. */
#include "row.h"

/* A list ends in NULL, where a call that is given too large a count has to stop. */
#define AFTER NOT_NULL("after", (weir_node *[]){HANDLE_AS("after", node), NULL}), COUNT("after")
#define COUNT(argument) BAD(argument, 1, 2, HUGE_64, (UINT64_C(1) << 61) + 1)
#define NODES NOT_NULL("nodes", row_take_place(ROW_LIST, 0)), 1, RESULT("count")

static void captures(void) {
    ROW(weir_capture_begin, ours.idle,
        WEIR_CAPTURE_OPTIONS(.mode = BAD_ENUM("mode", 0, WEIR_CAPTURE_GLOBAL)));
    ROW(weir_capture_end, ours.idle, OUT);
    ROW(weir_capture_begin, SELF(stream), OPTIONS(capture, .label = "valid"));
    ROW(weir_stream_is_capturing, SELF(stream), RESULT("is_capturing"));
    ROW(weir_graph_embed, SELF(stream), HANDLE_AS("graph", body));
    ROW(weir_stream_get_last_node, SELF(stream), OUT);
    ROW(weir_capture_end, SELF(stream), OUT);
}

static void conditionals(void) {
    ROW(weir_condition_create, SELF(context), OPTIONS(condition, .value = UINT32_MAX), OUT);
    ROW(weir_if, SELF_AS("stream", builder), HANDLE(condition), HANDLE_AS("then", body),
        OPTIONAL("otherwise", body));
    ROW(weir_while, SELF_AS("stream", builder), HANDLE(condition), HANDLE(body));
    ROW(weir_switch, SELF_AS("stream", builder), HANDLE(condition),
        NOT_NULL("bodies", (weir_graph *[]){HANDLE_AS("bodies", body), NULL}),
        BAD("num_bodies", COUNT("bodies"), 0));
}

static void queries(void) {
    GETTER(0, weir_graph_count_nodes, SELF(graph));
    GETTER(WEIR_NODE_NONE, weir_node_get_kind, SELF(node));
    GETTER(NULL, weir_node_kind_name, BAD_ENUM("kind", WEIR_NODE_RAW, WEIR_NODE_RAW));
    ROW(weir_graph_get_nodes, SELF(graph), NODES);
    ROW(weir_graph_get_dependencies, SELF(graph), HANDLE_AS("node", upload), NODES);
    ROW(weir_graph_get_dependents, SELF(graph), HANDLE(node), NODES);
    ROW(weir_graph_get_enabled, SELF(graph), HANDLE(node), RESULT("is_enabled"));
    ROW(weir_graph_write_dot, SELF(graph), RESULT("text"), 64, RESULT("length"));
}

static weir_binding forged(void) {
    weir_binding binding = MADE(weir_bind_data, HANDLE_AS("node", step), NULL);
    binding.kind = BAD("bindings", binding.kind, 0, HUGE_32);
    return binding;
}

/* Each refusal comes beside bindings that are good, whose owners must not be told either. */
static void executables(void) {
    const weir_span host = weir_span_host(host_bytes, BYTES);
    ROW(weir_graph_instantiate, SELF(graph),
        OPTIONS(graph_exec, .partition = OPTIONAL("partition", partition)), OUT);
    ROW(weir_graph_launch, SELF(stream), HANDLE(exec));
    ROW(weir_graph_launch_with, SELF(stream), HANDLE(exec),
        NOT_NULL("bindings",
                 (weir_binding[]){
                     MADE(weir_bind_src, HANDLE_AS("node", upload), probe_span("src", host)),
                     MADE(weir_bind_dst, HANDLE_AS("node", download), probe_span("dst", host)),
                     MADE(weir_bind_arg, HANDLE(node), BAD("index", 0, 3, HUGE_32),
                          weir_arg_buffer(HANDLE_AS("argument 0", buffer))),
                     forged(),
                     {0}}),
        BAD("bindings", 4, HUGE_64, (UINT64_C(1) << 61) + 1));
    ROW(weir_graph_exec_edit_node, SELF(exec), HANDLE(node), OUT);
    ROW(weir_graph_exec_set_enabled, SELF(exec), HANDLE(node), true);
    ROW(weir_graph_exec_get_enabled, SELF(exec), HANDLE(node), RESULT("is_enabled"));
    ROW(weir_graph_exec_update, SELF(exec), HANDLE(graph));
}

static void bound_copies(void) {
    ROW(weir_graph_launch_with, ours.stream, ours.exec,
        WEIR_BINDINGS(weir_bind_src(ours.upload, probe_span("src", weir_span_buffer(ours.pinned))),
                      MADE(weir_bind_extent, HANDLE_AS("node", upload),
                           (weir_extent){BAD("bindings", 16, BYTES, HUGE_64),
                                         BAD("bindings", 2, BYTES, HUGE_64),
                                         BAD("bindings", 2, BYTES, HUGE_64)})));
    ROW(weir_graph_launch_with, ours.stream, ours.exec,
        WEIR_BINDINGS(MADE(weir_bind_dst_array, HANDLE_AS("node", upload),
                           HANDLE_AS("array", layers), REGION("region", 2))));
    ROW(weir_graph_launch_with, ours.stream, ours.exec,
        WEIR_BINDINGS(MADE(weir_bind_src_array, HANDLE_AS("node", download),
                           HANDLE_AS("array", layers), NULL),
                      MADE(weir_bind_region, HANDLE_AS("node", download), REGION("region", 2))));
}

static void edits(void) {
    ROW(weir_graph_create, SELF(context), OPTIONS(graph, .reserved = RESERVED), OUT);
    ROW(weir_graph_build, SELF(graph), AFTER, OUT);
    ROW(weir_stream_set_dependencies, SELF_AS("stream", graph_builder), AFTER);
    ROW(weir_graph_edit_node, SELF(graph), HANDLE(node), OUT);
    ROW(weir_graph_add_edge, SELF(graph), HANDLE_AS("from", node), HANDLE_AS("to", spare));
    ROW(weir_graph_remove_edge, SELF(graph), HANDLE_AS("from", node), HANDLE_AS("to", spare));
    ROW(weir_graph_set_enabled, SELF(graph), HANDLE(node), true);
    ROW(weir_graph_destroy_node, SELF(graph), HANDLE_AS("node", spare));
    ROW(weir_graph_keep, SELF(graph),
        BAD_POINTER("handle", ours.array, NULL, host_bytes, theirs.array, ours.idle, ours.graph,
                    ours.exec));
}

void rows_graph(void) {
    captures();
    conditionals();
    queries();
    executables();
    bound_copies();
    edits();
}
