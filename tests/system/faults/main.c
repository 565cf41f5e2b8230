/*
 * Fails each allocation and each driver call of every main scenario in turn. sweep.c has the ways
 * to fail and what must hold after each run, and run.h what must hold after each call. A test
 * prints how many runs met a failure, for each of those ways.
 */
#include <stdatomic.h>
#include <string.h>
#include <weir/cuda.h>

#include "sweep.h"

#define SWEEPS(X)                                                                                  \
    X(a_context_starts_and_ends)                                                                   \
    X(a_private_context_starts_and_ends)                                                           \
    X(a_wrapped_context_starts_and_ends)                                                           \
    X(a_module_loads_and_runs)                                                                     \
    X(an_images_kernel_is_found_by_its_name)                                                       \
    X(a_loop_loads_a_module)                                                                       \
    X(source_comes_from_the_cache)                                                                 \
    X(a_loops_source_comes_from_the_cache)                                                         \
    X(a_copy_goes_through_the_ring)                                                                \
    X(a_gateless_copy_goes_through_the_ring)                                                       \
    X(buffers_are_filled_and_copied)                                                               \
    X(buffers_without_a_pool_are_filled_and_copied)                                                \
    X(memory_is_pinned_in_place)                                                                   \
    X(launches_are_ordered_by_events)                                                              \
    X(maintenance_finishes_work_that_nobody_waits_for)                                             \
    X(the_streams_made_ahead_of_time_run_out)                                                      \
    X(steps_run_and_notifications_fire)                                                            \
    X(gateless_steps_run_and_notifications_fire)                                                   \
    X(a_sync_behind_a_loop_step_is_refused)                                                        \
    X(partitions_run_graphs)                                                                       \
    X(arrays_are_copied)                                                                           \
    X(arrays_with_their_own_memory_are_copied)                                                     \
    X(new_memory_is_zeroed)                                                                        \
    X(a_mipmap_is_painted_generated_and_sampled)                                                   \
    X(images_are_blitted)                                                                          \
    X(a_capture_with_a_fork_is_launched)                                                           \
    X(a_capture_with_a_fork_is_abandoned)                                                          \
    X(launches_take_bindings)                                                                      \
    X(gateless_launches_take_bindings)                                                             \
    X(a_graph_is_built_and_edited)                                                                 \
    X(an_executable_is_changed)                                                                    \
    X(a_driver_executable_is_changed)                                                              \
    X(conditionals_branch_and_repeat)                                                              \
    X(held_work_is_ordered_by_events)                                                              \
    X(parallel_branches_run_between_steps)                                                         \
    X(a_condition_crosses_a_cut)                                                                   \
    X(a_stream_is_handed_out_behind_held_work)                                                     \
    X(a_gateless_stream_is_handed_out_behind_held_work)                                            \
    X(an_event_is_handed_out_behind_held_work)                                                     \
    X(pipelined_requests_fail_one_at_a_time)                                                       \
    X(pipelined_requests_are_handed_out)                                                           \
    X(native_launches_run_in_their_turn)                                                           \
    X(a_native_launch_is_captured)                                                                 \
    X(a_cancel_skips_all_but_the_cleanup)                                                          \
    X(a_failure_stops_at_the_end_of_its_request)                                                   \
    X(other_code_captures_the_work)                                                                \
    X(a_graph_with_raw_calls_is_exported_and_wrapped)                                              \
    X(native_objects_are_wrapped)                                                                  \
    X(another_contexts_buffer_is_copied)                                                           \
    X(tensors_are_exported_and_imported)

#define DECLARE(name) void name(void **state);
SWEEPS(DECLARE)
DECLARE(opengl_objects_are_mapped_and_unmapped)

static const struct {
    const char *name;
    const char *reason;
} unfailed[] = {
    {"GraphGetEdges", "a newer version stands in for it"},
    {"GetErrorName", "it describes the failures"},
    {"CtxPopCurrent", "a scope cannot be left without it"},
    {"CtxGetCurrent", "only tests call it"},
    {"LaunchKernel", "only tests and benchmarks call it"},
    {"GraphAddEmptyNode", "only tests call it"},
    {"DeviceGetCount", "it comes before there is a context to wrap"},
    {"ModuleLoad", "it needs a GPU"},
    {"DeviceCanAccessPeer", "it needs two GPUs"},
    {"MemPoolSetAccess", "it needs two GPUs"},
    {"GLGetDevices", "it only explains another call's failure"},
};

static bool is_filtered;

/* So a new entry point needs a scenario, or a reason above. */
TEST(every_entry_point_has_failed) {
    test_skip_if_launches_block();
#define NAME(name, version) #name,
    static const char *const names[] = {WEIR__ENTRY_POINTS(NAME)};
#define IS_MISSING(name, version) !t.cu->name,
    const bool is_missing[] = {WEIR__ENTRY_POINTS(IS_MISSING)};
    if (is_filtered || !sweep_is_complete())
        skip();
    int num_missed = 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        bool is_covered = is_missing[i] || inject_has_failed(names[i]);
        for (size_t j = 0; j < sizeof unfailed / sizeof *unfailed; j++)
            is_covered |= strcmp(names[i], unfailed[j].name) == 0;
        if (!is_covered)
            print_error("no scenario has failed cu%s\n", names[i]);
        num_missed += !is_covered;
    }
    assert_int_equal(num_missed, 0);
}

static atomic_bool is_out_of_streams;
static atomic_int num_refused, num_made;

static CUresult make_stream_if_any(CUstream *out, unsigned flags, int priority) {
    const bool is_refused = is_out_of_streams;
    ++*(is_refused ? &num_refused : &num_made);
    return is_refused ? CUDA_ERROR_OUT_OF_MEMORY
                      : test_real_driver->StreamCreateWithPriority(out, flags, priority);
}

static void limit_streams(weir__driver *table) {
    table->StreamCreateWithPriority = make_stream_if_any;
}

/* That reserves a driver stream. */
static weir_stream *hand_out_stream(void) {
    weir_stream *stream = test_stream();
    CUstream native;
    OK(weir_stream_get_native(stream, &native));
    return stream;
}

TEST(maintenance_refills_the_driver_streams_after_a_failure) {
    weir_stream *streams[4] = {0};
    test_use_driver(limit_streams, WEIR_CONTEXT_OPTIONS(.num_streams = 4));
    is_out_of_streams = true;
    for (size_t i = 0; i < 3; i++)
        streams[i] = hand_out_stream();
    EVENTUALLY(num_refused > 0);
    /* This waits for the end of the maintenance round. */
    OK(weir_context_trim(t.context));
    is_out_of_streams = false;
    num_made = 0;
    streams[3] = hand_out_stream();
    EVENTUALLY(num_made == 2);
    for (size_t i = 0; i < 4; i++)
        weir_release(streams[i]);
}

int main(int argc, char **argv) {
#define SWEEP_CASE(name) cmocka_unit_test(name),
    const struct CMUnitTest sweeps[] = {SWEEPS(SWEEP_CASE)};
    const struct CMUnitTest others[] = {
        cmocka_unit_test_setup_teardown(opengl_objects_are_mapped_and_unmapped, sweep_gl_setup,
                                        sweep_gl_teardown),
        CASE(maintenance_refills_the_driver_streams_after_a_failure),
        CASE(every_entry_point_has_failed)};
    is_filtered = argc > 1;
    if (!test_begin(argc, argv))
        return 77;
    const int num_failed = cmocka_run_group_tests(sweeps, sweep_setup, sweep_teardown);
    return num_failed + cmocka_run_group_tests(others, NULL, NULL) != 0;
}
