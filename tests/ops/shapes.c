/* Large shared memory, clusters, cooperative launches and occupancy. */
#include <pthread.h>
#include <stdio.h>
#include <weir/partition.h>

#include "ops/kit.h"

#define SHAPE WEIR_LAUNCH_OPTIONS

static weir_kernel_info info_of(weir_kernel *kernel) {
    weir_kernel_info info = WEIR_OPTIONS_INIT(weir_kernel_info);
    OK(weir_kernel_get_info(kernel, &info));
    return info;
}

static weir_occupancy room_in(weir_stream *stream, weir_kernel *kernel,
                              const weir_launch_options *shape) {
    weir_occupancy room = WEIR_OPTIONS_INIT(weir_occupancy);
    OK(weir_kernel_get_occupancy(kernel, stream, shape, &room));
    return room;
}

static weir_device_info device_info(void) {
    weir_device_info info = WEIR_OPTIONS_INIT(weir_device_info);
    OK(weir_context_get_info(t.context, &info));
    return info;
}

static void skip_without_clusters(void) {
    if (device_info().compute_major < 9)
        skip();
}

static weir_status sum_shared(weir_stream *stream, weir_kernel *kernel, weir_buffer *sum,
                              uint32_t bytes) {
    return weir_launch(stream, kernel, SHAPE(.block = {256}, .shared_bytes = bytes),
                       WEIR_ARGS(weir_arg_buffer(sum), weir_arg_u32(bytes / 4)));
}

static uint32_t expected_sum(uint32_t bytes) {
    return (uint32_t)((uint64_t)(bytes / 4) * (bytes / 4 + 1) / 2);
}

TEST(shared_memory_works_up_to_the_limit_that_errors_name) {
    WEIR_AUTO weir_kernel *kernel = kit_kernel("sum_shared");
    weir_kernel_info info = info_of(kernel);
    assert_int_equal(info.static_shared_bytes, t.is_gpu ? 4096 : 0);
    assert_int_equal(info.num_registers > 0, t.is_gpu);
    assert_int_equal(info.max_shared_bytes + info.static_shared_bytes,
                     device_info().max_shared_bytes);
    assert_true(info.max_shared_bytes > 48 * 1024);
    char limit[32];
    snprintf(limit, sizeof limit, "limit is %u", info.max_shared_bytes);
    FOR_EACH_WAY(way) {
        WEIR_AUTO weir_buffer *sum = test_buffer_of(&(uint32_t){0}, 4);
        weir_stream *stream = kit_begin(way);
        INVALID(sum_shared(stream, kernel, sum, info.max_shared_bytes + 1), limit, "static");
        OK(sum_shared(stream, kernel, sum, info.max_shared_bytes));
        kit_end(way);
        assert_int_equal(test_read_u32(sum), expected_sum(info.max_shared_bytes));
    }
}

typedef struct racer {
    weir_module *module;
    weir_stream *stream;
    weir_buffer *sum;
    uint32_t bytes;
    uint32_t num_launches;
} racer;

static void *race(void *data) {
    racer *r = data;
    for (int i = 0; i < 20; i++) {
        WEIR_AUTO weir_kernel *kernel = NULL;
        r->num_launches += weir_module_get_kernel(r->module, "sum_shared", &kernel) == WEIR_OK &&
                           sum_shared(r->stream, kernel, r->sum, r->bytes) == WEIR_OK;
    }
    return NULL;
}

TEST(threads_do_not_lower_each_others_shared_memory) {
    WEIR_AUTO weir_module *module = kit_module(t.context);
    racer racers[3];
    pthread_t threads[3];
    for (uint32_t i = 0; i < 3; i++)
        racers[i] =
            (racer){module, test_stream(), test_buffer_of(&(uint32_t){0}, 4), 50000 + 4000 * i};
    OK(weir_stream_sync(t.stream));
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, race, &racers[i]), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    OK(weir_context_sync(t.context));
    for (int i = 0; i < 3; i++) {
        WEIR_AUTO weir_buffer *sum = racers[i].sum;
        weir_release(racers[i].stream);
        assert_int_equal(racers[i].num_launches, 20);
        assert_int_equal(test_read_u32(sum), (uint32_t)(20 * expected_sum(racers[i].bytes)));
    }
}

static weir_status describe(weir_stream *stream, weir_kernel *kernel, weir_buffer *out,
                            const weir_launch_options *shape) {
    return weir_launch(stream, kernel, shape, WEIR_ARGS(weir_arg_buffer(out)));
}

