/* Copies, fills, host steps and launches. */
#include "row.h"

enum { ROW_BYTES = 16, ROWS = 4, SLICES = 3 };

static weir_span device(void) {
    return MADE(weir_span_buffer, ours.buffer);
}

static weir_span host(void) {
    return MADE(weir_span_host, host_bytes, BYTES);
}

static weir_span unpitched(const char *argument, weir_span span) {
    return MADE(weir_span_pitched, probe_span(argument, span), BAD(argument, 0, 1, HUGE_64),
                BAD(argument, 0, 1, HUGE_64));
}

/* The last pitch of each list wraps to a small number when it is multiplied. */
static weir_span pitched(const char *argument, weir_span span) {
    return weir_span_pitched(probe_span(argument, span),
                             BAD(argument, 0, ROW_BYTES - 1, HUGE_64, UINT64_MAX / (ROWS - 1) + 16),
                             BAD(argument, 0, ROW_BYTES, HUGE_64, (UINT64_C(1) << 63) + 64));
}

static weir_extent extent(void) {
    return (weir_extent){BAD("extent", ROW_BYTES, HUGE_64, UINT64_C(1) << 62),
                         BAD("extent", ROWS, HUGE_64, UINT64_C(1) << 60),
                         BAD("extent", SLICES, HUGE_64, UINT64_C(1) << 58)};
}

static void copies(void) {
    ROW(weir_copy, SELF(stream), unpitched("dst", device()), unpitched("src", host()));
    ROW(weir_copy, SELF(stream), unpitched("dst", host()), unpitched("src", device()));
    ROW(weir_copy, SELF(stream), device(),
        unpitched("src", MADE(weir_span_value, host_bytes, BYTES)));
    ROW(weir_copy, ours.stream, device(), MADE(weir_span_peer, SELF_AS("src", pinned)));
    ROW(weir_copy, ours.builder, device(), MADE(weir_span_unbound, BAD("src", 1, HUGE_64)));
    ROW(weir_copy_pitched, SELF(stream), pitched("dst", device()), pitched("src", host()),
        extent());
    ROW(weir_copy_pitched, SELF(stream), pitched("dst", host()), pitched("src", device()),
        extent());
    ROW(weir_host_copy_spans, SELF(stream), pitched("dst", weir_span_buffer(ours.pinned)),
        pitched("src", host()), extent());
    ROW(weir_fill, SELF(stream), unpitched("dst", device()), NOT_NULL("pattern", "abc"),
        BAD("pattern_bytes", 4, 0, 3, 8, HUGE_64, (UINT64_C(1) << 32) + 4));
}

static weir_status succeed(void *data) {
    (void)data;
    return WEIR_OK;
}

static void complete(weir_step_token *token, void *data) {
    (void)data;
    weir_step_complete(token, WEIR_OK);
}

static void steps(void) {
    ROW(weir_host_launch, SELF(stream), FUNCTION("fn", do_nothing), NOT_NULL("data", host_bytes),
        BAD("size", 8, HUGE_64));
    const weir_host_copy_args record = {host_bytes, host_bytes + BYTES, BYTES};
    ROW(weir_host_launch, ours.stream, weir_host_copy, NOT_NULL("data", &record),
        BAD("size", sizeof record, 1, HUGE_64));
    ROW(weir_host_step, SELF(stream),
        NEEDED("run", step, .timeout_ms = BAD("timeout_ms", 0, 1), .run = FUNCTION("run", succeed),
               .data = NOT_NULL("data", host_bytes), .size = BAD("size", 8, HUGE_64),
               .destroy = row_forbidden(), .cancel = BAD("cancel", 0, 1) ? complete : NULL,
               .is_cleanup = true, .reserved = RESERVED));
    ROW(weir_host_step, ours.builder,
        WEIR_STEP_OPTIONS(.run = succeed, .loop = OPTIONAL("loop", loop), .timeout_ms = UINT32_MAX,
                          .destroy = row_forbidden()));
    ROW(weir_host_copy_pack, BAD_POINTER("dst", host_bytes, NULL, host_bytes + BYTES + 1),
        NOT_NULL("src", host_bytes + BYTES), BAD("size", BYTES, HUGE_64), OUT_BORROWED);
    MADE(weir_host_copy, NULL);
    MADE(weir_step_complete, NULL, WEIR_OK);
    NO_INPUT(weir_step_get_request_status);
    assert_int_equal(weir_step_get_request_status(), WEIR_ERR_INVALID_STATE);
}

