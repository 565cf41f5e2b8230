/* Contexts, modules, buffers, copies, launches, steps and partitions. */
#include <string.h>
#include <weir/cuda.h>
#include <weir/uv.h>

#include "fault_kernels.h"
#include "kernels/scratch.h"
#include "sweep.h"

static void make_context(void) {
    MAKE(weir_context, context, weir_context_create,
         WEIR_CONTEXT_OPTIONS(.num_streams = 1, .num_copy_threads = 1, .num_executables = 1));
    MAKE(weir_stream, stream, weir_stream_create, context, NULL);
    SYNC(stream);
}

static void make_private_context(void) {
    MAKE(weir_context, context, weir_context_create,
         WEIR_CONTEXT_OPTIONS(.num_streams = 1, .num_copy_threads = 1, .num_executables = 1,
                              .is_private = true));
}

static void wrap_context(void) {
    GET(CUcontext, native, weir_context_get_native, t.context);
    MAKE(weir_context, context, weir_context_wrap, native,
         WEIR_CONTEXT_OPTIONS(.num_streams = 1, .num_copy_threads = 1, .num_executables = 1),
         WEIR_WRAP_OPTIONS(.destroy = ticket_punch, .destroy_data = ticket_new()));
    uint32_t granted[2];
    DO(weir_context_plan_split(
        context, WEIR_SPLIT_OPTIONS(.num_counts = 1, .counts = (uint32_t[]){1}), granted));
    CHECK(granted[0] > 0);
}

SWEEP_TEST(a_context_starts_and_ends) {
    sweep(&(scenario){make_context, .has_no_context = true});
}

SWEEP_TEST(a_private_context_starts_and_ends) {
    /* Each takes a large part of a second there. */
    if (t.is_gpu)
        skip();
    sweep(&(scenario){make_private_context, .has_no_context = true});
}

SWEEP_TEST(a_wrapped_context_starts_and_ends) {
    sweep(&(scenario){wrap_context, .has_no_context = true});
}

static void load_module(void) {
    static uint32_t primes[3];
    STREAM(stream);
    MAKE(weir_module, module, weir_module_create, run.context,
         WEIR_MODULE_OPTIONS(.kernels = &fault_kernels));
    MAKE(weir_kernel, add, weir_module_get_kernel, module, "add");
    MAKE(weir_buffer, global, weir_module_get_global, module, "primes");
    weir_occupancy occupancy = WEIR_OPTIONS_INIT(weir_occupancy);
    DO(weir_kernel_get_occupancy(add, stream, WEIR_LAUNCH_OPTIONS(.cluster = {2}, .grid = {2}),
                                 &occupancy));
    CHECK(occupancy.max_clusters > 0 && occupancy.max_cluster_blocks > 0);
    DO(weir_launch(stream, add, WEIR_LAUNCH_OPTIONS(.is_cooperative = true),
                   WEIR_ARGS(weir_arg_buffer(global), weir_arg_u32(9))));
    DO(weir_copy(stream, run_span(primes, sizeof primes), weir_span_buffer(global)));
    SYNC(stream);
    CHECK(primes[0] == 11 && primes[1] == 3 && primes[2] == 5);
}

SWEEP_TEST(a_module_loads_and_runs) {
    int has_clusters;
    OK(weir_context_get_attribute(t.context, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, &has_clusters));
    if (!has_clusters)
        skip();
    sweep(&(scenario){load_module, .is_cold = true});
}

/* `name` is a kernel that stores 42. */
static void run_answer(weir_module *module, const char *name) {
    STREAM(stream);
    COUNTER(answer, 0);
    MAKE(weir_kernel, kernel, weir_module_get_kernel, module, name);
    DO(weir_launch(stream, kernel, NULL, WEIR_ARGS(weir_arg_buffer(answer))));
    SYNC(stream);
    CHECK(*answer_word == 42);
}

/* The CPU device runs no image, so a bundle stands in for one. weir knows nothing of its names. */
static CUresult load_bundle_as_image(CUmodule *out, const void *image) {
    return t.cu->ModuleLoadKernels(out, image);
}

static void take_bundles_as_images(weir__driver *table) {
    table->ModuleLoadData = load_bundle_as_image;
}

static void load_image(void) {
    MAKE(weir_module, module, weir_module_create, run.context,
         WEIR_MODULE_OPTIONS(.image = &fault_kernels));
    run_answer(module, "deep::answer<unsigned, 42>");
}

