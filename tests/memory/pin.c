/* Buffers over the program's own memory. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "support/support.h"

#define PAGE ((size_t)4096)

enum { BYTES = 64 * PAGE, NUM_THREADS = 4 };

static _Alignas(PAGE) uint8_t memory[BYTES];
static uint8_t seen[BYTES];

static atomic_int num_registered, num_direct;
static _Atomic CUdeviceptr watched;

static CUresult register_and_count(void *host, size_t size, unsigned flags) {
    num_registered++;
    return test_real_driver->MemHostRegister(host, size, flags);
}

static CUresult copy_and_count(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
    num_direct += dst == watched || src == watched;
    return test_real_driver->MemcpyAsync(dst, src, size, stream);
}

static void count_calls(weir__driver *table) {
    table->MemHostRegister = register_and_count;
    table->MemcpyAsync = copy_and_count;
}

static int set_up(void **state) {
    const int result = test_setup(state);
    test_use_driver(count_calls, NULL);
    num_registered = 0;
    return result;
}

#define COUNTED(name) cmocka_unit_test_setup_teardown(name, set_up, test_teardown)

static bool is_registered(const void *host) {
    unsigned type = 0;
    test_raw_enter();
    CU_OK(t.cu->PointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                                     (void *[]){&type}, (uintptr_t)host));
    test_raw_leave();
    return type == CU_MEMORYTYPE_HOST;
}

static void count(void *counter) {
    ++*(atomic_int *)counter;
}

static weir_buffer *pin_in(weir_context *context, void *host, size_t size, atomic_int *told) {
    weir_buffer *buffer;
    OK(weir_buffer_pin(
        context, host, size,
        WEIR_WRAP_OPTIONS(.label = "frame", .destroy = told ? count : NULL, .destroy_data = told),
        &buffer));
    return buffer;
}

static weir_buffer *pin(size_t offset, size_t size, atomic_int *told) {
    return pin_in(t.context, memory + offset, size, told);
}

/* Sends the span's bytes to the device, and then other bytes back into it. */
static void expect_copies(weir_span span, uint8_t *host) {
    static uint64_t seed;
    static uint8_t want[BYTES];
    WEIR_AUTO weir_buffer *device = test_buffer(span.size);
    test_fill_random(host, span.size, ++seed);
    OK(weir_copy(t.stream, weir_span_buffer(device), span));
    test_read(device, seen, span.size);
    assert_memory_equal(seen, host, span.size);

    test_fill_random(want, span.size, ++seed);
    OK(weir_copy(t.stream, weir_span_buffer(device), weir_span_host(want, span.size)));
    OK(weir_copy(t.stream, span, weir_span_buffer(device)));
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(host, want, span.size);
}

/* Also says whether the copies were staged. */
static bool copies_by_staging(weir_buffer *buffer) {
    watched = weir_buffer_get_address(buffer);
    num_direct = 0;
    expect_copies(weir_span_buffer(buffer), weir_buffer_get_host(buffer));
    assert_true(num_direct == 0 || num_direct == 2);
    return num_direct == 0;
}

static void expect_kernels_reach(weir_buffer *buffer, size_t offset) {
    WEIR_AUTO weir_buffer *slice = NULL;
    OK(weir_buffer_slice(buffer, offset, sizeof(uint32_t), &slice));
    uint32_t *word = weir_buffer_get_host(slice);
    *word = 40;
    OK(test_add(t.stream, slice, 2));
    OK(weir_stream_sync(t.stream));
    assert_int_equal(*word, 42);
}

TEST(unaligned_memory_is_copied_directly_and_reached_by_kernels) {
    static atomic_int told;
    weir_buffer *buffer = pin(13, 5 * PAGE + 1, &told);
    assert_true(weir_buffer_is_pinned(buffer));
    assert_ptr_equal(weir_buffer_get_host(buffer), memory + 13);
    assert_false(copies_by_staging(buffer));
    expect_kernels_reach(buffer, 3);

    WEIR_AUTO weir_buffer *device = test_buffer(100);
    assert_false(weir_buffer_is_pinned(device));
    FOR_EACH_MODE (mode) {
        test_fill_random(memory + 13, 100, mode);
        test_work_begin(mode);
        OK(weir_copy(t.stream, weir_span_buffer(device),
                     weir_span_slice(weir_span_buffer(buffer), 0, 100)));
        test_work_end(mode);
        test_read(device, seen, 100);
        assert_memory_equal(seen, memory + 13, 100);
    }
    weir_release(buffer);
    EVENTUALLY(told == 1);
    assert_false(is_registered(memory + 13));
}

