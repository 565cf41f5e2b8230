/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Changing an executable: for one launch, or for all later ones.
 *
 * A change never reaches launches that are held or in flight, nor the graph. What it replaces is
 * released once its last launch has ended, and the work that followed that within milliseconds.
 * After a failure the executable is as it was.
 *
 * An executable's nodes are those of the graph that it was made or last updated from. They stay
 * usable here after that graph has been released, unless they were destroyed.
 */
#ifndef WEIR_UPDATE_H
#define WEIR_UPDATE_H

#include <weir/copy.h>
#include <weir/module.h>

/** What one launch uses in place of what a node was given. Build it with the makers below. */
typedef struct weir_binding {
    weir_node *node; /**< The node. */
    uint32_t kind;   /**< Which maker made it. */
    uint32_t index;  /**< Of a kernel's argument. */
    weir_span span;  /**< For a copy. */
    weir_arg arg;    /**< For a kernel or a host step. */
} weir_binding;

/** Expands to the `bindings, num_bindings` of a launch. */
#define WEIR_BINDINGS(...) WEIR_LIST_(weir_binding, __VA_ARGS__)

/**
 * Host memory for a copy to read, with its own pitches and owner. The copy keeps its size and any
 * pixel conversion. It must have been recorded with ordinary memory or weir_span_unbound(), or as
 * a host copy: one of pinned memory goes direct, and only an editor can change it.
 */
WEIR_API weir_binding weir_bind_src(weir_node *node, weir_span span);

/** Host memory for a copy to write. See weir_bind_src(). */
WEIR_API weir_binding weir_bind_dst(weir_node *node, weir_span span);

/** One argument of a kernel, of any type. It is checked and retained as in weir_launch(). */
WEIR_API weir_binding weir_bind_arg(weir_node *node, uint32_t index, weir_arg arg);

/** What a host step's function gets. It is borrowed until the launch ends. */
WEIR_API weir_binding weir_bind_data(weir_node *node, void *data);

/**
 * weir_graph_launch() with bindings that hold for this launch alone. Earlier launches may still be
 * in flight, and the cost hardly depends on the graph's size. A span's owner is told when this
 * launch has ended.
 *
 * Nothing is instantiated, with one exception. If a graph-owned buffer shares its memory, and is
 * bound to a node that did not use it, it gets memory of its own. That happens once for each such
 * buffer, and can wait as weir_graph_instantiate() does.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT A binding does not fit its node, or an unbound span has none.
 */
WEIR_API weir_status weir_graph_launch_with(weir_stream *stream, weir_graph_exec *exec,
                                            const weir_binding *bindings, size_t num_bindings);

/**
 * Makes an editor, as weir_graph_edit_node() does, for a node of the executable.
 *
 * A kernel changes in place, with the exception of weir_graph_launch_with(). For other changes,
 * here and below, weir may instantiate again. Can wait in the editor's operation, as
 * weir_graph_instantiate() does.
 */
WEIR_API weir_status weir_graph_exec_edit_node(weir_graph_exec *exec, weir_node *node,
                                               weir_stream **out);

/**
 * Enables or disables a node of any kind in the executable. Kernels, and host work that was
 * enabled when it was instantiated, change in place. Can wait as
 * weir_graph_instantiate() does.
 */
WEIR_API weir_status weir_graph_exec_set_enabled(weir_graph_exec *exec, weir_node *node,
                                                 bool is_enabled);

/** Says whether a node is enabled in the executable. */
WEIR_API weir_status weir_graph_exec_get_enabled(weir_graph_exec *exec, weir_node *node,
                                                 bool *is_enabled);

/**
 * Gives the executable all the work of `graph`, which must have nodes of the same kinds, added in
 * the same order, with the same edges. Anything else may differ, arrays and sizes included.
 * Can wait as weir_graph_instantiate() does.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT The topology differs. The detail names the first such node.
 */
WEIR_API weir_status weir_graph_exec_update(weir_graph_exec *exec, weir_graph *graph);

#endif