SWEEP_TEST(an_images_kernel_is_found_by_its_name) {
    /* Without the second, weir counts parameters by a call that fails. */
    if (!t.cu->FuncGetName || !t.cu->FuncGetParamCount)
        skip();
    sweep(&(scenario){load_image, take_bundles_as_images});
}

static weir_module *delivered;

static void deliver_module(weir_status status, weir_module *module, void *notice) {
    CHECK((status == WEIR_OK) == (module != NULL));
    delivered = module;
    ticket_notify(status, notice);
}

static void load_on_loop_from(const weir_module_options *options) {
    MAKE(weir_loop, loop, weir_loop_create, run.context, &run.uv, NULL);
    DO(weir_module_load(loop, options, deliver_module, ticket_new_notice()));
    AWAIT_NOTICES();
    WEIR_AUTO weir_module *module = delivered;
    run_answer(module, "deep::answer<uint32_t, 42>");
}

static void load_on_loop(void) {
    load_on_loop_from(WEIR_MODULE_OPTIONS(.kernels = &fault_kernels));
}

SWEEP_TEST(a_loop_loads_a_module) {
    sweep(&(scenario){load_on_loop});
}

static const weir_source answer_source = {
    sizeof answer_source,
    .text = "#include <answer.h>",
    .options = (const char *const[]){"-DTYPE=unsigned"},
    .num_options = 1,
    .headers = &(const weir_header){"answer.h", "namespace deep {\n"
                                                "template <class T, int N>\n"
                                                "__global__ void answer(TYPE *out) { *out = N; }\n"
                                                "}"},
    .num_headers = 1,
    .instances = (const char *const[]){"deep::answer<unsigned, 42>"},
    .num_instances = 1};

static void load_cached_source(void) {
    MAKE(weir_module, module, weir_module_create, run.context,
         WEIR_MODULE_OPTIONS(.source = &answer_source));
    run_answer(module, "deep::answer<unsigned, 42>");
}

static void load_cached_source_on_loop(void) {
    load_on_loop_from(WEIR_MODULE_OPTIONS(.source = &answer_source));
}

static void warm_the_cache(void) {
    WEIR_AUTO weir_module *module = NULL;
    scratch_skip_without_compiler();
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.source = &answer_source), &module));
}

SWEEP_TEST(source_comes_from_the_cache) {
    warm_the_cache();
    sweep(&(scenario){load_cached_source});
}

SWEEP_TEST(a_loops_source_comes_from_the_cache) {
    warm_the_cache();
    sweep(&(scenario){load_cached_source_on_loop, .is_cold = true});
}

static void copy_in_chunks(void) {
    STREAM(stream);
    BUFFER(buffer, .size = RUN_BYTES);
    DO(weir_copy(stream, weir_span_buffer(buffer), run_span(sent, RUN_BYTES)));
    DO(weir_copy(stream, run_span(received, RUN_BYTES), weir_span_buffer(buffer)));
    SYNC(stream);
    CHECK(run_are_tickets_settled());
    CHECK(memcmp(received, sent, RUN_BYTES) == 0);
}

SWEEP_TEST(a_copy_goes_through_the_ring) {
    sweep(&(scenario){copy_in_chunks, .staging_limit_bytes = SMALL_STAGING});
}

SWEEP_TEST(a_gateless_copy_goes_through_the_ring) {
    sweep(&(scenario){copy_in_chunks, .staging_limit_bytes = SMALL_STAGING, .is_gateless = true});
}

static void copy_directly(void) {
    MAKE(weir_stream, stream, weir_stream_create, run.context,
         WEIR_STREAM_OPTIONS(.staging_bytes = 64));
    BUFFER(buffer, .size = 64);
    BUFFER(pinned, .size = 64, .is_pinned = true);
    MAKE(weir_buffer, tail, weir_buffer_slice, buffer, 32, 32);
    DO(weir_fill(stream, weir_span_buffer(buffer), "abcd", 4));
    DO(weir_fill(stream, weir_span_buffer(tail), "ef", 2));
    DO(weir_fill(stream, weir_span_slice(weir_span_buffer(tail), 0, 1), "g", 1));
    DO(weir_copy(stream, weir_span_buffer(buffer), weir_span_value("xy", 2)));
    DO(weir_copy_pitched(stream, weir_span_buffer(pinned),
                         weir_span_pitched(weir_span_buffer(buffer), 32, 0), (weir_extent){4, 2}));
    DO(weir_host_copy_spans(stream, run_span(received, 8), weir_span_buffer(pinned),
                            (weir_extent){8}));
    WAIT(weir_context_sync(run.context));
    /* That has waited, but the status is the stream's to report. */
    const bool is_right = memcmp(received, "xycdgfef", 8) == 0;
    SYNC(stream);
    CHECK(is_right);
}

