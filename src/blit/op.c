#include "blit/op.h"

#include <stdio.h>

#include "ops/binding.h"

_Static_assert(sizeof(weir__blit_params) <= 4096, "a launch must have room for it");

void weir__name_image(uint32_t index, char name[WEIR__IMAGE_NAME_BYTES]) {
    if (index)
        snprintf(name, WEIR__IMAGE_NAME_BYTES, "sources[%u]", index - 1);
    else
        snprintf(name, WEIR__IMAGE_NAME_BYTES, "dst");
}

weir_status weir__blit_set_image(weir_context *context, weir__blit *blit, uint32_t index,
                                 const weir_image *given, weir__checked_image *checked) {
    char name[WEIR__IMAGE_NAME_BYTES];
    weir__name_image(index, name);
    WEIR__TRY(weir__check_image(context, given, name, index ? 0 : blit->num_images, checked));
    const weir__checked_span *span = &checked->span;
    blit->ranges[index] = (weir__byte_range){
        span->rows.base ? (uintptr_t)span->rows.base : span->address, span->reach};
    *(index ? &blit->kernel.sources[index - 1] : &blit->kernel.dst) = checked->image;
    if (index == 0) {
        blit->kernel.image_pitch = checked->image_pitch;
        blit->kernel.type = (uint8_t)given->type;
    }
    return WEIR_OK;
}

static bool do_overlap(weir__byte_range a, weir__byte_range b) {
    return a.size && b.size && a.start < b.start + b.size && b.start < a.start + a.size;
}

weir_status weir__blit_check(const weir__blit *blit) {
    const weir__blit_params *p = &blit->kernel;
    for (uint32_t i = 0; i < p->num_sources; i++)
        if (do_overlap(blit->ranges[0], blit->ranges[1 + i]))
            return weir__invalid("dst and sources[%u] overlap", i);
    if (p->boxes &&
        do_overlap(blit->ranges[0],
                   (weir__byte_range){p->boxes, blit->num_images * sizeof(weir_blit_box)}))
        return weir__invalid("dst and boxes overlap");
    for (int i = 0; i < 3 && weir__blit_is_yuv(p->dst.format); i++)
        if (p->scale[i] != 1 || p->offset[i] != 0)
            return weir__invalid("scale or offset is set, but dst is Y, U and V");
    return WEIR_OK;
}

/* Launching. */

typedef struct launch {
    weir__blit_params params;
    CUDA_KERNEL_NODE_PARAMS node;
    void *args[1];
} launch;

static void resolve_image(const weir__symbols *symbols, weir__blit_image *image) {
    for (int plane = 0; plane < 3 && !image->is_array; plane++)
        image->planes[plane] = weir__resolve(symbols, image->planes[plane]);
}

/* See kernels/blit_tensor.cuh. It loads U and V together, and stores whole runs. */
static bool suits_tensor_kernel(const weir__blit_params *p) {
    uint64_t bits = p->image_pitch;
    for (int plane = 0; plane < 3; plane++)
        bits |= p->dst.planes[plane] | p->dst.pitches[plane];
    bool suits =
        p->filter == WEIR_RESIZE_BILINEAR && p->dst.size[0] % WEIR__BLIT_RUN == 0 &&
        (p->dst.format == WEIR_IMAGE_RGB_PLANAR || p->dst.format == WEIR_IMAGE_BGR_PLANAR) &&
        bits % ((uint64_t)WEIR__BLIT_RUN * weir__sample_bytes(p->type)) == 0;
    for (const weir__blit_image *s = p->sources; s < p->sources + p->num_sources; s++)
        suits &= !s->size[0] || (s->format == WEIR_IMAGE_NV12 && !s->is_array &&
                                 !s->is_transposed && (s->planes[1] | s->pitches[1]) % 2 == 0);
    return suits;
}

