/* Shared memory, barriers, warps, atomics and cooperative groups. */
#include <sys/resource.h>

#include "blocks_kernels.h"
#include "kernels/kit.h"

static void check(const char *name, const weir_launch_options *shape) {
    WEIR_AUTO weir_module *module = kit_module(&blocks_kernels);
    kit_check(module, name, shape, NULL);
}

TEST(shared_memory_and_barriers_work_in_blocks_of_any_shape) {
    const weir_dim3 blocks[] = {{1}, {33}, {5, 7, 3}, {32, 32}, {64}};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        check("shared_memory",
              WEIR_LAUNCH_OPTIONS(.grid = {40}, .block = blocks[i], .shared_bytes = 4096));
}

TEST(a_barrier_does_not_wait_for_threads_that_have_returned) {
    check("early_return", WEIR_LAUNCH_OPTIONS(.grid = {3}, .block = {100}));
}

TEST(lanes_shuffle_and_vote) {
    check("warps", WEIR_LAUNCH_OPTIONS(.grid = {3}, .block = {80}));
}

TEST(a_thread_that_sleeps_lets_the_rest_of_its_block_run) {
    check("spin", WEIR_LAUNCH_OPTIONS(.grid = {2}, .block = {70}));
}

TEST(cooperative_groups_split_and_reduce) {
    check("groups", WEIR_LAUNCH_OPTIONS(.grid = {3}, .block = {16, 16}));
}

TEST(atomics_lose_no_update) {
    enum { BLOCKS = 300, COUNT = BLOCKS * 128 };
    struct {
        int32_t sum, least, most;
        uint32_t bits, ring, down, lock, guarded;
        uint64_t wide;
        float single;
        double twice;
    } totals = {0};
    WEIR_AUTO weir_module *module = kit_module(&blocks_kernels);
    WEIR_AUTO weir_buffer *buffer = test_buffer_of(&totals, sizeof totals);
    OK(kit_launch(module, "atomics", WEIR_LAUNCH_OPTIONS(.grid = {BLOCKS}, .block = {128}),
                  WEIR_ARGS(weir_arg_buffer(buffer))));
    test_read(buffer, &totals, sizeof totals);
    assert_true(totals.sum == 2 * COUNT && totals.least == 1 - COUNT && totals.most == COUNT - 1);
    assert_true(totals.bits == 255 && totals.ring == COUNT % 7 && totals.down == 7 - COUNT % 7);
    assert_true(totals.guarded == BLOCKS && totals.wide == (uint64_t)COUNT << 32);
    assert_true(totals.single == COUNT * 0.5f && totals.twice == COUNT * 0.25);
}

TEST(a_cooperative_grid_waits_for_all_its_blocks) {
    WEIR_AUTO weir_module *module = kit_module(&blocks_kernels);
    WEIR_AUTO weir_buffer *words = test_buffer(sizeof(uint32_t[20][96]));
    const weir_arg arg = weir_arg_buffer(words);
    kit_check(module, "whole_grid",
              WEIR_LAUNCH_OPTIONS(.grid = {5, 4}, .block = {96}, .is_cooperative = true), &arg);
}

TEST(released_modules_give_their_descriptors_to_new_ones) {
    enum { MOST_FILES = 64 };
    const weir_module_options *options = WEIR_MODULE_OPTIONS(.kernels = &blocks_kernels);
    weir_module *modules[MOST_FILES];
    struct rlimit old;
    size_t count = 0;
    weir_status status;
    if (t.is_gpu)
        skip();
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &old), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_FILES, old.rlim_max}), 0);
    while ((status = weir_module_create(t.context, options, &modules[count])) == WEIR_OK)
        count++;
    FAILS(WEIR_ERR_OUT_OF_MEMORY, status, "file descriptor", "ulimit -n");
    for (size_t i = 0; i < count; i++) {
        weir_release(modules[i]);
        modules[i] = kit_module(&blocks_kernels);
    }
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &old), 0);
    while (count)
        weir_release(modules[--count]);
}

/* In a context of its own, which it loses. */
static void expect_fault(const char *name, const weir_launch_options *shape, const weir_arg *args,
                         size_t num_args, const char *words) {
    test_use_context(WEIR_CONTEXT_OPTIONS(.is_private = true));
    WEIR_AUTO weir_module *module = kit_module(&blocks_kernels);
    WEIR_AUTO weir_buffer *word = test_buffer(4);
    const weir_arg buffer = weir_arg_buffer(word);
    const weir_status status =
        kit_launch(module, name, shape, args ? args : &buffer, args ? num_args : 1);
    FAILS(WEIR_ERR_CONTEXT_LOST, status ? status : weir_stream_sync(t.stream), "in kernel", name,
          words);
}

TEST(a_barrier_that_not_all_threads_reach_is_an_error_that_names_the_kernel) {
    const weir_launch_options *shape = WEIR_LAUNCH_OPTIONS(.grid = {2}, .block = {64});
    const weir_launch_options *together = WEIR_LAUNCH_OPTIONS(.grid = {3}, .is_cooperative = true);
    if (t.is_gpu)
        skip();
    expect_fault("skipped_barrier", shape, WEIR_ARGS(weir_arg_u32(0), weir_arg_u32(63)),
                 "not all of its threads reach the barrier on line");
    expect_fault("skipped_barrier", shape, WEIR_ARGS(weir_arg_u32(1), weir_arg_u32(64)),
                 "not all of its threads reach the barrier on line");
    expect_fault("two_barriers", shape, NULL, 0, "and others on line");
    expect_fault("skipped_shuffle", shape, NULL, 0, "thread 36 waits for the lanes 0xffffffff");
    for (uint32_t absent = 0; absent < 3; absent += 2)
        expect_fault("skipped_grid_barrier", together, WEIR_ARGS(weir_arg_u32(absent)),
                     "not all blocks");
    expect_fault("skipped_grid_barrier", shape, WEIR_ARGS(weir_arg_u32(9)), "is_cooperative");
    test_use_context(NULL);
    check("warps", WEIR_LAUNCH_OPTIONS(.block = {80}));
}

TEST_MAIN(CASE(shared_memory_and_barriers_work_in_blocks_of_any_shape),
          CASE(a_barrier_does_not_wait_for_threads_that_have_returned),
          CASE(lanes_shuffle_and_vote), CASE(a_thread_that_sleeps_lets_the_rest_of_its_block_run),
          CASE(cooperative_groups_split_and_reduce), CASE(atomics_lose_no_update),
          CASE(a_cooperative_grid_waits_for_all_its_blocks),
          CASE(released_modules_give_their_descriptors_to_new_ones),
          CASE(a_barrier_that_not_all_threads_reach_is_an_error_that_names_the_kernel))
