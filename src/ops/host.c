/* Host steps and host copies as operations. */
#include "ops/host.h"

#include <string.h>

#include <weir/host.h>

#include "base/options.h"
#include "core/loop.h"
#include "ops/binding.h"
#include "ops/copy_op.h"
#include "stream/host_nodes.h"
#include "stream/stream.h"

enum { DEFAULT_TIMEOUT_MS = 30000 };

static weir_status bind_data(weir__op *op, const weir_binding *binding, weir__user_data **owner) {
    (void)owner;
    if (binding->kind != WEIR__BIND_DATA)
        return weir__refuse_binding(op, binding, "a host step takes weir_bind_data");
    ((weir__call *)op->params)->data = (void *)binding->arg.pointer;
    return WEIR_OK;
}

static weir__host_copy get_copy(const weir__op *op) {
    const weir__copy_ends *ends = weir__ends_of(op);
    return (weir__host_copy){WEIR__HOST_TO_HOST, ends->extent, ends->dst.span.rows,
                             ends->src.span.rows};
}

static const weir__op_class step_class = {WEIR_NODE_HOST_STEP, weir__emit_host_nodes,
                                          .bind = bind_data};
static const weir__op_class host_copy_class = {WEIR_NODE_HOST_COPY, weir__emit_host_nodes,
                                               .has_ends = true, .get_copy = get_copy};

weir_status weir__take_call_data(weir_context *context, const char *label, const void *data,
                                 uint64_t size, weir_destroy_fn destroy, weir__user_data **out) {
    if (size && !data)
        return weir__invalid("data is NULL, with a size of %zu", (size_t)size);
    if (size > weir__host_room(data))
        return weir__invalid("size is %zu, which wraps around the address space", (size_t)size);
    *out = weir__user_data_new(context, label, data, size);
    if (!*out)
        return WEIR_ERR_OUT_OF_MEMORY;
    (*out)->data = size ? (*out)->bytes : (void *)data;
    (*out)->destroy = destroy;
    return WEIR_OK;
}

static weir_status enqueue_call(weir_stream *stream, weir_host_fn plain,
                                const weir_step_options *options) {
    weir__user_data *user_data;
    WEIR__TRY(weir__take_call_data(weir__context_of(stream), options->label, options->data,
                                   options->size, options->destroy, &user_data));
    user_data->companion = options->loop ? weir_retain(options->loop->keepalive) : NULL;

    const uint64_t timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    const weir__call call = {.plain = plain,
                             .run = options->run,
                             .start = options->start,
                             .cancel = options->cancel,
                             .data = user_data->data,
                             .label = user_data->handle.label,
                             .mailbox = options->loop ? weir__loop_mailbox(options->loop) : NULL,
                             .timeout_ns = timeout_ms * WEIR__MS,
                             .is_cleanup = options->is_cleanup};
    void *uses[] = {user_data};
    weir__op op = {&step_class, options->label,       uses, WEIR__COUNT(uses), &call,
                   sizeof call, .has_host_work = true};
    return weir__user_data_finish(user_data, weir__enqueue(stream, &op));
}

static weir_status check_host_copy(const void *dst, const void *src, size_t size) {
    uintptr_t to = (uintptr_t)dst;
    uintptr_t from = (uintptr_t)src;
    if (size == 0)
        return WEIR_OK;
    if (!dst || !src)
        return weir__invalid("%s is NULL, with a size of %zu", dst ? "src" : "dst", size);
    if (size > weir__host_room(to > from ? dst : src))
        return weir__invalid("size is %zu, which wraps around the address space from %s", size,
                             to > from ? "dst" : "src");
    if (WEIR__MAX(to, from) - WEIR__MIN(to, from) < size)
        return weir__invalid("dst and src overlap");
    return WEIR_OK;
}

static weir_status check_record(const void *data, size_t size) {
    weir_host_copy_args args;
    if (!data)
        return weir__invalid("weir_host_copy needs a record, but data is NULL");
    if (size && size != sizeof args)
        return weir__invalid("weir_host_copy needs a record of %zu bytes, but size is %zu",
                             sizeof args, size);
    /* A borrowed record is read in stream order, and may not be filled in yet. */
    if (!size)
        return WEIR_OK;
    memcpy(&args, data, sizeof args);
    return check_host_copy(args.dst, args.src, args.size);
}

weir_status weir_host_launch(weir_stream *stream, weir_host_fn fn, const void *data, size_t size) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    if (!fn)
        return weir__invalid("fn is NULL");
    if (fn == weir_host_copy)
        WEIR__TRY(check_record(data, size));
    return enqueue_call(stream, fn, &(weir_step_options){.data = data, .size = size});
}

weir_status weir_host_step(weir_stream *stream, const weir_step_options *given) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    weir_step_options options;
    WEIR__TRY(WEIR__READ_OPTIONS(&options, given));
    if (!options.run == !options.start)
        return weir__invalid("exactly one of run and start must be set");
    if (options.cancel && !options.start)
        return weir__invalid("cancel is set, but only a step with start has a token");
    WEIR__TRY(weir__check_reserved(options.reserved));
    if (options.loop || options.start)
        WEIR__TRY(weir__check_handle(weir__context_of(stream), options.loop, WEIR__LOOP, "loop"));
    else if (options.timeout_ms)
        return weir__invalid("timeout_ms is %u, but only a step on a loop has a deadline",
                             options.timeout_ms);
    return enqueue_call(stream, NULL, &options);
}

void weir_host_copy(void *args) {
    weir_host_copy_args copy = {0};
    if (args)
        memcpy(&copy, args, sizeof copy);
    if (copy.size)
        memcpy(copy.dst, copy.src, copy.size);
}

weir_status weir_host_copy_pack(void *dst, const void *src, size_t size, weir_host_copy_args *out) {
    weir__name_call(__func__, NULL);
    if (!out)
        return weir__invalid("out is NULL");
    *out = (weir_host_copy_args){0};
    WEIR__TRY(check_host_copy(dst, src, size));
    *out = (weir_host_copy_args){dst, src, size};
    return WEIR_OK;
}

weir_status weir__plan_host_copy(weir__copy_op *copy) {
    const weir__copy_ends *ends = &copy->params.ends;
    if (ends->dst.span.memory == WEIR__DEVICE || ends->src.span.memory == WEIR__DEVICE)
        return weir__invalid("%s is device memory, which the host cannot address; use weir_copy",
                             ends->dst.span.memory == WEIR__DEVICE ? "dst" : "src");
    weir__make_copy_op(copy, &host_copy_class, NULL, NULL, 0);
    copy->op.has_host_work = true;
    return WEIR_OK;
}

weir_status weir_host_copy_spans(weir_stream *stream, weir_span dst, weir_span src,
                                 weir_extent extent) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    return weir__copy_spans(stream, dst, src, extent, weir__plan_host_copy);
}
