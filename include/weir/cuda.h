/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Native CUDA handles, for work beside other CUDA code.
 *
 * The pointer types here are those of NVIDIA's `cuda.h`, which this header does not need. A native
 * handle is borrowed: it is valid while the weir handle is. Those of the CPU device mean nothing to
 * NVIDIA's driver.
 */
#ifndef WEIR_CUDA_H
#define WEIR_CUDA_H

#include <weir/base.h>

/** @cond */
struct CUctx_st;
struct CUstream_st;
struct CUevent_st;
struct CUmod_st;
struct CUfunc_st;
struct CUarray_st;
struct CUmipmappedArray_st;
struct CUgraph_st;
/** @endcond */

/** Gives the `CUcontext`. */
WEIR_API weir_status weir_context_get_native(weir_context *context, struct CUctx_st **out);

/**
 * Gives the `CUstream`. Raw work on it stays in order with weir's, and raw code may capture it.
 * Each later operation on the stream costs one more driver call, to mark its end. In a capture that
 * raw code began, each copy of ordinary memory has staging of its own, of up to 24 MiB.
 */
WEIR_API weir_status weir_stream_get_native(weir_stream *stream, struct CUstream_st **out);

/** Gives the `CUevent`. */
WEIR_API weir_status weir_event_get_native(weir_event *event, struct CUevent_st **out);

/** Gives the `CUmodule`. */
WEIR_API weir_status weir_module_get_native(weir_module *module, struct CUmod_st **out);

/** Gives the `CUfunction`. */
WEIR_API weir_status weir_kernel_get_native(weir_kernel *kernel, struct CUfunc_st **out);

/** Gives the `CUarray`. */
WEIR_API weir_status weir_array_get_native(weir_array *array, struct CUarray_st **out);

/** Gives the `CUmipmappedArray`. */
WEIR_API weir_status weir_mipmap_get_native(weir_mipmap *mipmap, struct CUmipmappedArray_st **out);

/**
 * Gives a `CUgraph` of the graph as it is now, with driver host nodes for its host steps.
 *
 * Its clones and executables keep the handles that it uses alive. They share its staging memory,
 * so if it copies ordinary host memory, run only one of them at a time. Changes to it do not reach
 * the weir graph. Once that has changed, the next call makes a new one and destroys this one.
 */
WEIR_API weir_status weir_graph_get_native(weir_graph *graph, struct CUgraph_st **out);

#endif