/* Returns whether a GPU's kernel saw a cooperative grid. */
static bool check_description(weir_buffer *out, weir_dim3 cluster, uint32_t width,
                              bool is_cooperative) {
    uint32_t words[5];
    test_read(out, words, sizeof words);
    assert_int_equal(words[0], cluster.x);
    assert_int_equal(words[1], cluster.y ? cluster.y : 1);
    assert_int_equal(words[2], cluster.z ? cluster.z : 1);
    assert_int_equal(words[3], width);
    /* In a stream, a plain launch can see the grid of an earlier cooperative one as valid. */
    if (t.is_gpu && is_cooperative)
        assert_int_equal(words[4], 1);
    return words[4];
}

TEST(a_kernel_sees_its_cluster) {
    skip_without_clusters();
    WEIR_AUTO weir_kernel *kernel = kit_kernel("describe");
    WEIR_AUTO weir_buffer *out = test_buffer(20);
    uint32_t most = room_in(NULL, kernel, NULL).max_cluster_blocks;
    assert_true(most >= 8);
    FOR_EACH_WAY(way) {
        OK(describe(kit_begin(way), kernel, out, SHAPE(.grid = {4, 3}, .cluster = {2, 3})));
        kit_end(way);
        check_description(out, (weir_dim3){2, 3}, 4, false);
        OK(describe(kit_begin(way), kernel, out,
                    SHAPE(.threads = {5 * 256}, .cluster = {4}, .is_cooperative = true)));
        kit_end(way);
        check_description(out, (weir_dim3){4}, 8, true);
        OK(describe(kit_begin(way), kernel, out, SHAPE(.grid = {most}, .cluster = {most})));
        kit_end(way);
        check_description(out, (weir_dim3){most}, most, false);
    }
}

TEST(impossible_clusters_are_refused_and_invalidate_no_capture) {
    skip_without_clusters();
    WEIR_AUTO weir_kernel *kernel = kit_kernel("describe");
    WEIR_AUTO weir_buffer *out = test_buffer(20);
    FOR_EACH_WAY(way) {
        weir_stream *s = kit_begin(way);
        INVALID(describe(s, kernel, out, SHAPE(.grid = {5}, .cluster = {2})),
                "multiple of the cluster", "try 6 x 1 x 1");
        INVALID(describe(s, kernel, out, SHAPE(.grid = {64}, .cluster = {64})),
                "cluster is 64 x 1 x 1", "limit");
        INVALID(describe(s, kernel, out, SHAPE(.cluster = {1U << 31, 1U << 31, 4})), "limit");
        INVALID(describe(s, kernel, out, SHAPE(.cluster = {0, 2})), "cluster.x is 0");
        INVALID(
            describe(s, kernel, out, SHAPE(.threads = {1, 65535}, .block = {1}, .cluster = {1, 2})),
            "1 x 65536");
        INVALID(describe(s, kernel, out, SHAPE(.reserved = 1)), "reserved");
        OK(describe(s, kernel, out, SHAPE(.grid = {1 + (uint32_t)way})));
        kit_end(way);
        check_description(out, (weir_dim3){1}, 1 + (uint32_t)way, false);
    }
}

static const char paired_ptx[] =
    ".version 7.8\n.target sm_90\n.address_size 64\n"
    ".visible .entry paired(.param .u64 p) .explicitcluster .reqnctapercluster 2, 1, 1 {\n"
    "  .reg .u64 a;\n  .reg .u32 n;\n  ld.param.u64 a, [p];\n"
    "  mov.u32 n, %nclusterid.x;\n  st.u32 [a], n;\n  ret;\n}\n";

TEST(a_cluster_that_the_code_requires_is_the_default) {
    skip_without_clusters();
    if (!t.is_gpu)
        skip();
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_kernel *kernel = NULL;
    WEIR_AUTO weir_buffer *out = test_buffer(4);
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.image = paired_ptx), &module));
    OK(weir_module_get_kernel(module, "paired", &kernel));
    assert_int_equal(info_of(kernel).cluster.x, 2);
    INVALID(describe(t.stream, kernel, out, SHAPE(.grid = {3})), "multiple of the cluster");
    INVALID(describe(t.stream, kernel, out, SHAPE(.grid = {4}, .cluster = {4})),
            "requires 2 x 1 x 1");
    FOR_EACH_WAY(way) {
        OK(describe(kit_begin(way), kernel, out,
                    SHAPE(.threads = {2 * (uint32_t)way + 1}, .block = {1})));
        kit_end(way);
        assert_int_equal(test_read_u32(out), way + 1);
    }
}

