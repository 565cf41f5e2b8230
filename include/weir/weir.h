/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * All of weir's host API, except weir/uv.h, which needs libuv's header. */

/**
 * @mainpage Reference
 *
 * Start with weir/base.h: its rules on ownership, threads, capture and waiting hold for every call
 * whose comment does not say otherwise. The guides are in the repository's `docs/`.
 *
 * | Topic | Headers |
 * |---|---|
 * | Devices and order | weir/context.h, weir/stream.h, weir/partition.h |
 * | Memory | weir/buffer.h, weir/copy.h |
 * | Host code and loops | weir/host.h, weir/loop.h, weir/uv.h |
 * | Textures | weir/format.h, weir/array.h, weir/texture.h |
 * | Video and tensors | weir/blit.h |
 * | Graphs | weir/graph.h, weir/node.h, weir/update.h, weir/condition.h |
 * | Launching kernels | weir/module.h, weir/source.h |
 * | C++ | weir/weir.hpp |
 * | Writing kernels | weir/kernel.h |
 * | Other code | weir/cuda.h, weir/dlpack.h, weir/gl.h |
 */
#ifndef WEIR_WEIR_H
#define WEIR_WEIR_H

#include <weir/array.h>
#include <weir/base.h>
#include <weir/blit.h>
#include <weir/buffer.h>
#include <weir/condition.h>
#include <weir/context.h>
#include <weir/copy.h>
#include <weir/cuda.h>
#include <weir/dlpack.h>
#include <weir/format.h>
#include <weir/gl.h>
#include <weir/graph.h>
#include <weir/host.h>
#include <weir/loop.h>
#include <weir/module.h>
#include <weir/node.h>
#include <weir/partition.h>
#include <weir/source.h>
#include <weir/stream.h>
#include <weir/texture.h>
#include <weir/update.h>

#endif