#define PIN(name, host, size)                                                                      \
    MAKE(weir_buffer, name, weir_buffer_pin, run.context, host, size,                              \
         WEIR_WRAP_OPTIONS(.destroy = ticket_punch, .destroy_data = ticket_new()))

/* A range that the driver refuses is staged, which gives the same bytes. */
static void pin_in_place(void) {
    STREAM(stream);
    BUFFER(buffer, .size = 1000);
    PIN(source, sent + 1, 1000);
    PIN(middle, received + 300, 100);
    PIN(around, received, 1000);
    DO(weir_copy(stream, weir_span_buffer(buffer), weir_span_buffer(source)));
    DO(weir_copy(stream, weir_span_buffer(around), weir_span_buffer(buffer)));
    SYNC(stream);
    CHECK(memcmp(received, sent + 1, 1000) == 0);
}

SWEEP_TEST(memory_is_pinned_in_place) {
    sweep(&(scenario){pin_in_place});
}

static CUresult deny_pools(int *value, CUdevice_attribute attribute, CUdevice device) {
    const CUresult result = t.cu->DeviceGetAttribute(value, attribute, device);
    if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)
        *value = 0;
    return result;
}

static void hide_pools(weir__driver *table) {
    table->DeviceGetAttribute = deny_pools;
}

SWEEP_TEST(buffers_are_filled_and_copied) {
    sweep(&(scenario){copy_directly});
}

SWEEP_TEST(buffers_without_a_pool_are_filled_and_copied) {
    sweep(&(scenario){copy_directly, hide_pools});
}

static void order_streams(void) {
    STREAM(first);
    MAKE(weir_stream, second, weir_stream_create, run.context,
         WEIR_STREAM_OPTIONS(.max_pending = 16, .priority = 1));
    MAKE(weir_event, event, weir_event_create, run.context, WEIR_EVENT_OPTIONS(.is_timed = true));
    COUNTER(counter, 0);
    double milliseconds;
    DO(run_add(first, counter, 1));
    DO(weir_stream_wait_stream(second, first));
    DO(run_add(second, counter, 10));
    DO(weir_event_record(second, event));
    DO(weir_stream_wait_event(first, event));
    DO(run_add(first, counter, 100));
    SYNC(first);
    WAIT(weir_event_sync(event));
    DO(weir_event_get_elapsed(event, event, &milliseconds));
    CHECK(*counter_word == 111);
}

SWEEP_TEST(launches_are_ordered_by_events) {
    sweep(&(scenario){order_streams});
}

/*
 * Nothing waits, so only the maintenance thread can seal the batch and let go of the wrapped
 * buffer.
 */
static weir_buffer *lent;

static void leave_work(void) {
    STREAM(stream);
    MAKE(weir_buffer, buffer, weir_buffer_wrap, run.context, weir_buffer_get_address(lent), 4,
         WEIR_WRAP_OPTIONS(.destroy = ticket_punch, .destroy_data = ticket_new()));
    DO(run_add(stream, buffer, 1));
}

SWEEP_TEST(maintenance_finishes_work_that_nobody_waits_for) {
    WEIR_AUTO weir_buffer *buffer = lent = test_buffer(4);
    sweep(&(scenario){leave_work, .needs_primary = true});
}

/* That priority has one driver stream, and a stream that is handed out reserves one. */
static void exhaust_streams(void) {
    MAKE(weir_stream, pooled, weir_stream_create, run.context, WEIR_STREAM_OPTIONS(.priority = 1));
    MAKE(weir_stream, made, weir_stream_create, run.context, WEIR_STREAM_OPTIONS(.priority = 1));
    GET(CUstream, first, weir_stream_get_native, pooled);
    GET(CUstream, second, weir_stream_get_native, made);
    CHECK(first != second);
    MAKE(weir_loop, loop, weir_loop_create_pollable, run.context, NULL);
    COUNTER(counter, 0);
    DO(run_add(made, counter, 1));
    SYNC(made);
    CHECK(*counter_word == 1);
}

SWEEP_TEST(the_streams_made_ahead_of_time_run_out) {
    sweep(&(scenario){exhaust_streams, .is_cold = true});
}

static atomic_uint digits;

static void append(void *digit) {
    digits = digits * 10 + *(const unsigned *)digit;
}

static weir_status append_2(void *unused) {
    (void)unused;
    append(&(unsigned){2});
    return WEIR_OK;
}