TEST(a_release_does_not_wait_and_the_owner_waits_for_the_device) {
    static atomic_int told;
    test_skip_if_launches_block();
    weir_buffer *buffer = pin(0, PAGE, &told);
    test_hold *hold = test_hold_device(t.stream);
    weir_release(buffer);
    for (int i = 0; i < 20; i++)
        test_sleep();
    assert_int_equal(told, 0);
    test_open(hold);
    EVENTUALLY(told == 1);
    assert_false(is_registered(memory));
}

TEST(a_device_that_is_never_idle_still_unpins) {
    static atomic_int told;
    test_skip_if_launches_block();
    WEIR_AUTO weir_stream *other = test_stream();
    weir_stream *streams[] = {t.stream, other};
    weir_buffer *buffer = pin(0, PAGE, &told);
    test_hold *hold = test_hold_device(streams[0]);
    weir_release(buffer);
    /* Each kernel ends only after the next has been enqueued, and outlasts a short pause. */
    const uint64_t deadline = test_deadline();
    for (size_t i = 1; !told; i++) {
        assert_false(test_is_past(deadline));
        test_hold *next = test_hold_device(streams[i % 2]);
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        test_open(hold);
        hold = next;
    }
    test_open(hold);
    assert_false(is_registered(memory));
}

TEST(neighbours_in_one_page_are_pinned_and_unpinned_alone) {
    static atomic_int told[2];
    weir_buffer *left = pin(8, PAGE + 92, &told[0]), *right = pin(PAGE + 100, PAGE, &told[1]);
    assert_false(copies_by_staging(left));
    assert_false(copies_by_staging(right));
    weir_release(left);
    EVENTUALLY(told[0] == 1);
    assert_false(copies_by_staging(right));
    expect_kernels_reach(right, 0);
    weir_release(right);
    EVENTUALLY(told[1] == 1);
}

TEST(a_range_inside_a_live_one_shares_it_and_is_told_at_once) {
    static atomic_int told[3];
    weir_buffer *pool = pin(0, BYTES, &told[0]);
    weir_buffer *first = pin(100, PAGE, &told[1]), *second = pin(200, PAGE, &told[2]);
    weir_release(first);
    EVENTUALLY(told[1] == 1);
    weir_release(pool);
    OK(weir_context_trim(t.context));
    assert_int_equal(told[0], 0);
    assert_false(copies_by_staging(second));
    weir_release(second);
    EVENTUALLY(told[0] == 1 && told[2] == 1);
    assert_false(is_registered(memory));
}

static atomic_int frames_told, frames_told_before_pool;

static void note_frames(void *counter) {
    frames_told_before_pool = frames_told;
    count(counter);
}

TEST(a_pool_is_told_after_a_frame_that_was_pinned_before_it) {
    static atomic_int told;
    weir_buffer *frame = pin(PAGE, PAGE, &frames_told), *pool;
    OK(weir_buffer_pin(t.context, memory, BYTES,
                       WEIR_WRAP_OPTIONS(.destroy = note_frames, .destroy_data = &told), &pool));
    weir_release(pool);
    OK(weir_context_trim(t.context));
    assert_int_equal(told, 0);
    weir_release(frame);
    EVENTUALLY(told == 1);
    assert_int_equal(frames_told_before_pool, 1);
    assert_false(is_registered(memory + PAGE));
}

TEST(an_owner_waits_for_a_buffer_of_the_same_range_that_has_none) {
    static atomic_int told;
    weir_buffer *owned = pin(0, PAGE, &told), *borrowed = pin(0, PAGE, NULL);
    weir_release(owned);
    weir_release(pin(0, PAGE, NULL));
    OK(weir_context_trim(t.context));
    assert_int_equal(told, 0);
    weir_release(borrowed);
    EVENTUALLY(told == 1);
    assert_false(is_registered(memory));
}

TEST(a_range_over_others_is_staged_only_across_their_edges) {
    static atomic_int told[3];
    weir_buffer *low = pin(0, 2 * PAGE + 4, &told[0]), *high = pin(5 * PAGE, 100, &told[1]);
    weir_buffer *wide = pin(PAGE, 8 * PAGE, &told[2]), *part;
    assert_true(weir_buffer_is_pinned(wide));
    assert_true(copies_by_staging(wide));
    OK(weir_buffer_slice(wide, PAGE + 4, 3 * PAGE - 4, &part));
    assert_false(copies_by_staging(part));
    weir_release(part);
    weir_release(low);
    weir_release(high);
    OK(weir_context_trim(t.context));
    /* Its first registration reaches beyond `wide`, but all of the second's is inside. */
    assert_int_equal(told[0], 0);
    assert_int_equal(told[1], 1);
    for (size_t offset = 0; offset < 8 * PAGE; offset += PAGE)
        expect_kernels_reach(wide, offset);
    weir_release(wide);
    OK(weir_context_trim(t.context));
    assert_int_equal(told[0] + told[1] + told[2], 3);
    for (size_t offset = 0; offset < 9 * PAGE; offset += PAGE)
        assert_false(is_registered(memory + offset));
}

