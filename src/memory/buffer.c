#include "memory/buffer.h"

#include <inttypes.h>
#include <string.h>

#include <weir/cuda.h>

#include "core/symbol.h"
#include "memory/device_memory.h"

/* Memory from cuMemAlloc, on a device without pools. Freeing it waits, so it goes to the cache. */
typedef struct plain_block {
    weir__cached cached;
    CUdeviceptr address;
} plain_block;

static void destroy_plain(weir_context *context, weir__cached *cached) {
    plain_block *block = WEIR__OUTER(cached, plain_block, cached);
    WEIR__CU_LOGGED(context, MemFree, block->address);
    weir__credit_device(context, cached->bytes);
    context->used_device_bytes -= cached->bytes;
    weir__free(block);
}

static void count_holder(void *handle, int change) {
    weir_buffer *buffer = handle;
    weir_buffer *whole = buffer->parent ? buffer->parent : buffer;
    if (atomic_fetch_add(&whole->num_holders, change) + change == 0 && !whole->released_at)
        whole->released_at = weir__new_serial();
}

static void finalize_buffer(void *handle) {
    weir_buffer *buffer = handle;
    if (buffer->cached)
        weir__cache_put(buffer->handle.context, buffer->cached);
    /* That reference was counted as the slice's own first one, which has gone already. */
    weir__count_reference(buffer->parent, 1);
    weir_release(buffer->parent);
    weir_release(buffer->owner);
}

/* An empty buffer takes a byte, which gives it an address of its own. */
static uint64_t block_bytes(const weir_buffer *buffer) {
    return WEIR__MAX(buffer->size, 1);
}

static void dispose_pooled(void *handle) {
    const weir_buffer *buffer = handle;
    if (buffer->handle.device_id)
        weir__memory_pool_return(buffer->handle.context, buffer->handle.device_id,
                                 block_bytes(buffer));
}

static void finalize_foreign(void *handle) {
    weir__backing_notify_release(handle);
}

static const weir__class foreign_class = {WEIR__BUFFER, finalize_foreign};
static const weir__class buffer_class = {WEIR__BUFFER, finalize_buffer, .count = count_holder};
static const weir__class symbolic_class = {WEIR__BUFFER, weir__symbol_return_id,
                                           .count = count_holder};
static const weir__class pooled_class = {WEIR__BUFFER, NULL, dispose_pooled};

static void poison(const weir_buffer *buffer) {
    const weir__driver *cu = buffer->handle.context->cu;
    if (cu->PoisonMemory)
        cu->PoisonMemory(buffer->handle.device_id, buffer->size);
}

static weir_status allocate_pinned(weir_buffer *buffer, bool is_zeroed) {
    if (buffer->size > WEIR__MOST_BYTES)
        return weir__fail(WEIR_ERR_OUT_OF_MEMORY, "size is %" PRIu64 ", which no host has",
                          buffer->size);
    weir__pinned *block;
    WEIR__TRY(weir__pinned_get(buffer->handle.context, block_bytes(buffer), &block));
    buffer->cached = &block->cached;
    buffer->host = block->host;
    buffer->handle.device_id = (uintptr_t)block->host;
    if (is_zeroed)
        memset(buffer->host, 0, buffer->size);
    else
        poison(buffer);
    return WEIR_OK;
}

static weir_status allocate_pooled(weir_buffer *buffer) {
    CUdeviceptr address;
    WEIR__TRY(weir__memory_pool_take(buffer->handle.context, block_bytes(buffer), &address));
    buffer->handle.device_id = address;
    return WEIR_OK;
}

static weir_status allocate_plain(weir_buffer *buffer) {
    weir_context *context = buffer->handle.context;
    const uint64_t bytes = block_bytes(buffer);
    weir__cache_key key = {WEIR__BUFFER, {(uint32_t)bytes, (uint32_t)(bytes >> 32), 1}};
    buffer->cached = weir__cache_take(context, &key);
    if (!buffer->cached) {
        WEIR__TRY(weir__charge_device(context, bytes));
        plain_block *block = weir__alloc(sizeof *block);
        const weir_status status =
            block ? WEIR__CU(context, MemAlloc, &block->address, bytes) : WEIR_ERR_OUT_OF_MEMORY;
        if (status != WEIR_OK) {
            weir__credit_device(context, bytes);
            weir__free(block);
            return status;
        }
        block->cached = (weir__cached){key, bytes, destroy_plain};
        context->used_device_bytes += bytes;
        buffer->cached = &block->cached;
    }
    buffer->handle.device_id = WEIR__OUTER(buffer->cached, plain_block, cached)->address;
    poison(buffer);
    return WEIR_OK;
}