static void start_3(weir_step_token *token, void *unused) {
    (void)unused;
    append(&(unsigned){3});
    weir_step_complete(token, WEIR_OK);
}

static void run_steps(void) {
    digits = 0;
    STREAM(stream);
    MAKE(weir_loop, loop, weir_loop_create, run.context, &run.uv, NULL);
    DO(weir_host_launch(stream, append, &(unsigned){1}, sizeof(unsigned)));
    DO(weir_host_step(stream, WEIR_STEP_OPTIONS(.run = append_2, .loop = loop, .data = ticket_new(),
                                                .destroy = ticket_punch)));
    DO(weir_host_step(stream, WEIR_STEP_OPTIONS(.start = start_3, .loop = loop,
                                                .data = ticket_new(), .destroy = ticket_punch)));
    DO(weir_host_step(
        stream, WEIR_STEP_OPTIONS(.run = append_2, .data = ticket_new(), .destroy = ticket_punch)));
    DO(weir_stream_notify(stream, loop, ticket_notify, ticket_new_notice()));
    MAKE(weir_notification, early, weir_stream_notify_with, stream, loop,
         WEIR_NOTIFY_OPTIONS(.done = ticket_notify,
                             .data = ticket_new_notice_of(WEIR_ERR_CANCELLED)));
    DO(weir_notification_cancel(early));
    AWAIT_NOTICES();
    CHECK(digits == 1232);
}

SWEEP_TEST(steps_run_and_notifications_fire) {
    sweep(&(scenario){run_steps});
}

SWEEP_TEST(gateless_steps_run_and_notifications_fire) {
    sweep(&(scenario){run_steps, .is_gateless = true});
}

static void refuse_deadlock(void) {
    digits = 0;
    MAKE(weir_stream, stream, weir_stream_create, run.context,
         WEIR_STREAM_OPTIONS(.max_pending = 16));
    MAKE(weir_loop, loop, weir_loop_create, run.context, &run.uv, NULL);
    MAKE(weir_graph, graph, weir_graph_create, run.context, NULL);
    MAKE(weir_stream, builder, weir_graph_build, graph, NULL, 0);
    DO(weir_host_step(builder, WEIR_STEP_OPTIONS(.run = append_2, .loop = loop)));
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch(stream, exec));
    const weir_status status = weir_stream_sync(stream);
    /* A sync enters a scope before it looks for the step. */
    if (status != WEIR_ERR_WOULD_DEADLOCK) {
        CHECK(run_is_refusal_explained(status, weir_last_error()));
        run.has_given_up = true;
        return;
    }
    DO(weir_stream_notify_with(stream, loop,
                               WEIR_NOTIFY_OPTIONS(.when = WEIR_NOTIFY_ROOM, .done = ticket_notify,
                                                   .data = ticket_new_notice()),
                               NULL));
    DO(weir_stream_notify(stream, loop, ticket_notify, ticket_new_notice()));
    AWAIT_NOTICES();
    CHECK(digits == 2);
}

SWEEP_TEST(a_sync_behind_a_loop_step_is_refused) {
    sweep(&(scenario){refuse_deadlock});
}

static void use_partitions(void) {
    weir_partition *parts[2];
    RETRY_(RUN_REPEATABLE, parts[0] = parts[1] = run_garbage(),
           weir_context_split(
               run.context,
               WEIR_SPLIT_OPTIONS(.num_counts = 1, .counts = (uint32_t[]){1}, .num_streams = 1),
               parts),
           parts[0] ? parts[0] : parts[1]);
    WEIR_AUTO weir_partition *small = parts[0];
    WEIR_AUTO weir_partition *rest = parts[1];
    MAKE(weir_stream, inside, weir_stream_create, run.context,
         WEIR_STREAM_OPTIONS(.partition = small));
    COUNTER(counter, 0);
    DO(weir_capture_begin(inside, NULL));
    DO(run_add(inside, counter, 1));
    MAKE(weir_node, node, weir_stream_get_last_node, inside);
    END_CAPTURE(graph, inside);
    MAKE(weir_graph_exec, exec, weir_graph_instantiate, graph, NULL);
    DO(weir_graph_launch(inside, exec));
    DO(weir_graph_launch_with(inside, exec,
                              WEIR_BINDINGS(weir_bind_arg(node, 1, weir_arg_u32(10)))));
    SYNC(inside);
    CHECK(*counter_word == 11);
}

SWEEP_TEST(partitions_run_graphs) {
    sweep(&(scenario){use_partitions, .is_cold = true, .needs_primary = true});
}