static uint32_t launch_largest_meeting(weir_stream *stream, weir_kernel *kernel,
                                       weir_buffer *words) {
    weir_launch_options shape = *SHAPE(.block = {1024}, .is_cooperative = true,
                                       .shared_bytes = info_of(kernel).max_shared_bytes);
    weir_occupancy room = room_in(stream, kernel, &shape);
    char limit[32];
    assert_int_equal(room.blocks_per_sm, 1);
    snprintf(limit, sizeof limit, "only %u fit", room.num_sms);
    OK(weir_fill(stream, weir_span_buffer(words), "", 1));
    shape.grid.x = room.max_blocks + 1;
    INVALID(describe(stream, kernel, words, &shape), "cooperative", limit);
    shape.grid.x = room.max_blocks;
    OK(describe(stream, kernel, words, &shape));
    return room.max_blocks;
}

static uint32_t count_met(weir_buffer *words) {
    uint32_t counts[2];
    test_read(words, counts, sizeof counts);
    return counts[1];
}

TEST(all_blocks_of_the_largest_cooperative_grid_meet) {
    WEIR_AUTO weir_kernel *kernel = kit_kernel("meet");
    WEIR_AUTO weir_buffer *words = test_buffer(8);
    FOR_EACH_WAY(way) {
        uint32_t blocks = launch_largest_meeting(kit_begin(way), kernel, words);
        kit_end(way);
        assert_int_equal(blocks, device_info().num_sms);
        assert_int_equal(count_met(words), blocks);
    }
}

TEST(a_partition_limits_cooperative_grids_and_clusters) {
    skip_without_clusters();
    weir_partition *parts[2];
    OK(weir_context_split(
        t.context,
        WEIR_SPLIT_OPTIONS(.num_counts = 1, .counts = (uint32_t[]){16}, .num_streams = 2), parts));
    WEIR_AUTO weir_partition *small = parts[0];
    weir_release(parts[1]);
    weir_clear(&t.stream);
    OK(weir_stream_create(t.context, WEIR_STREAM_OPTIONS(.partition = small), &t.stream));
    WEIR_AUTO weir_kernel *meet = kit_kernel("meet");
    WEIR_AUTO weir_kernel *kernel = kit_kernel("describe");
    WEIR_AUTO weir_buffer *words = test_buffer(20);
    FOR_EACH_MODE (mode) {
        test_work_begin(mode);
        uint32_t blocks = launch_largest_meeting(t.stream, meet, words);
        test_work_end(mode);
        assert_int_equal(blocks, weir_partition_count_sms(small));
        assert_int_equal(count_met(words), blocks);

        test_work_begin(mode);
        uint32_t most = room_in(t.stream, kernel, NULL).max_cluster_blocks;
        weir_launch_options shape = *SHAPE(.block = {1024}, .cluster = {2}, .is_cooperative = true);
        shape.grid.x = room_in(t.stream, kernel, &shape).max_blocks;
        OK(describe(t.stream, kernel, words, &shape));
        OK(describe(t.stream, kernel, words, SHAPE(.grid = {most}, .cluster = {most})));
        test_work_end(mode);
        assert_in_range(shape.grid.x, 2, 2 * blocks);
        check_description(words, (weir_dim3){most}, most, false);
    }
}

TEST(occupancy_follows_the_block_and_the_cluster_without_waiting) {
    test_skip_if_launches_block();
    skip_without_clusters();
    WEIR_AUTO weir_module *module = kit_module(t.context);
    WEIR_AUTO weir_kernel *kernel = NULL;
    test_hold *hold = test_hold_device(t.stream);
    OK(weir_module_get_kernel(module, "describe", &kernel));
    weir_occupancy small = room_in(t.stream, kernel, SHAPE(.block = {128}));
    weir_occupancy large = room_in(NULL, kernel, SHAPE(.block = {1024}));
    weir_occupancy paired = room_in(t.stream, kernel, SHAPE(.block = {1024}, .cluster = {2}));
    test_open(hold);
    assert_true(small.blocks_per_sm > large.blocks_per_sm);
    assert_int_equal(large.max_blocks, large.blocks_per_sm * device_info().num_sms);
    assert_int_equal(large.max_clusters, 0);
    assert_in_range(paired.max_clusters, 1, large.max_blocks / 2);
    assert_int_equal(paired.max_blocks, 2 * paired.max_clusters);
    INVALID(weir_kernel_get_occupancy(kernel, NULL, SHAPE(.block = {2048}), &small),
            "block is 2048");
    INVALID(weir_kernel_get_occupancy(kernel, NULL, NULL, NULL), "occupancy is NULL");
    INVALID(weir_kernel_get_occupancy(kernel, (weir_stream *)module, NULL, &small),
            "must be a stream");
}

