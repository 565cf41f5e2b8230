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

#include <weir/array.h>
#include <weir/copy.h>
#include <weir/module.h>

/** What one launch uses in place of what a node was given. Build it with the makers below. */
typedef struct weir_binding {
    weir_node *node; /**< The node. */
    uint32_t kind;   /**< Which maker made it. */
    uint32_t index;  /**< Of a kernel's argument. */
    weir_span span;  /**< For a copy: its memory, extent or region. */
    weir_arg arg;    /**< For a kernel or a host step, or a copy's array. */
} weir_binding;

/** Expands to the `bindings, num_bindings` of a launch. */
#define WEIR_BINDINGS(...) WEIR_LIST_(weir_binding, __VA_ARGS__)

/**
 * What a copy reads, in place of its span or array: host memory or a buffer, with its own pitches
 * and owner. The copy runs as the same call would: pinned memory goes direct, and only ordinary
 * memory is staged. It keeps its size, so `span` may be larger. It also keeps a pixel conversion,
 * unless `span` names another.
 */
WEIR_API weir_binding weir_bind_src(weir_node *node, weir_span span);

/** What a copy writes. See weir_bind_src(). */
WEIR_API weir_binding weir_bind_dst(weir_node *node, weir_span span);

/**
 * A region of an array for a copy to read, in place of its span or array. The copy gets the size of
 * the region, which is copied. NULL is the whole array. The launch retains the array. If the other
 * side is an array too, the rules are those of weir_array_copy().
 */
WEIR_API weir_binding weir_bind_src_array(weir_node *node, weir_array *array,
                                          const weir_region *region);

/** A region of an array for a copy to write. See weir_bind_src_array(). */
WEIR_API weir_binding weir_bind_dst_array(weir_node *node, weir_array *array,
                                          const weir_region *region);

/**
 * Another size for a copy between two spans: larger, smaller or empty. For weir_copy(), set
 * `row_bytes` alone. A span that is not bound keeps its start, size and pitches, and the extent
 * must fit those.
 */
WEIR_API weir_binding weir_bind_extent(weir_node *node, weir_extent extent);

/**
 * Another region, and so another size, for a copy between an array and a span. It is copied. NULL
 * is the whole array. The span must fit, as for weir_bind_extent().
 */
WEIR_API weir_binding weir_bind_region(weir_node *node, const weir_region *region);

/** One argument of a kernel, of any type. It is checked and retained as in weir_launch(). */
WEIR_API weir_binding weir_bind_arg(weir_node *node, uint32_t index, weir_arg arg);

/** What a host step's function gets. It is borrowed until the launch ends. */
WEIR_API weir_binding weir_bind_data(weir_node *node, void *data);

/**
 * weir_graph_launch() with bindings that hold for this launch alone. Earlier launches may still be
 * in flight, and the cost hardly depends on the graph's size. A span's owner is told when this
 * launch has ended.
 *
 * A node's bindings are checked together, so their order does not matter. Of two for one thing, the
 * later counts.
 *
 * Nothing is instantiated, with two exceptions. Each happens once for its buffer or node, and can
 * wait as weir_graph_instantiate() does.
 *
 * - A graph-owned buffer that shares its memory, and is bound to a node that did not use it, gets
 *   memory of its own.
 * - A copy that was recorded direct is taken out of the driver's graph, which makes later launches
 *   cost more. That is a copy of no bytes, or one with the device on one side and no ordinary
 * memory or weir_span_unbound() on the other.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT A binding does not fit its node, or an unbound span has none.
 */
WEIR_API weir_status weir_graph_launch_with(weir_stream *stream, weir_graph_exec *exec,
                                            const weir_binding *bindings, size_t num_bindings);

/**
 * Makes an editor, as weir_graph_edit_node() does, for a node of the executable.
 *
 * A kernel changes in place, with the exception in weir_graph_launch_with(). For other changes,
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