static weir_dim3 dim3(const char *argument, uint32_t x) {
    return (weir_dim3){BAD(argument, x, UINT32_MAX, 1U << 31), BAD(argument, x, HUGE_32, 1 << 16),
                       BAD(argument, x, HUGE_32, 1 << 16)};
}

#define SHAPE                                                                                      \
    OPTIONS(launch, .grid = dim3("grid", 1), .block = dim3("block", 1),                            \
            .threads = {BAD("threads", 0, 1, HUGE_32)},                                            \
            .shared_bytes = BAD("shared_bytes", 0, HUGE_32), .reserved = RESERVED)

static weir_arg forged(void) {
    weir_arg arg = MADE(weir_arg_u32, 1);
    arg.kind = BAD("argument 1", arg.kind, 0, HUGE_32);
    arg.size = BAD("argument 1", arg.size, 0, 8, HUGE_32);
    return arg;
}

static weir_arg too_small(const char *argument, weir_arg good, weir_arg bad) {
    return BAD(argument, 0, 1) ? bad : good;
}

/* A builder's graph is never launched, so any address may stand for the kernel's pointer. */
#define ARGUMENT_ROW(arg)                                                                          \
    ROW(weir_launch, ours.builder, ours.kernel, NULL, (weir_arg[]){arg, one, one}, 3)

/* sum_args() takes an integer of 64 bits as argument 2, and a double as argument 4. */
#define WIDE_ROW(integer, real)                                                                    \
    ROW(weir_launch, ours.builder, sum_args, NULL,                                                 \
        (weir_arg[]){weir_arg_u64(0), one, integer, weir_arg_f32(0), real,                         \
                     weir_arg_value(host_bytes, 16), weir_arg_value(host_bytes, 1)},               \
        7)

static void arguments(void) {
    const weir_arg one = weir_arg_u32(1), zero = weir_arg_f64(0);
    WEIR_AUTO weir_kernel *sum_args = NULL;
    OK(weir_module_get_kernel(ours.module, "sum_args", &sum_args));
    ARGUMENT_ROW(MADE(weir_arg_buffer_at, HANDLE_AS("argument 0", buffer),
                      BAD("offset_bytes", BYTES, BYTES + 1, HUGE_64)));
    WIDE_ROW(MADE(weir_arg_texture, HANDLE_AS("argument 2", texture)), zero);
    WIDE_ROW(MADE(weir_arg_surface, HANDLE_AS("argument 2", surface)), zero);
    WIDE_ROW(MADE(weir_arg_condition, HANDLE_AS("argument 2", condition)), zero);
    ARGUMENT_ROW(MADE(weir_arg_value, NOT_NULL("argument 0", host_bytes),
                      BAD("argument 0", 8, 0, HUGE_64, (UINT64_C(1) << 32) + 8)));
    ARGUMENT_ROW(too_small("argument 0", MADE(weir_arg_i64, 0), MADE(weir_arg_i32, 0)));
    WIDE_ROW(weir_arg_i64(0),
             too_small("argument 4", MADE(weir_arg_f64, 0), MADE(weir_arg_f32, 0)));
    ARGUMENT_ROW(too_small("argument 0", MADE(weir_arg_u64, 0), one));
}

static void launches(void) {
    ROW(weir_launch, SELF(stream), HANDLE(kernel), SHAPE,
        NOT_NULL("args", (weir_arg[]){MADE(weir_arg_buffer, HANDLE_AS("argument 0", buffer)),
                                      forged(), weir_arg_u32(1)}),
        BAD("arguments", 3, 0, HUGE_64, (UINT64_C(1) << 32) + 3));
    ROW(weir_kernel_get_occupancy, SELF(kernel), OPTIONAL("stream", stream), SHAPE,
        INFO("occupancy", weir_occupancy));
    ROW(weir_kernel_get_occupancy, ours.kernel, NULL,
        WEIR_LAUNCH_OPTIONS(.threads = {UINT32_MAX, BAD("threads", 1, HUGE_32),
                                        BAD("threads", 1, HUGE_32)}),
        INFO("occupancy", weir_occupancy));
    int has_clusters;
    OK(weir_context_get_attribute(t.context, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, &has_clusters));
    if (has_clusters)
        ROW(weir_launch, ours.stream, test_kernel("nothing"),
            WEIR_LAUNCH_OPTIONS(.threads = {1}, .cluster = dim3("cluster", 1)), NULL, 0);
}

void rows_work(void) {
    copies();
    steps();
    arguments();
    launches();
}
