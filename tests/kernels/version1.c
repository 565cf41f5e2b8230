/*
 * A program that was built with bundles of version 1 still runs. Its structs are declared here as
 * they were then, so that AddressSanitizer sees a read of any later field.
 */
#include <weir/kernel/abi.h>

#include "kernels/kit.h"

typedef struct old_block {
    uint32_t grid_size[3], block_size[3], block_index[3], sm;
    void (*trap)(void);
    uint64_t (*time_ns)(void);
    void (*sleep_ns)(uint64_t nanoseconds);
    void *const *globals;
    uint32_t cluster_size[3], reserved;
} old_block;

typedef struct old_global {
    const void *initial;
    uint64_t size, index;
} old_global;

typedef struct old_entry {
    struct old_entry *next;
    const char *name;
    void (*run_block)(const struct weir_cpu_block *block, void **args);
    const uint32_t *param_sizes;
    const old_global *global;
} old_entry;

/* WEIR_GLOBAL(uint32_t, base, 2) = {100, 0}; */
static uint32_t initial_base[2] = {100, 0};
static const old_global base = {initial_base, sizeof initial_base, 0};

/* WEIR_KERNEL(number, (uint32_t *, out), (uint32_t, step)), whose first thread counts its runs. */
static void run_number(const struct weir_cpu_block *given, void **args) {
    const old_block *block = (const old_block *)given;
    uint32_t *words = block->globals[base.index], *out = *(uint32_t **)args[0];
    for (uint32_t x = 0; x < block->block_size[0]; x++) {
        const uint32_t i = block->block_index[0] * block->block_size[0] + x;
        out[i] = words[0] + i * *(uint32_t *)args[1];
        if (i == 0)
            words[1]++;
    }
}

static const uint32_t number_sizes[] = {sizeof(uint32_t *), sizeof(uint32_t), 0};
static old_entry base_entry = {NULL, "base", NULL, NULL, &base};
static old_entry number_entry = {&base_entry, "number", run_number, number_sizes, NULL};
static old_entry *const entries = &number_entry;
static const struct {
    uint64_t version;
    const void *fatbin;
    old_entry *const *cpu_kernels;
} bundle = {1, "", &entries};

static uint32_t count_runs(weir_module *module) {
    uint32_t words[2];
    WEIR_AUTO weir_buffer *global = NULL;
    OK(weir_module_get_global(module, "base", &global));
    test_read(global, words, sizeof words);
    assert_int_equal(words[0], 100);
    return words[1];
}

TEST(its_kernel_runs_and_each_module_has_its_own_global) {
    uint32_t numbers[6] = {0};
    WEIR_AUTO weir_module *used = kit_module((const weir_kernels *)&bundle);
    WEIR_AUTO weir_module *unused = kit_module((const weir_kernels *)&bundle);
    WEIR_AUTO weir_buffer *out = test_buffer_of(numbers, sizeof numbers);
    OK(kit_launch(used, "number", WEIR_LAUNCH_OPTIONS(.grid = {2}, .block = {3}),
                  WEIR_ARGS(weir_arg_buffer(out), weir_arg_u32(7))));
    test_read(out, numbers, sizeof numbers);
    for (uint32_t i = 0; i < 6; i++)
        assert_int_equal(numbers[i], 100 + 7 * i);
    assert_int_equal(count_runs(used), 1);
    assert_int_equal(count_runs(unused), 0);
    assert_int_equal(initial_base[1], 0);
}

TEST(its_names_and_the_sizes_of_its_arguments_are_checked) {
    weir_kernel *kernel;
    WEIR_AUTO weir_module *module = kit_module((const weir_kernels *)&bundle);
    FAILS(WEIR_ERR_NOT_FOUND, weir_module_get_kernel(module, "numbr", &kernel), "number");
    INVALID(kit_launch(module, "number", NULL, WEIR_ARGS(weir_arg_u64(0), weir_arg_u64(7))),
            "argument 1 has 8 bytes");
}

TEST_MAIN(CASE(its_kernel_runs_and_each_module_has_its_own_global),
          CASE(its_names_and_the_sizes_of_its_arguments_are_checked))
