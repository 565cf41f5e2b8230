/* Handles, contexts, partitions, streams, events, loops, buffers and modules. */
#include "row.h"
#include "support/loop.h"
#include "test_kernels.h"

static void base(void) {
    static const uint64_t no_handle[16];
    NO_INPUT(weir_version);
    NO_INPUT(weir_last_error);
    NO_INPUT(weir_compiler_log);
    NO_INPUT(weir_count_gpus);
    NO_INPUT(weir_wait_for_teardown);
    GETTER(NULL, weir_get_context, BAD_POINTER("handle", ours.kernel, NULL, no_handle));
    assert_string_equal(MADE(weir_get_label, NULL), "");
    assert_string_equal(weir_get_label(no_handle), "");
    assert_string_equal(MADE(weir_status_name, WEIR_ERR_COMPILE + 1), "(not a weir_status)");
    assert_string_equal(weir_status_name(-1), "(not a weir_status)");
    /* It is read-only, so a write to it would crash. */
    void *variable = MADE(weir_retain, (void *)no_handle);
    assert_null(weir_retain(NULL));
    MADE(weir_release, NULL);
    MADE(weir_clear, NULL);
    weir_clear(&variable);
    assert_null(variable);
    FAILS(WEIR_ERR_INVALID_STATE, MADE(weir_set_allocator, NULL, NULL), "weir_set_allocator");
}

static void contexts(void) {
    ROW(weir_context_create,
        OPTIONS(context,
                .device = BAD_POINTER("device", NULL, "gpu", "cuda:", "cuda:-1", "cuda:4294967296"),
                .staging_limit_bytes = BAD("staging_limit_bytes", UINT64_MAX, 1),
                .cache_limit_bytes = UINT64_MAX,
                .num_copy_threads = BAD("num_copy_threads", 1, HUGE_32),
                .max_step_threads = BAD("max_step_threads", 1, HUGE_32),
                .num_streams = BAD("num_streams", 1, HUGE_32),
                .num_executables = BAD("num_executables", 1, 4097, HUGE_32), .reserved = RESERVED),
        OUT);
    ROW(weir_context_get_info, SELF(context), INFO("info", weir_device_info));
    ROW(weir_context_get_stats, SELF(context), INFO("stats", weir_context_stats));
    ROW(weir_context_get_attribute, SELF(context),
        (int)BAD("attribute", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0, INT32_MAX, HUGE_32),
        RESULT("value"));
    ROW(weir_context_get_status, SELF(context));
    ROW(weir_context_sync, SELF(context));
    ROW(weir_context_describe, SELF(context), RESULT("text"), 64, NULL);
    ROW(weir_context_trim, SELF(context));
}

static const weir_split_options *split_options(void) {
    static weir_split_options options;
    static uint32_t counts[1];
    counts[0] = BAD("counts", 1, 0, HUGE_32);
    options =
        *WEIR_SPLIT_OPTIONS(.num_counts = BAD("num_counts", 1, 0, HUGE_32),
                            .counts = NOT_NULL("counts", counts),
                            .num_streams = BAD("num_streams", 1, HUGE_32), .reserved = RESERVED);
    return NOT_NULL("counts", probe_options(&options, sizeof options));
}

static void partitions(void) {
    ROW(weir_context_split, SELF(context), split_options(), OUT);
    ROW(weir_context_plan_split, SELF(context), split_options(), RESULT("granted"));
    GETTER(0, weir_partition_count_sms, SELF(partition));
    GETTER(NULL, weir_stream_get_partition, SELF(idle));
}

static void streams(void) {
    ROW(weir_stream_create, SELF(context),
        OPTIONS(stream, .priority = (int32_t)BAD("priority", INT32_MAX, HUGE_32),
                .max_pending = BAD("max_pending", WEIR_MAX_PENDING, WEIR_MAX_PENDING + 1, HUGE_32),
                .staging_bytes = UINT32_MAX, .partition = OPTIONAL("partition", partition)),
        OUT);
    GETTER(0, weir_stream_get_priority, SELF(idle));
    ROW(weir_stream_sync, SELF(stream));
    ROW(weir_stream_end_request, SELF(stream));
    /* With no work in the stream, it leaves no failure for a later row. */
    ROW(weir_stream_cancel, SELF(stream));
    ROW(weir_keep, SELF(stream),
        BAD_POINTER("handle", ours.array, NULL, host_bytes, theirs.array, ours.idle, ours.graph,
                    ours.exec));
    ROW(weir_event_create, SELF(context),
        OPTIONS(event, .reserved = RESERVED, .is_order_only = true, .reserved2 = RESERVED), OUT);
    ROW(weir_event_record, SELF(stream), HANDLE(event));
    ROW(weir_stream_wait_event, SELF(stream), SELF(event));
    ROW(weir_stream_wait_stream, SELF(stream), SELF_AS("other", idle));
    ROW(weir_event_query, SELF(event), RESULT("is_done"));
    ROW(weir_event_sync, SELF(event));
    ROW(weir_event_get_elapsed, SELF_AS("start", event), HANDLE_AS("end", event),
        RESULT("milliseconds"));
}

