/* Buffers over the program's own memory. */
#include "memory/buffer.h"
#include "queue/gate.h"

typedef struct pinned_in_place {
    weir_buffer buffer;
    weir__pin pin;
} pinned_in_place;

static void finalize_pinned(void *handle) {
    pinned_in_place *self = handle;
    /* First, so that the pin's claims alone decide in which order owners are told. */
    weir_release(self->buffer.owner);
    weir__pin_drop(&self->pin);
}

static const weir__class pinned_class = {WEIR__BUFFER, finalize_pinned};

static weir_status check_range(weir_context *context, void *host, size_t size,
                               weir__pointer_info *info) {
    *info = (weir__pointer_info){0};
    if (!size)
        return weir__check_entry(context);
    if (!host)
        return weir__invalid("host is NULL, with a size of %zu", size);
    if (size > weir__host_room(host))
        return weir__invalid("size is %zu, which reaches past the end of the address space", size);
    WEIR__TRY(weir__inspect_pointer(context, (uintptr_t)host, info));
    if (info->memory == WEIR__DEVICE)
        return weir__invalid("host is device or managed memory; use weir_buffer_wrap");
    return WEIR_OK;
}

static weir_status pin(pinned_in_place *self, bool has_destroy) {
    weir_buffer *buffer = &self->buffer;
    weir_context *context = buffer->handle.context;
    weir__scope scope;
    WEIR__TRY(weir__enter(context, &scope));
    const weir_status status = weir__pin_take(&self->pin, buffer->owner, buffer->host, buffer->size,
                                              has_destroy, !weir__gates_need_this_thread(context));
    weir__leave(&scope);
    buffer->pin = &self->pin;
    buffer->handle.device_id = self->pin.address;
    return status;
}

weir_status weir_buffer_pin(weir_context *context, void *host, size_t size,
                            const weir_wrap_options *given, weir_buffer **out) {
    WEIR__BEGIN_OUT(context, WEIR__CONTEXT, out);
    weir_wrap_options options;
    WEIR__TRY(weir__read_wrap_options(&options, given));
    weir__pointer_info info;
    WEIR__TRY(check_range(context, host, size, &info));

    WEIR_AUTO weir__user_data *owner = weir__user_data_new_for_wrap(context);
    pinned_in_place *self =
        owner ? weir__handle_new(context, &pinned_class, sizeof *self, options.label) : NULL;
    if (!self)
        return WEIR_ERR_OUT_OF_MEMORY;
    self->buffer.host = host;
    self->buffer.size = size;
    self->buffer.owner = weir_retain(owner);
    weir_status status = WEIR_OK;
    /* What other code has pinned is only borrowed. */
    if (info.memory == WEIR__PINNED && size <= info.bytes_left)
        self->buffer.handle.device_id = info.device_address;
    else if (size)
        status = pin(self, options.destroy != NULL);
    if (status == WEIR_OK)
        weir__user_data_set_owner(owner, &options);
    return weir__return_handle(status, self, out);
}
