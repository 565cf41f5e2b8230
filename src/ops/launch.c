/* Kernel arguments and launches. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <weir/condition.h>

#include "base/options.h"
#include "memory/buffer.h"
#include "ops/binding.h"
#include "ops/launch_shape.h"
#include "stream/stream.h"

/* Zero is none of them, so a zeroed argument is refused. */
enum {
    ARG_INTEGER = 1,
    ARG_VALUE,
    ARG_BUFFER,
    ARG_TEXTURE,
    ARG_SURFACE,
    ARG_CONDITION,
    ARG_FLOAT,
    NUM_ARG_KINDS
};

enum { ARG_ALIGNMENT = 8 };

static const weir__type arg_types[NUM_ARG_KINDS] = {[ARG_BUFFER] = WEIR__BUFFER,
                                                    [ARG_TEXTURE] = WEIR__TEXTURE,
                                                    [ARG_SURFACE] = WEIR__SURFACE,
                                                    [ARG_CONDITION] = WEIR__CONDITION};

/* An integer can be an address, and an integer of 64 bits can hold any handle. */
#define IDS (1 << ARG_TEXTURE | 1 << ARG_SURFACE | 1 << ARG_CONDITION)
static const uint8_t refused_kinds[] = {[WEIR__INTEGER_TYPE] = 1 << ARG_FLOAT,
                                        [WEIR__FLOAT_TYPE] =
                                            1 << ARG_INTEGER | 1 << ARG_BUFFER | IDS,
                                        [WEIR__POINTER_TYPE] = 1 << ARG_FLOAT | IDS};

WEIR__HOT weir_arg weir_arg_buffer(weir_buffer *buffer) {
    return (weir_arg){ARG_BUFFER, sizeof(uint64_t), buffer};
}

weir_arg weir_arg_buffer_at(weir_buffer *buffer, size_t offset_bytes) {
    return (weir_arg){ARG_BUFFER, sizeof(uint64_t), buffer, offset_bytes};
}

WEIR__HOT weir_arg weir_arg_texture(weir_texture *texture) {
    return (weir_arg){ARG_TEXTURE, sizeof(uint64_t), texture};
}

weir_arg weir_arg_surface(weir_surface *surface) {
    return (weir_arg){ARG_SURFACE, sizeof(uint64_t), surface};
}

weir_arg weir_arg_condition(weir_condition *condition) {
    return (weir_arg){ARG_CONDITION, sizeof(uint64_t), condition};
}

weir_arg weir_arg_value(const void *value, size_t size) {
    return (weir_arg){ARG_VALUE, (uint32_t)WEIR__MIN(size, UINT32_MAX), value};
}

#define SCALAR(name, type, kind)                                                                   \
    weir_arg weir_arg_##name(type value) {                                                         \
        uint64_t bits = 0;                                                                         \
        memcpy(&bits, &value, sizeof value);                                                       \
        return (weir_arg){kind, sizeof value, NULL, bits};                                         \
    }
SCALAR(i32, int32_t, ARG_INTEGER)
SCALAR(u32, uint32_t, ARG_INTEGER)
SCALAR(i64, int64_t, ARG_INTEGER)
SCALAR(u64, uint64_t, ARG_INTEGER)
SCALAR(f32, float, ARG_FLOAT)
SCALAR(f64, double, ARG_FLOAT)

/*
 * The operation uses the kernel, then one handle or NULL for each argument. Only as much of `bytes`
 * as the arguments take is part of the operation.
 */
typedef struct launch_params {
    CUfunction function;
    weir__shape shape;
    uint16_t offsets[WEIR__MAX_ARGS + 1];
    _Alignas(ARG_ALIGNMENT) char bytes[WEIR__MAX_ARG_BYTES + WEIR__MAX_ARGS * ARG_ALIGNMENT];
} launch_params;

static weir_status launch(weir__emit_target *target, CUfunction function, weir_dim3 grid,
                          weir_dim3 block, uint32_t shared_bytes, void **args) {
    /* The driver spends 2% less in this call than in cuLaunchKernel. */
    const CUlaunchConfig config = {grid.x,  grid.y,  grid.z,       block.x,
                                   block.y, block.z, shared_bytes, target->stream};
    weir_status status;
    WEIR__LAUNCH(status, target->context, LaunchKernelEx, &config, function, args, NULL);
    return status;
}

weir_status weir__launch_builtin(weir__emit_target *target, const char *name, weir_dim3 grid,
                                 weir_dim3 block, void **params) {
    CUfunction function;
    WEIR__TRY(
        WEIR__CU(target->context, ModuleGetFunction, &function, target->context->builtin, name));
    return launch(target, function, grid, block, 0, params);
}