TEST(a_blit_reads_and_writes_across_the_edges_between_parts) {
    enum { BOTH = 2 * PAGE };
    static atomic_int told[2];
    weir_buffer *middle = pin(PAGE, 100, &told[0]), *wide = pin(0, BOTH, &told[1]);
    WEIR_AUTO weir_buffer *device = test_buffer(BOTH);
    const weir_image in_parts = {WEIR_IMAGE_GREY, PAGE, 2, .span = weir_span_buffer(wide)};
    const weir_image on_device = {WEIR_IMAGE_GREY, PAGE, 2, .span = weir_span_buffer(device)};
    weir_node *node;
    OK(weir_capture_begin(t.stream, NULL));
    OK(weir_blit(t.stream, &on_device, &(weir_image){0}, 1, NULL));
    OK(weir_stream_get_last_node(t.stream, &node));
    weir_graph_exec *exec = test_end_capture(t.stream);
    test_fill_random(memory, BOTH, 1);
    OK(weir_graph_launch_with(t.stream, exec,
                              WEIR_BINDINGS(weir_bind_blit_src(node, 0, &in_parts))));
    test_read(device, seen, BOTH);
    assert_memory_equal(seen, memory, BOTH);
    memset(memory, 0, BOTH);
    OK(weir_blit(t.stream, &in_parts, &on_device, 1, NULL));
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(seen, memory, BOTH);
    weir_release(exec);
    weir_release(node);
    weir_release(middle);
    weir_release(wide);
    EVENTUALLY(told[0] == 1 && told[1] == 1);
}

TEST(plain_copies_in_and_around_a_range_survive_its_unpinning) {
    static atomic_int told;
    weir_buffer *buffer = pin(100, 2 * PAGE, &told), *wrapped;
    const size_t starts[] = {0, 50, 200, 2 * PAGE, 2 * PAGE + 100};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        expect_copies(weir_span_host(memory + starts[i], 400), memory + starts[i]);
    INVALID(weir_buffer_wrap(t.context, (uintptr_t)memory + 100, 8, NULL, &wrapped),
            "weir_buffer_pin");

    WEIR_AUTO weir_buffer *device = test_buffer(PAGE);
    OK(weir_capture_begin(t.stream, NULL));
    OK(weir_copy(t.stream, weir_span_buffer(device), weir_span_host(memory + 200, PAGE)));
    WEIR_AUTO weir_graph_exec *exec = test_end_capture(t.stream);
    weir_release(buffer);
    EVENTUALLY(told == 1);
    test_fill_random(memory + 200, PAGE, 77);
    OK(weir_graph_launch(t.stream, exec));
    test_read(device, seen, PAGE);
    assert_memory_equal(seen, memory + 200, PAGE);
}

TEST(what_the_program_has_pinned_stays_pinned) {
    static atomic_int told;
    test_raw_enter();
    CU_OK(t.cu->MemHostRegister(memory + PAGE, PAGE, CU_MEMHOSTREGISTER_DEVICEMAP));
    test_raw_leave();
    weir_buffer *inside = pin(PAGE + 8, 100, &told), *around = pin(0, 3 * PAGE, &told);
    assert_false(copies_by_staging(inside));
    assert_false(weir_buffer_is_pinned(around));
    assert_true(copies_by_staging(around));
    weir_release(inside);
    weir_release(around);
    EVENTUALLY(told == 2);
    test_raw_enter();
    CU_OK(t.cu->MemHostUnregister(memory + PAGE));
    test_raw_leave();
}