TEST(only_an_edit_that_keeps_the_cluster_and_cooperation_is_made_in_place) {
    static const struct {
        uint32_t width, cluster, shared_bytes;
        bool is_cooperative, is_in_place;
    } edits[] = {{4, 0, 60000, false, true}, {4, 2, 0, false, false}, {8, 2, 60000, false, true},
                 {8, 4, 0, false, false},    {8, 4, 0, true, false},  {4, 0, 0, true, false},
                 {6, 0, 0, true, true},      {6, 0, 0, false, false}};
    skip_without_clusters();
    test_use_driver(test_count_instantiations, NULL);
    WEIR_AUTO weir_kernel *kernel = kit_kernel("describe");
    WEIR_AUTO weir_buffer *out = test_buffer(20);
    WEIR_AUTO weir_buffer *bound = test_buffer(20);
    WEIR_AUTO weir_stream *editor = NULL;
    WEIR_AUTO weir_node *node = NULL;
    OK(weir_capture_begin(t.stream, NULL));
    OK(describe(t.stream, kernel, out, NULL));
    OK(weir_stream_get_last_node(t.stream, &node));
    WEIR_AUTO weir_graph_exec *exec = test_end_capture(t.stream);
    OK(weir_graph_exec_edit_node(exec, node, &editor));
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        const weir_dim3 seen = {edits[i].cluster ? edits[i].cluster : 1};
        test_num_instantiations = 0;
        OK(describe(editor, kernel, out,
                    SHAPE(.grid = {edits[i].width}, .cluster = {edits[i].cluster},
                          .shared_bytes = edits[i].shared_bytes,
                          .is_cooperative = edits[i].is_cooperative)));
        assert_int_equal(test_num_instantiations, !edits[i].is_in_place);
        OK(weir_graph_launch(t.stream, exec));
        bool saw_grid = check_description(out, seen, edits[i].width, edits[i].is_cooperative);
        if (t.is_gpu)
            assert_int_equal(saw_grid, edits[i].is_cooperative);
        OK(weir_graph_launch_with(t.stream, exec,
                                  WEIR_BINDINGS(weir_bind_arg(node, 0, weir_arg_buffer(bound)))));
        check_description(bound, seen, edits[i].width, edits[i].is_cooperative);
    }
}

static CUresult get_plain_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    CUresult result = test_real_driver->DeviceGetAttribute(value, attribute, device);
    if (attribute == CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH ||
        attribute == CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)
        *value = 0;
    return result;
}

static void on_a_plain_device(weir__driver *table) {
    table->DeviceGetAttribute = get_plain_attribute;
}

TEST(a_device_without_clusters_or_cooperation_says_so) {
    test_use_driver(on_a_plain_device, NULL);
    WEIR_AUTO weir_kernel *kernel = kit_kernel("describe");
    WEIR_AUTO weir_buffer *out = test_buffer(20);
    FAILS(WEIR_ERR_UNSUPPORTED, describe(t.stream, kernel, out, SHAPE(.cluster = {2})),
          "no clusters");
    FAILS(WEIR_ERR_UNSUPPORTED, describe(t.stream, kernel, out, SHAPE(.is_cooperative = true)),
          "no cooperative");
    assert_int_equal(room_in(NULL, kernel, NULL).max_cluster_blocks, 0);
    OK(describe(t.stream, kernel, out, SHAPE(.grid = {3})));
    check_description(out, (weir_dim3){1}, 3, false);
}

TEST_MAIN(CASE(shared_memory_works_up_to_the_limit_that_errors_name),
          CASE(threads_do_not_lower_each_others_shared_memory), CASE(a_kernel_sees_its_cluster),
          CASE(impossible_clusters_are_refused_and_invalidate_no_capture),
          CASE(a_cluster_that_the_code_requires_is_the_default),
          CASE(all_blocks_of_the_largest_cooperative_grid_meet),
          CASE(a_partition_limits_cooperative_grids_and_clusters),
          CASE(occupancy_follows_the_block_and_the_cluster_without_waiting),
          CASE(only_an_edit_that_keeps_the_cluster_and_cooperation_is_made_in_place),
          CASE(a_device_without_clusters_or_cooperation_says_so))
