/* Native handles, DLPack and OpenGL. */
#include <string.h>

#include "interop/dlpack/tensor.h"
#include "interop/gl/fake.h"
#include "row.h"

#define WRAP OPTIONS(wrap, .reserved = RESERVED, .destroy = row_forbidden())

static void natives(void) {
    ROW(weir_context_get_native, SELF(context), OUT_BORROWED);
    ROW(weir_partition_get_native, SELF(partition), OUT_BORROWED);
    ROW(weir_stream_get_native, SELF(stream), OUT_BORROWED);
    ROW(weir_event_get_native, SELF(event), OUT_BORROWED);
    ROW(weir_module_get_native, SELF(module), OUT_BORROWED);
    ROW(weir_kernel_get_native, SELF(kernel), OUT_BORROWED);
    ROW(weir_array_get_native, SELF(array), OUT_BORROWED);
    ROW(weir_mipmap_get_native, SELF(mipmap), OUT_BORROWED);
    ROW(weir_graph_get_native, SELF_AS("graph", body), OUT_BORROWED);
    ROW(weir_graph_exec_get_native, SELF(exec), OUT_BORROWED);
}

static weir_status enqueue_nothing(CUstream stream, void *data) {
    (void)stream;
    (void)data;
    if (!row_is_valid_call())
        row_forbid(NULL);
    return WEIR_OK;
}

/* The bad handle comes second, so a refusal must also let go of the first. */
static void *const *kept_handles(void) {
    static void *handles[2];
    handles[0] = ours.buffer;
    handles[1] = BAD_POINTER("handle", ours.array, NULL, host_bytes, theirs.array, ours.idle,
                             ours.graph, ours.exec);
    return NOT_NULL("handles", handles);
}

static void native_launches(void) {
    ROW(weir_native_launch, SELF(stream),
        NEEDED("run", native_launch, .num_handles = 2, .run = FUNCTION("run", enqueue_nothing),
               .data = NOT_NULL("data", host_bytes), .size = BAD("size", 8, HUGE_64),
               .destroy = row_forbidden(), .handles = kept_handles()));
}

static void wraps(void) {
    CUcontext context;
    CUevent event;
    CUarray array;
    CUmipmappedArray mipmap;
    CUgraph graph;
    OK(weir_context_get_native(ours.context, &context));
    OK(weir_event_get_native(ours.event, &event));
    OK(weir_array_get_native(ours.array, &array));
    OK(weir_mipmap_get_native(ours.mipmap, &mipmap));
    OK(weir_graph_get_native(ours.body, &graph));
    ROW(weir_context_wrap, NOT_NULL("native", context),
        OPTIONS(context, .is_private = BAD("is_private", 0, 1), .device = t.is_gpu ? NULL : "cpu",
                .num_streams = BAD("num_streams", 1, HUGE_32),
                .num_executables = BAD("num_executables", 1, 4097, HUGE_32), .reserved = RESERVED),
        WRAP, OUT);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how cuda.h defines it. */
    CUstream per_thread = CU_STREAM_PER_THREAD;
    ROW(weir_stream_wrap, SELF(context), BAD_POINTER("native", NULL, per_thread), WRAP, OUT);
    ROW(weir_event_wrap, SELF(context), NOT_NULL("native", event), WRAP, OUT);
    ROW(weir_array_wrap, SELF(context), NOT_NULL("native", array), WRAP, OUT);
    ROW(weir_mipmap_wrap, SELF(context), NOT_NULL("native", mipmap), WRAP, OUT);
    ROW(weir_graph_wrap, SELF(context), NOT_NULL("native", graph), WRAP, OUT);
    ROW(weir_buffer_wrap, SELF(context),
        BAD("address", weir_buffer_get_address(ours.buffer), 0, (uintptr_t)host_bytes, HUGE_64),
        BAD("size", BYTES, HUGE_64), WRAP, OUT);
    static char frame[BYTES];
    ROW(weir_buffer_pin, SELF(context),
        BAD_POINTER("host", frame, NULL, (void *)(uintptr_t)weir_buffer_get_address(ours.buffer)),
        BAD("size", BYTES, HUGE_64), WRAP, OUT);
}

/* Negative, or too large to multiply. */
#define AXES(argument, a, b)                                                                       \
    (int64_t[]) {                                                                                  \
        (int64_t) BAD(argument, a, HUGE_64), (int64_t)BAD(argument, b, HUGE_64, UINT64_C(1) << 62) \
    }

#define EXPORT_OPTIONS                                                                             \
    OPTIONS(to_dlpack, .num_axes = BAD("num_axes", 2, 65, HUGE_32),                                \
            .shape = NOT_NULL("shape", AXES("shape", 5, 5)), .strides = AXES("strides", 5, 1),     \
            .consumer = OPTIONAL("consumer", idle), .dtype = {1, BAD("bits", 32, 0), 1})

