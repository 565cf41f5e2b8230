/*
 * Buffers, arrays and textures. Each shared one holds one word over and over, which kernels and
 * downloads check. So memory that is reused while work still needs it shows as a wrong word.
 */
#include <stdlib.h>

#include "system/random/action.h"

/* Mostly small, but now and then more than the smaller staging rings hold. */
static size_t pick_num_words(caller *self) {
    return 1 + pick(self, one_in(self, 16) ? MAX_COPY_BYTES / sizeof(uint32_t) : 1000);
}

static weir_span give_words(entry *owner, size_t num_words) {
    owner->words = calloc(num_words, sizeof(uint32_t));
    REQUIRE(owner->words);
    return ledger_own(owner, weir_span_host(owner->words, num_words * sizeof(uint32_t)));
}

/* Where a download goes. On an eager stream, its owner checks that every word is `word`, if it ran.
 */
static weir_span receive(entry *owner, const shared *stream, size_t size, uint32_t word) {
    if (stream->kind != EAGER_STREAM)
        return ledger_own(owner, weir_span_host(common.host_sink, size));
    owner->num_words = size / sizeof word;
    owner->word = word;
    owner->may_skip_words = common.has_failures;
    return give_words(owner, owner->num_words);
}

static weir_span device_sink(size_t size) {
    return weir_span_slice(weir_span_buffer(common.device_sink), 0, size);
}

/* Zeroed memory is shared at once, so that other streams race with its zeroes. */
static uint32_t pick_word(caller *self) {
    return one_in(self, 3) ? 0 : test_random(&self->seed);
}

static weir_status create_buffer(caller *self) {
    const uint32_t word = pick_word(self);
    weir_buffer_options options = WEIR_OPTIONS_INIT(weir_buffer_options);
    options.size = pick_num_words(self) * sizeof word;
    options.is_pinned = one_in(self, 3);
    options.is_zeroed = !word;
    weir_buffer *buffer;
    TRY(weir_buffer_create(t.context, &options, &buffer));
    if (word) {
        MUST(weir_fill(self->own[0], weir_span_buffer(buffer), &word, sizeof word));
        MUST(weir_stream_sync(self->own[0]));
    }
    return share(self, (shared){BUFFER, buffer, .word = word});
}

/* The second range overlaps the first, which frees the memory and so has to be told last. */
static weir_status pin_and_upload(caller *self) {
    const shared *stream = &self->drawn[0];
    entry *owner = expect_callback(self);
    const weir_span whole = give_words(owner, pick_num_words(self));
    const size_t offset = one_in(self, 4) ? 0 : pick(self, (uint32_t)whole.size);
    WEIR_AUTO weir_buffer *buffer = NULL;
    WEIR_AUTO weir_buffer *tail = NULL;
    TRY(ledger_settle(owner, weir_buffer_pin(t.context, whole.host, whole.size,
                                             WEIR_WRAP_OPTIONS(.destroy = ledger_call_back,
                                                               .destroy_data = owner),
                                             &buffer)));
    TRY(weir_buffer_pin(t.context, (char *)whole.host + offset, whole.size - offset, NULL, &tail));
    REQUIRE(weir_buffer_is_pinned(buffer) && weir_buffer_is_pinned(tail));
    return weir_copy(stream->handle, device_sink(whole.size - offset), weir_span_buffer(tail));
}

static weir_status slice_buffer(caller *self) {
    const shared *buffer = &self->drawn[0];
    const size_t size = weir_buffer_get_size(buffer->handle);
    const size_t offset = pick(self, (uint32_t)(size / sizeof(uint32_t))) * sizeof(uint32_t);
    weir_buffer *slice;
    TRY(weir_buffer_slice(buffer->handle, offset, size - offset, &slice));
    return share(self, (shared){BUFFER, slice, .word = buffer->word});
}

/* Of few sizes, so that the cache often has one to reuse. */
static weir_status create_array(caller *self) {
    const uint32_t word = pick_word(self);
    weir_array *array;
    TRY(weir_array_create(t.context,
                          WEIR_ARRAY_OPTIONS(.width = 8 << pick(self, 3), .height = 4,
                                             .format = WEIR_FORMAT_U32, .num_channels = 1,
                                             .is_zeroed = !word),
                          &array));
    if (word) {
        MUST(weir_array_clear(self->own[0], array, &word, sizeof word, NULL));
        MUST(weir_stream_sync(self->own[0]));
    }
    return share(self, (shared){ARRAY, array, .word = word});
}

static weir_status create_texture(caller *self) {
    const shared *array = &self->drawn[0];
    weir_texture *texture;
    TRY(weir_texture_create(t.context, WEIR_TEXTURE_OPTIONS(.array = array->handle), &texture));
    return share(self, (shared){TEXTURE, texture, .word = array->word});
}

static weir_status read_in_kernel(caller *self) {
    const shared *stream = &self->drawn[0], *source = &self->drawn[1];
    const bool is_texture = source->kind == TEXTURE;
    entry *work = expect_run(self, stream);
    return ledger_settle(
        work, weir_launch(stream->handle, is_texture ? common.check_texel : common.check_word, NULL,
                          WEIR_ARGS(ledger_cell(work), ledger_wrong_cell(),
                                    is_texture ? weir_arg_texture(source->handle)
                                               : weir_arg_buffer(source->handle),
                                    weir_arg_u32(source->word))));
}