TEST(a_read_only_file_is_staged_and_has_no_address) {
    static atomic_int told;
    FILE *file = tmpfile();
    test_fill_random(memory, BYTES, 5);
    assert_true(file && fwrite(memory, BYTES, 1, file) == 1 && fflush(file) == 0);
    void *mapped = mmap(NULL, BYTES, PROT_READ, MAP_SHARED, fileno(file), 0);
    assert_ptr_not_equal(mapped, MAP_FAILED);
    weir_buffer *buffer = pin_in(t.context, mapped, BYTES, &told), *slice;
    OK(weir_buffer_slice(buffer, PAGE, PAGE, &slice));
    assert_false(weir_buffer_is_pinned(buffer) || weir_buffer_is_pinned(slice));
    assert_int_equal(weir_buffer_get_address(slice), 0);

    weir_texture *texture;
    INVALID(weir_fill(t.stream, weir_span_buffer(slice), "a", 1), "dst", "\"frame\"", "staged");
    INVALID(test_add(t.stream, slice, 1), "argument 0", "\"frame\"", "staged");
    INVALID(weir_texture_create(
                t.context, WEIR_TEXTURE_OPTIONS(.buffer = buffer, .num_channels = 4), &texture),
            "\"frame\"", "staged");
    WEIR_AUTO weir_buffer *device = test_buffer(PAGE);
    OK(weir_copy(t.stream, weir_span_buffer(device), weir_span_buffer(slice)));
    weir_release(slice);
    weir_release(buffer);
    test_read(device, seen, PAGE);
    assert_memory_equal(seen, memory + PAGE, PAGE);
    EVENTUALLY(told == 1);
    munmap(mapped, BYTES);
    fclose(file);
}

TEST(memory_whose_owner_still_waits_is_pinned_again_for_nothing) {
    static atomic_int told;
    test_skip_if_launches_block();
    weir_buffer *buffer = pin(0, PAGE, &told);
    test_hold *hold = test_hold_device(t.stream);
    weir_release(buffer);
    buffer = pin(0, PAGE, &told);
    assert_int_equal(num_registered, 1);
    EVENTUALLY(told == 1);
    test_open(hold);
    assert_false(copies_by_staging(buffer));
    weir_release(buffer);
    EVENTUALLY(told == 2);
}

/* Without an owner, a program cannot tell that it was too early to replace the pages. */
TEST(new_pages_at_a_released_address_are_registered_afresh) {
    void *host = NULL;
    for (int i = 1; i <= 5; i++) {
        host = mmap(host, BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | (host ? MAP_FIXED : 0), -1, 0);
        assert_ptr_not_equal(host, MAP_FAILED);
        WEIR_AUTO weir_buffer *buffer = pin_in(t.context, host, BYTES, NULL);
        assert_int_equal(num_registered, i);
        assert_false(copies_by_staging(buffer));
    }
    OK(weir_context_trim(t.context));
    assert_false(is_registered(host));
    munmap(host, BYTES);
}

TEST(a_range_outlives_the_context_that_pinned_it) {
    static atomic_int told[2];
    weir_context *first;
    OK(weir_context_create(WEIR_CONTEXT_OPTIONS(.is_private = true), &first));
    weir_buffer *theirs = pin_in(first, memory, BYTES, &told[0]), *ours = pin(40, PAGE, &told[1]);
    weir_release(theirs);
    weir_release(first);
    weir_wait_for_teardown();
    assert_false(copies_by_staging(ours));
    expect_kernels_reach(ours, 0);
    weir_release(ours);
    weir_wait_for_teardown();
    assert_int_equal(told[0], 1);
    EVENTUALLY(told[1] == 1);
    assert_false(is_registered(memory));
}

enum { NUM_ROUNDS = 60 };
static atomic_int num_told, num_wrong, next_thread;

/* Threads only read `memory`. Each has a context, and mixes pinned and plain copies. */
static void *pin_at_random(void *context) {
    uint64_t seed = (uint64_t)++next_thread;
    uint8_t got[2][4 * PAGE];
    WEIR_AUTO weir_stream *stream = NULL;
    WEIR_AUTO weir_buffer *device = NULL;
    bool is_right =
        weir_stream_create(context, NULL, &stream) == WEIR_OK &&
        weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.size = sizeof *got), &device) == WEIR_OK;
    for (int i = 0; i < NUM_ROUNDS && is_right; i++) {
        const size_t size = 1 + test_random(&seed) % sizeof *got;
        uint8_t *hosts[] = {memory + test_random(&seed) % (8 * PAGE),
                            memory + test_random(&seed) % (8 * PAGE)};
        weir_buffer *buffer;
        is_right = weir_buffer_pin(context, hosts[0], size,
                                   WEIR_WRAP_OPTIONS(.destroy = count, .destroy_data = &num_told),
                                   &buffer) == WEIR_OK &&
                   weir_buffer_is_pinned(buffer);
        const weir_span spans[] = {weir_span_buffer(buffer), weir_span_host(hosts[1], size)};
        const weir_span middle = weir_span_slice(weir_span_buffer(device), 0, size);
        for (size_t j = 0; j < 2; j++)
            is_right &= weir_copy(stream, middle, spans[j]) == WEIR_OK &&
                        weir_copy(stream, weir_span_host(got[j], size), middle) == WEIR_OK;
        weir_release(buffer);
        is_right &= weir_stream_sync(stream) == WEIR_OK && memcmp(got[0], hosts[0], size) == 0 &&
                    memcmp(got[1], hosts[1], size) == 0;
    }
    num_wrong += !is_right;
    return NULL;
}