static weir_status allocate_device(weir_buffer *buffer) {
    weir_context *context = buffer->handle.context;
    if (buffer->size > context->info.memory_bytes)
        return weir__fail(WEIR_ERR_OUT_OF_MEMORY,
                          "size is %" PRIu64 ", but the device has %" PRIu64 " bytes", buffer->size,
                          context->info.memory_bytes);
    weir_status status;
    unsigned num_tries = 0;
    do
        status = context->pool.native ? allocate_pooled(buffer) : allocate_plain(buffer);
    while (weir__make_room(context, status, WEIR__DEVICE_MEMORY, &num_tries));
    return status;
}

weir_status weir__buffer_create(weir_context *context, const weir_buffer_options *options,
                                weir_buffer **out) {
    weir__scope scope;
    WEIR__TRY(weir__enter(context, &scope));
    const weir__class *cls =
        context->pool.native && !options->is_pinned ? &pooled_class : &buffer_class;
    weir_buffer *buffer = weir__handle_new(context, cls, sizeof *buffer, options->label);
    weir_status status = WEIR_ERR_OUT_OF_MEMORY;
    if (buffer) {
        buffer->size = options->size;
        status = options->is_pinned ? allocate_pinned(buffer, options->is_zeroed)
                                    : allocate_device(buffer);
    }
    weir__leave(&scope);
    return weir__return_handle(status, buffer, out);
}

weir_status weir__buffer_create_symbolic(weir_context *context, const weir_buffer_options *options,
                                         weir_buffer **out) {
    if (options->size >= WEIR__MIN(WEIR__SYMBOL_BYTES, context->info.memory_bytes))
        return weir__fail(WEIR_ERR_OUT_OF_MEMORY,
                          "size is %" PRIu64 ", which is more than a graph "
                          "can own on this device",
                          options->size);
    weir_buffer *buffer =
        weir__handle_new(context, &symbolic_class, sizeof *buffer, options->label);
    if (!buffer)
        return WEIR_ERR_OUT_OF_MEMORY;
    buffer->size = options->size;
    buffer->num_holders = 1;
    buffer->taken_at = weir__new_serial();
    return weir__return_handle(weir__symbol_take_id(&buffer->handle), buffer, out);
}

static weir_status ask_driver(weir_context *context, uint64_t address, weir__pointer_info *out) {
    unsigned type = 0;
    unsigned is_managed = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    *out = (weir__pointer_info){0};
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *values[] = {&type, &is_managed, &start, &size, &out->device_address, &out->host};

    weir__scope scope;
    WEIR__TRY(weir__enter(context, &scope));
    weir_status status =
        WEIR__CU(context, PointerGetAttributes, WEIR__COUNT(names), names, values, address);
    weir__leave(&scope);
    WEIR__TRY(status);
    if (type == CU_MEMORYTYPE_DEVICE || is_managed)
        out->memory = WEIR__DEVICE;
    else if (type == CU_MEMORYTYPE_HOST && out->device_address)
        out->memory = WEIR__PINNED;
    if (address - start < size)
        out->bytes_left = size - (address - start);
    /* By the driver's own idea of the range, in case it has rounded that to pages. */
    if (out->memory == WEIR__PINNED &&
        weir__is_registered(context, size ? start : address, WEIR__MAX(size, 1)))
        *out = (weir__pointer_info){WEIR__ORDINARY};
    return WEIR_OK;
}

weir_status weir__inspect_pointer(weir_context *context, uint64_t address,
                                  weir__pointer_info *out) {
    uint64_t num_unregistered;
    do {
        num_unregistered = weir__count_unregistered();
        WEIR__TRY(ask_driver(context, address, out));
    } while (out->memory == WEIR__PINNED && num_unregistered != weir__count_unregistered());
    return WEIR_OK;
}

weir_status weir__inspect_empty(weir_context *context, uint64_t address, weir__pointer_info *out) {
    WEIR__TRY(weir__inspect_pointer(context, address, out));
    if (out->memory == WEIR__ORDINARY || !out->device_address)
        *out = (weir__pointer_info){WEIR__DEVICE};
    return WEIR_OK;
}