typedef struct arg_list {
    void *pointers[WEIR__MAX_ARGS];
    uint64_t resolved[WEIR__MAX_ARGS];
} arg_list;

WEIR__NOINLINE static void resolve_args(const weir__op *op, const weir__emit_target *target,
                                        arg_list *list) {
    for (size_t i = 0; i + 1 < op->num_uses; i++) {
        if (!weir__is_symbolic(op->uses[1 + i]))
            continue;
        memcpy(&list->resolved[i], list->pointers[i], sizeof(uint64_t));
        list->resolved[i] = weir__resolve(target->symbols, list->resolved[i]);
        list->pointers[i] = &list->resolved[i];
    }
}

static inline void **list_args(const weir__op *op, const weir__emit_target *target,
                               arg_list *list) {
    const launch_params *p = op->params;
    for (size_t i = 0; i + 1 < op->num_uses; i++)
        list->pointers[i] = (char *)p->bytes + p->offsets[i];
    if (target->symbols)
        resolve_args(op, target, list);
    return op->num_uses > 1 ? list->pointers : NULL;
}

WEIR__HOT static weir_status emit_launch(const weir__op *op, weir__emit_target *target) {
    const launch_params *p = op->params;
    arg_list list;
    return launch(target, p->function, p->shape.grid, p->shape.block, p->shape.shared_bytes,
                  list_args(op, target, &list));
}

static weir_status emit_grouped(const weir__op *op, weir__emit_target *target) {
    const launch_params *p = op->params;
    arg_list list;
    weir__launch_config config;
    weir__configure_launch(&p->shape, target->stream, &config);
    return WEIR__CU(target->context, LaunchKernelEx, &config.native, p->function,
                    list_args(op, target, &list), NULL);
}

/*
 * A kernel node's parameters omit the cluster and the cooperative flag, so an update cannot change
 * them.
 */
static bool has_same_groups(const weir__op *old, const weir__op *op) {
    const weir__shape *was = &((const launch_params *)old->params)->shape;
    const weir__shape *now = &((const launch_params *)op->params)->shape;
    return was->is_cooperative == now->is_cooperative &&
           memcmp(&was->cluster, &now->cluster, sizeof now->cluster) == 0;
}

static weir_status patch(const weir__op *op, weir__emit_target *target, CUgraphExec exec,
                         CUgraphNode node) {
    const launch_params *p = op->params;
    arg_list list;
    const weir__shape *s = &p->shape;
    CUDA_KERNEL_NODE_PARAMS params = {p->function, s->grid.x,       s->grid.y,
                                      s->grid.z,   s->block.x,      s->block.y,
                                      s->block.z,  s->shared_bytes, list_args(op, target, &list)};
    return WEIR__CU(target->context, GraphExecKernelNodeSetParams, exec, node, &params);
}

WEIR__NOINLINE static weir_status refuse_handle(const weir_kernel *kernel, uint32_t index,
                                                const weir_arg *arg) {
    char name[96];
    snprintf(name, sizeof name, "kernel \"%.60s\": argument %u", kernel->handle.label, index);
    WEIR__TRY(weir__check_handle(kernel->handle.context, arg->pointer, arg_types[arg->kind], name));
    if (arg->kind == ARG_BUFFER && weir__is_staged(arg->pointer))
        return weir__refuse_staged(arg->pointer, name);
    return weir__invalid("%s has offset_bytes %" PRIu64 ", which is past the buffer's end", name,
                         arg->bits);
}

WEIR__NOINLINE static weir_status refuse_type(const weir_kernel *kernel, uint32_t index,
                                              const weir_arg *arg) {
    static const char *const kinds[] = {
        [ARG_INTEGER] = "an integer", [ARG_BUFFER] = "a buffer",       [ARG_TEXTURE] = "a texture",
        [ARG_SURFACE] = "a surface",  [ARG_CONDITION] = "a condition", [ARG_FLOAT] = "a float"};
    static const char *const types[] = {[WEIR__INTEGER_TYPE] = "an integer",
                                        [WEIR__FLOAT_TYPE] = "a float",
                                        [WEIR__POINTER_TYPE] = "a pointer"};
    return weir__invalid("kernel \"%s\": argument %u is %s, but its parameter is %s",
                         kernel->handle.label, index, kinds[arg->kind],
                         types[kernel->params[index].type]);
}