static void exports(void) {
    struct DLManagedTensorVersioned **tensor = NULL;
    struct DLManagedTensor **legacy = NULL;
    EACH_CALL(weir_buffer_to_dlpack, SELF(buffer), EXPORT_OPTIONS, OUT_BORROWED) {
        row_judge(weir_buffer_to_dlpack(SELF(buffer), EXPORT_OPTIONS, tensor = OUT_BORROWED));
        if (row_is_valid_call() && *tensor)
            (*tensor)->deleter(*tensor);
    }
    EACH_CALL(weir_buffer_to_dlpack_legacy, SELF(buffer), EXPORT_OPTIONS, OUT_BORROWED) {
        row_judge(
            weir_buffer_to_dlpack_legacy(SELF(buffer), EXPORT_OPTIONS, legacy = OUT_BORROWED));
        if (row_is_valid_call() && *legacy)
            (*legacy)->deleter(*legacy);
    }
}

static weir__tensor probe_tensor(void) {
    static int64_t shape[2], strides[2];
    memcpy(shape, AXES("shape", 5, 5), sizeof shape);
    memcpy(strides, AXES("strides", 5, 1), sizeof strides);
    return (weir__tensor){
        NOT_NULL("data", weir_buffer_get_host(ours.pinned)),
        (int32_t)BAD("device", t.is_gpu ? WEIR__DL_CUDA_HOST : WEIR__DL_CPU, 0, HUGE_32),
        0,
        (int32_t)BAD("axes", 2, 65, HUGE_32),
        {1, BAD("bits", 32, 0), BAD("lanes", 1, 0)},
        NOT_NULL("shape", shape),
        strides,
        BAD("byte_offset", 0, UINT64_MAX, UINT64_C(1) << 63)};
}

static void delete_versioned(struct DLManagedTensorVersioned *tensor) {
    (void)tensor;
    row_forbid(NULL);
}

static void delete_legacy(struct DLManagedTensor *tensor) {
    (void)tensor;
    row_forbid(NULL);
}

static void *versioned(void) {
    static struct DLManagedTensorVersioned tensor;
    tensor = (struct DLManagedTensorVersioned){
        BAD_AS(WEIR_ERR_UNSUPPORTED, "version", 1, 0, 2, HUGE_32),
        .deleter = row_is_valid_call() ? NULL : delete_versioned, .tensor = probe_tensor()};
    return NOT_NULL("tensor", &tensor);
}

static void *legacy(void) {
    static struct DLManagedTensor tensor;
    tensor = (struct DLManagedTensor){probe_tensor(),
                                      .deleter = row_is_valid_call() ? NULL : delete_legacy};
    return NOT_NULL("tensor", &tensor);
}

static void imports(void) {
    ROW(weir_buffer_from_dlpack, SELF(context), versioned(),
        OPTIONS(from_dlpack, .is_strided = true, .reserved = RESERVED), OUT);
    ROW(weir_buffer_from_dlpack_legacy, SELF(context), legacy(),
        OPTIONS(from_dlpack, .is_strided = true, .reserved = RESERVED), OUT);
    NO_INPUT(weir_dlpack_stop_deleters);
}

#define GL_OPTIONS OPTIONS(gl, .access = BAD_ENUM("access", 0, WEIR_GL_WRITE_DISCARD))
#define STREAM SELF_AS("stream", idle)
#define IMAGE probe_handle("resource", ours.image, theirs.resource, PROBE_NULL | PROBE_THEIRS)

static void opengl(void) {
    ROW(weir_gl_register_buffer, SELF(context), BAD("name", 1, HUGE_32), GL_OPTIONS, OUT);
    ROW(weir_gl_register_image, SELF(context), BAD("name", 1, HUGE_32),
        BAD("target", FAKE_TEXTURE_2D, 0, HUGE_32), GL_OPTIONS, OUT);
    ROW(weir_gl_map_buffer, STREAM, BAD_POINTER("resource", HANDLE(resource), ours.image), OUT);
    ROW(weir_gl_map_array, STREAM, BAD_POINTER("resource", IMAGE, ours.resource), OUT);
    ROW(weir_gl_map_mipmap, STREAM, BAD_POINTER("resource", IMAGE, ours.resource), OUT);
    ROW(weir_gl_map, STREAM,
        NOT_NULL("mappings",
                 &(weir_gl_mapping){HANDLE(resource), .buffer = row_take_place(ROW_HANDLES, 0)}),
        BAD("mappings", 1, 0, HUGE_64, (UINT64_C(1) << 61) + 1));
    WEIR_AUTO weir_buffer *mapped = NULL;
    OK(weir_gl_map_buffer(ours.idle, ours.resource, &mapped));
    ROW(weir_gl_unmap, STREAM,
        NOT_NULL("resources", (weir_gl_resource *[]){HANDLE_AS("resources", resource), NULL}),
        BAD("resources", 1, 0, 2, HUGE_64, (UINT64_C(1) << 61) + 1));
    ROW(weir_gl_collect, SELF(context));
    ROW(weir_gl_finish, SELF(context));
}

void rows_interop(void) {
    native_launches();
    natives();
    wraps();
    exports();
    imports();
    opengl();
}