static weir_status inspect_wrapped(weir_context *context, uint64_t address, size_t size,
                                   weir__pointer_info *info) {
    if (!size)
        return weir__inspect_empty(context, address, info);
    WEIR__TRY(weir__inspect_pointer(context, address, info));
    if (info->memory == WEIR__ORDINARY && weir__is_registered(context, address, 1))
        return weir__invalid("address 0x%" PRIx64
                             " stays pinned only for the buffer that weir_buffer_pin made; slice "
                             "that, or pin it again",
                             address);
    if (info->memory == WEIR__ORDINARY)
        return weir__invalid("address 0x%" PRIx64 " is not device, managed or pinned memory; copy "
                             "ordinary memory with weir_span_host",
                             address);
    if (!info->device_address)
        return weir__invalid("address 0x%" PRIx64
                             " is memory of another GPU or context, which kernels on %s cannot "
                             "reach; wrap it there, and copy with weir_span_peer",
                             address, context->info.device);
    if (size > info->bytes_left)
        return weir__invalid("size is %zu, but the allocation ends after %" PRIu64 " bytes", size,
                             info->bytes_left);
    return WEIR_OK;
}

weir_status weir_buffer_wrap(weir_context *context, uint64_t address, size_t size,
                             const weir_wrap_options *given, weir_buffer **out) {
    WEIR__BEGIN_OUT(context, WEIR__CONTEXT, out);
    weir_wrap_options options;
    WEIR__TRY(weir__read_wrap_options(&options, given));
    weir__pointer_info info;
    WEIR__TRY(inspect_wrapped(context, address, size, &info));

    WEIR_AUTO weir__user_data *owner = weir__user_data_new_for_wrap(context);
    weir_buffer *buffer =
        owner ? weir__handle_new(context, &buffer_class, sizeof *buffer, options.label) : NULL;
    if (!buffer)
        return WEIR_ERR_OUT_OF_MEMORY;
    bool is_pinned = info.memory == WEIR__PINNED;
    buffer->handle.device_id = is_pinned || !size ? info.device_address : address;
    buffer->host = is_pinned ? info.host : NULL;
    buffer->size = size;
    buffer->owner = weir_retain(owner);
    weir__user_data_set_owner(owner, &options);
    *out = buffer;
    return WEIR_OK;
}

weir_status weir__buffer_from_backing(weir__foreign_backing *backing, uint64_t address, size_t size,
                                      weir_buffer **out) {
    weir_buffer *buffer = weir__handle_new(backing->handle.context, &foreign_class, sizeof *buffer,
                                           backing->handle.label);
    if (!buffer)
        return WEIR_ERR_OUT_OF_MEMORY;
    buffer->handle.backing = weir_retain(backing);
    buffer->handle.device_id = address;
    buffer->size = size;
    *out = buffer;
    return WEIR_OK;
}

weir_status weir_buffer_slice(weir_buffer *buffer, size_t offset_bytes, size_t size,
                              weir_buffer **out) {
    WEIR__BEGIN_OUT(buffer, WEIR__BUFFER, out);
    if (offset_bytes > buffer->size || size > buffer->size - offset_bytes)
        return weir__invalid("offset_bytes %zu and size %zu reach past the buffer's %" PRIu64
                             " bytes",
                             offset_bytes, size, buffer->size);
    weir_buffer *slice = weir__handle_new(buffer->handle.context, &buffer_class, sizeof *slice,
                                          buffer->handle.label);
    if (!slice)
        return WEIR_ERR_OUT_OF_MEMORY;
    slice->parent = weir_retain(buffer->parent ? buffer->parent : buffer);
    slice->handle.backing = weir_retain(buffer->handle.backing);
    slice->handle.device_id = weir__is_staged(buffer) ? 0 : buffer->handle.device_id + offset_bytes;
    slice->pin = buffer->pin;
    slice->host = buffer->host ? buffer->host + offset_bytes : NULL;
    slice->size = size;
    slice->zeroing = buffer->zeroing;
    *out = slice;
    return WEIR_OK;
}

size_t weir_buffer_get_size(const weir_buffer *buffer) {
    return weir__is(buffer, WEIR__BUFFER) ? buffer->size : 0;
}

uint64_t weir_buffer_get_address(const weir_buffer *buffer) {
    return weir__is(buffer, WEIR__BUFFER) && !weir__is_symbolic(buffer) ? buffer->handle.device_id
                                                                        : 0;
}

weir_status weir__refuse_staged(const weir_buffer *buffer, const char *name) {
    if (weir__is_staged(buffer))
        return weir__invalid("%s is buffer \"%s\", which is staged, as the driver could not pin "
                             "its memory; only copies can use it",
                             name, buffer->handle.label);
    return weir__invalid("%s is buffer \"%s\", which is pinned in several parts, as it overlaps "
                         "another; pin the whole allocation first, and slice it",
                         name, buffer->handle.label);
}

bool weir_buffer_is_pinned(const weir_buffer *buffer) {
    return weir__is(buffer, WEIR__BUFFER) && buffer->host && !weir__is_staged(buffer);
}

void *weir_buffer_get_host(const weir_buffer *buffer) {
    return weir__is(buffer, WEIR__BUFFER) ? buffer->host : NULL;
}