/* weir sees only an address, so it is the keep that protects the buffer. */
static weir_status read_by_address(caller *self) {
    const shared *stream = &self->drawn[0], *buffer = &self->drawn[1];
    entry *work = expect_run(self, stream);
    TRY(ledger_settle(work,
                      weir_launch(stream->handle, common.check_word, NULL,
                                  WEIR_ARGS(ledger_cell(work), ledger_wrong_cell(),
                                            weir_arg_u64(weir_buffer_get_address(buffer->handle)),
                                            weir_arg_u32(buffer->word)))));
    MUST(weir_keep(stream->handle, buffer->handle));
    return WEIR_OK;
}

static weir_status keep(caller *self) {
    const shared *stream = &self->drawn[0], *item = &self->drawn[1];
    return weir_keep(stream->handle, item->handle);
}

static weir_status download_buffer(caller *self) {
    const shared *stream = &self->drawn[0], *buffer = &self->drawn[1];
    entry *owner = expect_callback(self);
    weir_span dst = receive(owner, stream, weir_buffer_get_size(buffer->handle), buffer->word);
    return ledger_settle(owner, weir_copy(stream->handle, dst, weir_span_buffer(buffer->handle)));
}

static weir_status download_array(caller *self) {
    const shared *stream = &self->drawn[0], *array = &self->drawn[1];
    weir_texel_info info = WEIR_OPTIONS_INIT(weir_texel_info);
    MUST(weir_array_get_info(array->handle, &info));
    entry *owner = expect_callback(self);
    weir_span dst = receive(owner, stream, info.size_bytes, array->word);
    return ledger_settle(owner, weir_array_copy_to(stream->handle, array->handle, dst, NULL));
}

static weir_status upload(caller *self) {
    const shared *stream = &self->drawn[0];
    entry *owner = expect_callback(self);
    weir_span src = give_words(owner, pick_num_words(self));
    return ledger_settle(owner, weir_copy(stream->handle, device_sink(src.size), src));
}

static weir_status copy_nothing(caller *self) {
    const shared *stream = &self->drawn[0];
    entry *owner = expect_callback(self);
    weir_span src = weir_span_slice(give_words(owner, 1), 0, 0);
    return ledger_settle(owner, weir_copy(stream->handle, device_sink(0), src));
}

static weir_status fill(caller *self) {
    const shared *stream = &self->drawn[0];
    const uint32_t word = 0;
    entry *owner = expect_callback(self);
    weir_span dst = ledger_own(owner, device_sink(pick_num_words(self) * sizeof word));
    return ledger_settle(owner, weir_fill(stream->handle, dst, &word, 1u << pick(self, 3)));
}

/* The capture may end between the two calls, and a graph's buffer is refused outside a graph. */
static weir_status use_scratch(caller *self) {
    const shared *stream = &self->drawn[0];
    WEIR_AUTO weir_buffer *scratch = NULL;
    TRY(weir_buffer_alloc(stream->handle, WEIR_BUFFER_OPTIONS(.size = sizeof(uint32_t)), &scratch));
    return weir_launch(stream->handle, common.count, NULL, WEIR_ARGS(weir_arg_buffer(scratch)));
}

/*
 * A thread's own order holds, whatever other threads put between its calls. But they can put a
 * failure and the end of a request there, and then any part may be skipped while the rest runs.
 */
static weir_status relay(caller *self) {
    const shared *first = &self->drawn[0], *second = &self->drawn[1];
    const uint32_t word = test_random(&self->seed), key = test_random(&self->seed);
    const size_t num_words = pick_num_words(self), size = num_words * sizeof word;
    WEIR_AUTO weir_buffer *buffer = NULL;
    MUST(weir_buffer_alloc(first->handle, WEIR_BUFFER_OPTIONS(.size = size), &buffer));

    entry *source = expect_callback(self);
    weir_span src = give_words(source, num_words);
    for (size_t i = 0; i < num_words; i++)
        source->words[i] = word;
    TRY(ledger_settle(source, weir_copy(first->handle, weir_span_buffer(buffer), src)));
    TRY(weir_launch(
        first->handle, common.mix, WEIR_LAUNCH_OPTIONS(.threads = {(uint32_t)num_words}),
        WEIR_ARGS(weir_arg_buffer(buffer), weir_arg_u32((uint32_t)num_words), weir_arg_u32(key))));
    TRY(weir_stream_wait_stream(second->handle, first->handle));

    entry *result = expect_callback(self);
    weir_span dst = receive(result, second, size, word * 3 + key);
    if (common.has_failures)
        result->num_words = 0;
    return ledger_settle(result, weir_copy(second->handle, dst, weir_span_buffer(buffer)));
}

const action memory_actions[] = {
    {"create a buffer", 10, create_buffer},
    {"slice a buffer", 4, slice_buffer, {BUFFER}},
    {"create an array", 8, create_array},
    {"create a texture", 10, create_texture, {ARRAY}},
    {"read in a kernel", 50, read_in_kernel, {ANY_STREAM, BUFFER | TEXTURE}},
    {"read by address, and keep", 10, read_by_address, {EAGER_STREAM, BUFFER}},
    {"keep a handle", 12, keep, {ANY_STREAM, BUFFER | ARRAY | TEXTURE | ANY_EVENT}},
    {"download a buffer", 20, download_buffer, {ANY_STREAM, BUFFER}},
    {"download an array", 12, download_array, {ANY_STREAM, ARRAY}},
    {"upload", 20, upload, {ANY_STREAM}},
    {"pin in place, and upload", 4, pin_and_upload, {ANY_STREAM}},
    {"copy nothing", 8, copy_nothing, {ANY_STREAM}},
    {"fill", 15, fill, {ANY_STREAM}},
    {"allocate and use scratch memory", 12, use_scratch, {ANY_STREAM}, MAY(INVALID_STATE)},
    {"relay words between two streams", 15, relay, {EAGER_STREAM, EAGER_STREAM}},
    {0},
};