/* Writes what the kernel receives to `bytes`, and gives the handle that it refers to, if any. */
static inline weir_status pack_arg(const weir_kernel *kernel, uint32_t index, const weir_arg *arg,
                                   char *bytes, size_t room, void **use) {
    const char *name = kernel->handle.label;
    if (arg->kind == 0 || arg->kind >= NUM_ARG_KINDS || (arg->kind != ARG_VALUE && arg->size > 8))
        return weir__invalid("kernel \"%s\": argument %u was not made by a weir_arg_ function",
                             name, index);
    if (kernel->has_params && arg->size != kernel->params[index].size)
        return weir__invalid("kernel \"%s\": argument %u has %u bytes, but its parameter has %u",
                             name, index, arg->size, kernel->params[index].size);
    if (refused_kinds[kernel->params[index].type] >> arg->kind & 1)
        return refuse_type(kernel, index, arg);
    if (arg->size > room)
        return weir__invalid("kernel \"%s\": argument %u takes the arguments past %d bytes", name,
                             index, WEIR__MAX_ARG_BYTES);
    *use = NULL;
    uint64_t bits = arg->bits;
    if (arg->kind == ARG_VALUE) {
        if (!arg->pointer)
            return weir__invalid("kernel \"%s\": the value of argument %u is NULL", name, index);
        memcpy(bytes, arg->pointer, arg->size);
        return WEIR_OK;
    }
    if (arg->kind != ARG_INTEGER && arg->kind != ARG_FLOAT) {
        const weir__handle *handle = arg->pointer;
        if (!weir__is(handle, arg_types[arg->kind]) || handle->context != kernel->handle.context ||
            (bits && bits > weir_buffer_get_size(arg->pointer)) ||
            (!handle->device_id && arg->kind == ARG_BUFFER && weir__is_staged(arg->pointer)))
            return refuse_handle(kernel, index, arg);
        bits += handle->device_id;
        *use = (void *)handle;
    }
    memcpy(bytes, &bits, sizeof bits);
    return WEIR_OK;
}

static weir_status bind(weir__op *op, const weir_binding *binding, weir__user_data **owner) {
    launch_params *p = (launch_params *)op->params;
    uint32_t index = binding->index;
    void *use;
    (void)owner;
    if (binding->kind != WEIR__BIND_ARG)
        return weir__refuse_binding(op, binding, "a kernel takes weir_bind_arg");
    if (index >= op->num_uses - 1)
        return weir__refuse_binding(op, binding, "the index is not below its number of arguments");
    if (pack_arg(op->uses[0], index, &binding->arg, p->bytes + p->offsets[index],
                 p->offsets[index + 1] - p->offsets[index], &use) != WEIR_OK)
        return weir__refuse_binding(op, binding, weir__last_reason());
    weir__op_replace_use(op, 1 + index, use);
    return WEIR_OK;
}

static const weir__op_class plain_class = {WEIR_NODE_KERNEL, emit_launch, .finds_context = true,
                                           .bind = bind, .patch = patch};
static const weir__op_class grouped_class = {WEIR_NODE_KERNEL, emit_grouped, .bind = bind,
                                             .patch = patch, .can_become = has_same_groups};

WEIR__HOT weir_status weir_launch(weir_stream *stream, weir_kernel *kernel,
                                  const weir_launch_options *given, const weir_arg *args,
                                  size_t num_args) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    WEIR__TRY(weir__check_handle(weir__context_of(stream), kernel, WEIR__KERNEL, "kernel"));
    weir_launch_options options;
    WEIR__TRY(WEIR__READ_OPTIONS(&options, given));
    const char *name = kernel->handle.label;
    if (kernel->has_params ? num_args != kernel->num_params : num_args > WEIR__MAX_ARGS)
        return weir__invalid("kernel \"%s\" takes %s%u arguments, but got %zu", name,
                             kernel->has_params ? "" : "at most ",
                             kernel->has_params ? kernel->num_params : WEIR__MAX_ARGS, num_args);
    if (num_args && !args)
        return weir__invalid("kernel \"%s\": args is NULL", name);

    launch_params params;
    params.function = kernel->native;
    WEIR__TRY(weir__set_shape(kernel, &options, &params.shape));
    const weir__op_class *cls = &plain_class;
    if (__builtin_expect(weir__is_grouped(kernel, &options), 0)) {
        WEIR__TRY(weir__group_blocks(kernel, stream, &options, &params.shape));
        cls = &grouped_class;
    }
    void *uses[1 + WEIR__MAX_ARGS];
    uses[0] = kernel;
    size_t end = 0;
    size_t room = WEIR__MAX_ARG_BYTES;
    for (uint32_t i = 0; i < num_args; i++) {
        WEIR__TRY(pack_arg(kernel, i, &args[i], params.bytes + end, room, &uses[1 + i]));
        params.offsets[i] = (uint16_t)end;
        room -= args[i].size;
        end += weir__round_up(args[i].size, ARG_ALIGNMENT);
    }
    params.offsets[num_args] = (uint16_t)end;
    return weir__enqueue(stream,
                         &(weir__op){cls, options.label ? options.label : name, uses, 1 + num_args,
                                     &params, offsetof(launch_params, bytes) + end});
}