TEST(threads_and_contexts_pin_overlapping_ranges) {
    pthread_t threads[NUM_THREADS];
    weir_context *contexts[] = {t.context, NULL};
    OK(weir_context_create(NULL, &contexts[1]));
    test_fill_random(memory, BYTES, 9);
    for (size_t i = 0; i < NUM_THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, pin_at_random, contexts[i % 2]), 0);
    for (size_t i = 0; i < NUM_THREADS; i++)
        pthread_join(threads[i], NULL);
    weir_release(contexts[1]);
    assert_int_equal(num_wrong, 0);
    EVENTUALLY(num_told == NUM_THREADS * NUM_ROUNDS);
    for (size_t offset = 0; offset < 12 * PAGE; offset += 64)
        assert_false(is_registered(memory + offset));
}

TEST(an_empty_range_works_and_device_memory_is_refused) {
    static atomic_int told;
    WEIR_AUTO weir_buffer *device = test_buffer(16);
    weir_buffer *buffer;
    INVALID(weir_buffer_pin(t.context, (void *)(uintptr_t)weir_buffer_get_address(device), 16, NULL,
                            &buffer),
            "host is device", "weir_buffer_wrap");
    buffer = pin(0, 0, &told);
    assert_false(is_registered(memory));
    OK(weir_copy(t.stream, weir_span_buffer(device), weir_span_buffer(buffer)));
    OK(weir_stream_sync(t.stream));
    weir_release(buffer);
    EVENTUALLY(told == 1);
}

/* What memory/registration.h relies on, for the CPU device to be held against a GPU. */
TEST(the_driver_registers_bytes_once_and_copies_within_one_range) {
    WEIR_AUTO weir_buffer *device = test_buffer(PAGE);
    const CUdeviceptr dst = weir_buffer_get_address(device);
    CUstream stream;
    test_raw_enter();
    CU_OK(t.cu->StreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
    CU_OK(t.cu->MemHostRegister(memory + 8, 100, 0));
    const CUresult overlapping = t.cu->MemHostRegister(memory + 107, 100, 0);
    const CUresult beside = t.cu->MemHostRegister(memory + 108, 100, 0);
    const CUresult across = t.cu->MemcpyAsync(dst, (uintptr_t)memory + 100, 16, stream);
    CU_OK(t.cu->StreamSynchronize(stream));
    CU_OK(t.cu->StreamDestroy(stream));
    CU_OK(t.cu->MemHostUnregister(memory + 8));
    CU_OK(beside);
    CU_OK(t.cu->MemHostUnregister(memory + 108));
    assert_int_equal(overlapping, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    assert_int_equal(across, CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(t.cu->MemHostUnregister(memory + 8), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    test_raw_leave();
}

TEST_MAIN(COUNTED(unaligned_memory_is_copied_directly_and_reached_by_kernels),
          COUNTED(a_release_does_not_wait_and_the_owner_waits_for_the_device),
          COUNTED(a_device_that_is_never_idle_still_unpins),
          COUNTED(neighbours_in_one_page_are_pinned_and_unpinned_alone),
          COUNTED(a_range_inside_a_live_one_shares_it_and_is_told_at_once),
          COUNTED(a_pool_is_told_after_a_frame_that_was_pinned_before_it),
          COUNTED(an_owner_waits_for_a_buffer_of_the_same_range_that_has_none),
          COUNTED(a_range_over_others_is_staged_only_across_their_edges),
          COUNTED(a_blit_reads_and_writes_across_the_edges_between_parts),
          COUNTED(plain_copies_in_and_around_a_range_survive_its_unpinning),
          COUNTED(what_the_program_has_pinned_stays_pinned),
          COUNTED(a_read_only_file_is_staged_and_has_no_address),
          COUNTED(memory_whose_owner_still_waits_is_pinned_again_for_nothing),
          COUNTED(new_pages_at_a_released_address_are_registered_afresh),
          COUNTED(a_range_outlives_the_context_that_pinned_it),
          COUNTED(threads_and_contexts_pin_overlapping_ranges),
          COUNTED(an_empty_range_works_and_device_memory_is_refused),
          COUNTED(the_driver_registers_bytes_once_and_copies_within_one_range))