static void loops(void) {
    uv_loop_t uv;
    assert_int_equal(uv_loop_init(&uv), 0);
    ROW(weir_loop_create, SELF(context), NOT_NULL("loop", &uv), OPTIONS(loop, .reserved = RESERVED),
        OUT);
    assert_int_equal(uv_run(&uv, UV_RUN_DEFAULT), 0);
    assert_int_equal(uv_loop_close(&uv), 0);

    ROW(weir_loop_create_pollable, SELF(context), OPTIONS(loop, .reserved = RESERVED), OUT);
    ROW(weir_stream_notify, SELF_AS("stream", idle), HANDLE(loop), FUNCTION("done", ignore_status),
        NULL);
    for (uint32_t when = WEIR_NOTIFY_DONE; when <= WEIR_NOTIFY_PROGRESS; when++)
        ROW(weir_stream_notify_with, SELF_AS("stream", idle), HANDLE(loop),
            NEEDED("done", notify, .when = BAD_ENUM("when", when, WEIR_NOTIFY_PROGRESS),
                   .done = FUNCTION("done", ignore_status), .timeout_ms = UINT32_MAX,
                   .reserved = RESERVED),
            row_take_place(ROW_HANDLES, 0));
    ROW(weir_notification_cancel, SELF(notification));
    GETTER(-1, weir_loop_get_fd, SELF(loop));
    GETTER(0, weir_loop_count_pending, SELF(loop));
    ROW(weir_loop_dispatch, SELF(loop));
}

static void buffers(void) {
    for (uint32_t is_pinned = 0; is_pinned < 2; is_pinned++)
        ROW(weir_buffer_create, SELF(context),
            OPTIONS(buffer, .is_pinned = is_pinned, .is_zeroed = true, .reserved = RESERVED,
                    .size = BAD_AS(WEIR_ERR_OUT_OF_MEMORY, "size", 1, HUGE_64)),
            OUT);
    ROW(weir_buffer_alloc, SELF(stream),
        OPTIONS(buffer, .is_pinned = BAD("is_pinned", 0, 1), .reserved = RESERVED,
                .size = BAD_AS(WEIR_ERR_OUT_OF_MEMORY, "size", 1, HUGE_64)),
        OUT);
    ROW(weir_buffer_slice, SELF(buffer), BAD("offset_bytes", 16, BYTES, HUGE_64),
        BAD("size", 16, BYTES, HUGE_64), OUT);
    GETTER(0, weir_buffer_get_size, SELF(buffer));
    GETTER(0, weir_buffer_get_address, SELF(buffer));
    GETTER(NULL, weir_buffer_get_host, SELF(pinned));
    GETTER(false, weir_buffer_is_pinned, SELF(pinned));
}

static void take_module(weir_status status, weir_module *module, void *num_taken) {
    OK(status);
    weir_release(module);
    ++*(int *)num_taken;
}

static void modules(void) {
    static const uint64_t no_kernels[8];
    ROW(weir_module_create, SELF(context),
        NEEDED("kernels", module, .reserved = RESERVED,
               .kernels = NOT_NULL("kernels", BAD_POINTER_AS(WEIR_ERR_UNSUPPORTED, "kernels",
                                                             &test_kernels, no_kernels)),
               .image = BAD_POINTER("image", NULL, ""), .path = BAD_POINTER("path", NULL, ""),
               .source = BAD_POINTER("source", NULL, WEIR_SOURCE(.text = ""))),
        OUT);
    int num_loads = 0, num_taken = 0;
    EACH_CALL(weir_module_load, SELF(loop),
              NEEDED("kernels", module, .reserved = RESERVED,
                     .kernels = NOT_NULL("kernels", &test_kernels)),
              FUNCTION("done", take_module), NULL) {
        const weir_status status =
            weir_module_load(SELF(loop),
                             NEEDED("kernels", module, .reserved = RESERVED,
                                    .kernels = NOT_NULL("kernels", &test_kernels)),
                             FUNCTION("done", take_module), &num_taken);
        row_judge(status);
        num_loads += status == WEIR_OK;
        EVENTUALLY((weir_loop_dispatch(ours.loop), num_taken == num_loads));
    }
    ROW(weir_module_get_kernel, SELF(module), NOT_NULL("name", "add"), OUT);
    ROW(weir_module_get_global, SELF_AS("module", globals), NOT_NULL("name", "counter"), OUT);
    ROW(weir_kernel_get_info, SELF(kernel), INFO("info", weir_kernel_info));
}

static const weir_module_options *probe_source(void) {
    static const char *const option[] = {"-DA"}, *const instance[] = {"k<int>"};
    static const char *const no_word[] = {NULL}, *const two_lines[] = {"a\nb"};
    static const weir_header good = {"a.h", ""}, nameless = {NULL, ""}, textless = {"a.h"};
    static const weir_header outside = {"../a.h", ""};
    static weir_source source;
    static weir_module_options options = {sizeof options};
    source = (weir_source){sizeof source, .reserved = RESERVED};
    source.text = BAD_POINTER("text", "template <class> __global__ void k() {}", NULL, "\xff\xfe");
    source.name = BAD_POINTER("name", "a.cu", "", "/a.cu", "../a.cu", "a/");
    source.options = BAD_POINTER("options", option, NULL, no_word, two_lines);
    source.num_options = BAD("options", 1, 4097, HUGE_64);
    source.headers = BAD_POINTER("headers", &good, NULL, &nameless, &textless, &outside);
    source.num_headers = BAD("headers", 1, 4097, HUGE_64);
    source.instances = BAD_POINTER("instances", instance, NULL, no_word, two_lines);
    source.num_instances = BAD("instances", 1, 4097, HUGE_64);
    options.source = probe_options(&source, sizeof source);
    return &options;
}

void rows_source(void) {
    int num_loads = 0, num_taken = 0;
    ROW(weir_module_create, SELF(context), probe_source(), OUT);
    EACH_CALL(weir_module_load, probe_source()) {
        const weir_status status =
            weir_module_load(ours.loop, probe_source(), take_module, &num_taken);
        row_judge(status);
        num_loads += status == WEIR_OK;
        EVENTUALLY((weir_loop_dispatch(ours.loop), num_taken == num_loads));
    }
}

void rows_core(void) {
    base();
    contexts();
    partitions();
    streams();
    loops();
    buffers();
    modules();
}