static weir_status prepare(const weir__op *op, const weir__emit_target *target, launch *out) {
    static const char *const tensor_kernels[] = {[WEIR_SAMPLE_U8] = "blit_tensor_u8",
                                                 [WEIR_SAMPLE_F16] = "blit_tensor_f16",
                                                 [WEIR_SAMPLE_BF16] = "blit_tensor_bf16",
                                                 [WEIR_SAMPLE_F32] = "blit_tensor_f32"};
    const weir__blit *blit = op->params;
    weir__blit_params *p = &out->params;
    *p = blit->kernel;
    p->boxes = weir__resolve(target->symbols, p->boxes);
    resolve_image(target->symbols, &p->dst);
    for (uint32_t i = 0; i < p->num_sources; i++)
        resolve_image(target->symbols, &p->sources[i]);
    const bool is_tensor = suits_tensor_kernel(p);
    const uint64_t columns = (uint64_t)WEIR__BLIT_COLUMNS * (is_tensor ? WEIR__BLIT_RUN : 1);
    out->args[0] = p;
    out->node =
        (CUDA_KERNEL_NODE_PARAMS){.gridDimX = (unsigned)weir__div_up(p->dst.size[0], columns),
                                  .gridDimY = (unsigned)weir__div_up(
                                      p->dst.size[1], (uint64_t)WEIR__BLIT_ROWS * WEIR__BLIT_TURNS),
                                  .gridDimZ = blit->num_images,
                                  .blockDimX = WEIR__BLIT_COLUMNS,
                                  .blockDimY = WEIR__BLIT_ROWS,
                                  .blockDimZ = 1,
                                  .kernelParams = out->args};
    return WEIR__CU(target->context, ModuleGetFunction, &out->node.func, target->context->builtin,
                    is_tensor ? tensor_kernels[p->type] : "blit_any");
}

static weir_status emit(const weir__op *op, weir__emit_target *target) {
    launch l;
    WEIR__TRY(prepare(op, target, &l));
    const CUlaunchConfig config = {l.node.gridDimX,
                                   l.node.gridDimY,
                                   l.node.gridDimZ,
                                   l.node.blockDimX,
                                   l.node.blockDimY,
                                   l.node.blockDimZ,
                                   0,
                                   target->stream};
    return WEIR__CU(target->context, LaunchKernelEx, &config, l.node.func, l.args, NULL);
}

static weir_status patch(const weir__op *op, weir__emit_target *target, CUgraphExec exec,
                         CUgraphNode node) {
    launch l;
    WEIR__TRY(prepare(op, target, &l));
    return WEIR__CU(target->context, GraphExecKernelNodeSetParams, exec, node, &l.node);
}

/* Binding. */

weir_binding weir_bind_blit_src(weir_node *node, uint32_t index, const weir_image *image) {
    return (weir_binding){node, WEIR__BIND_BLIT_SRC, index, .arg.pointer = image};
}

weir_binding weir_bind_blit_dst(weir_node *node, const weir_image *image) {
    return (weir_binding){node, WEIR__BIND_BLIT_DST, .arg.pointer = image};
}

static bool has_same_shape(const weir__blit_image *old, const weir_image *image) {
    return image && image->width == old->size[0] && image->height == old->size[1] &&
           image->format == old->format;
}

static weir_status bind(weir__op *op, const weir_binding *binding, weir__user_data **owner) {
    weir__blit *blit = (weir__blit *)op->params;
    const bool is_source = binding->kind == WEIR__BIND_BLIT_SRC;
    if (!is_source && binding->kind != WEIR__BIND_BLIT_DST)
        return weir__refuse_binding(op, binding,
                                    "a blit takes weir_bind_blit_src and weir_bind_blit_dst");
    if (is_source && binding->index >= blit->kernel.num_sources)
        return weir__refuse_binding(op, binding, "the index is not below its number of sources");
    if (!is_source && blit->has_staged_sources &&
        !has_same_shape(&blit->kernel.dst, binding->arg.pointer))
        return weir__refuse_binding(op, binding,
                                    "its sources in ordinary memory are staged for one size and "
                                    "format of dst");
    const uint32_t index = is_source ? 1 + binding->index : 0;
    weir__checked_image checked;
    weir_status status = weir__blit_set_image(weir__context_of(binding->node), blit, index,
                                              binding->arg.pointer, &checked);
    if (status == WEIR_ERR_INVALID_ARGUMENT)
        status = weir__refuse_binding(op, binding, weir__last_reason());
    else if (status == WEIR_OK && checked.span.memory == WEIR__ORDINARY)
        status = weir__refuse_binding(op, binding,
                                      "the image is in ordinary memory; pin that with "
                                      "weir_buffer_pin, or record a copy ahead and bind that");
    if (status != WEIR_OK)
        return weir__user_data_finish(checked.span.owner, status);
    for (size_t i = 0; i < WEIR__IMAGE_USES; i++)
        weir__op_replace_use(op, weir__first_use_of(index) + i, checked.uses[i]);
    *owner = checked.span.owner;
    return WEIR_OK;
}

static weir_status check_bound(const weir__op *op) {
    return weir__blit_check(op->params);
}

weir__op weir__blit_op(const weir__blit *blit, void *const *uses, const char *label) {
    static const weir__op_class cls = {WEIR_NODE_KERNEL, emit, .bind = bind,
                                       .check_bound = check_bound, .patch = patch};
    return (weir__op){&cls, label ? label : "blit",
                      uses, weir__first_use_of(1U + blit->kernel.num_sources),
                      blit, sizeof *blit};
}
