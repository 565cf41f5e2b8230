/*
 * File -> texture -> socket: reads raw RGBA frames, halves them, and sends them to a local port.
 *
 * One graph does it all, and is launched once for each frame. Its first node is a uv_fs_read and
 * its last a uv_write, so their failures arrive as the stream's status.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/uv.h>
#include <weir/weir.h>

#include "relay_kernels.h"

enum { EXIT_USAGE = 2, MAX_SIDE = 16384 };

typedef struct relay {
    weir_stream *stream;
    weir_loop *loop;
    weir_graph_exec *exec;
    uint32_t num_frames, num_sent;
    const char *cause; /* Of a step's failure. A status has no room for it. */

    uv_file file;
    uv_fs_t read;
    weir_step_token *read_token;
    uv_buf_t in;
    size_t filled_bytes;

    uv_tcp_t socket;
    uv_write_t write;
    weir_step_token *write_token;
    uv_buf_t out;
} relay;

static void check(weir_status status) {
    if (status != WEIR_OK) {
        fprintf(stderr, "relay: %s\n", weir_last_error());
        exit(EXIT_FAILURE);
    }
}

static int check_uv(int result, const char *what) {
    if (result < 0) {
        fprintf(stderr, "relay: %s: %s\n", what, uv_strerror(result));
        exit(EXIT_FAILURE);
    }
    return result;
}

static void end_step(relay *r, weir_step_token *token, int error) {
    if (error)
        r->cause = uv_strerror(error);
    weir_step_complete(token, error ? WEIR_ERR_STEP_FAILED : WEIR_OK);
}

static void read_frame(weir_step_token *token, void *data);

static void on_read(uv_fs_t *request) {
    relay *r = request->data;
    ssize_t count = request->result;
    uv_fs_req_cleanup(request);
    if (count <= 0) {
        end_step(r, r->read_token, count ? (int)count : UV_EOF);
        return;
    }
    r->filled_bytes += (size_t)count;
    if (r->filled_bytes < r->in.len)
        read_frame(r->read_token, r);
    else
        end_step(r, r->read_token, 0);
}

static void read_frame(weir_step_token *token, void *data) {
    relay *r = data;
    uv_buf_t rest = {.base = r->in.base + r->filled_bytes, .len = r->in.len - r->filled_bytes};
    r->read_token = token;
    r->read.data = r;
    int error = uv_fs_read(uv_default_loop(), &r->read, r->file, &rest, 1, -1, on_read);
    if (error)
        end_step(r, token, error);
}

static void on_written(uv_write_t *request, int error) {
    relay *r = request->data;
    end_step(r, r->write_token, error);
}

static void write_frame(weir_step_token *token, void *data) {
    relay *r = data;
    /* The work after a failed step still runs, and half a frame must not go out. */
    if (r->filled_bytes < r->in.len) {
        end_step(r, token, 0);
        return;
    }
    r->write_token = token;
    r->write.data = r;
    int error = uv_write(&r->write, (uv_stream_t *)&r->socket, &r->out, 1, on_written);
    if (error)
        end_step(r, token, error);
}

/* The executable keeps what it uses, so every handle made here can go at the end. */
static void capture(relay *r, weir_context *context, uint32_t width, uint32_t height) {
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_kernel *halve = NULL;
    WEIR_AUTO weir_array *array = NULL;
    WEIR_AUTO weir_texture *texture = NULL;
    WEIR_AUTO weir_buffer *result = NULL;
    WEIR_AUTO weir_graph *graph = NULL;
    check(weir_module_create(context, WEIR_MODULE_OPTIONS(.kernels = &relay_kernels), &module));
    check(weir_module_get_kernel(module, "halve", &halve));
    check(weir_array_create(
        context, WEIR_ARRAY_OPTIONS(.width = width, .height = height, .num_channels = 4), &array));
    check(weir_texture_create(context,
                              WEIR_TEXTURE_OPTIONS(.array = array, .filter = WEIR_FILTER_LINEAR,
                                                   .read_mode = WEIR_READ_NORMALIZED),
                              &texture));
    check(weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.size = r->out.len), &result));

    weir_stream *stream = r->stream;
    check(weir_capture_begin(stream, NULL));
    check(weir_host_step(stream, WEIR_STEP_OPTIONS(.label = "read", .start = read_frame,
                                                   .loop = r->loop, .data = r)));
    check(weir_array_copy_from(stream, array, weir_span_host(r->in.base, r->in.len), NULL));
    check(weir_launch(stream, halve, WEIR_LAUNCH_OPTIONS(.threads = {width / 2, height / 2}),
                      WEIR_ARGS(weir_arg_texture(texture), weir_arg_buffer(result),
                                weir_arg_u32(width / 2), weir_arg_u32(height / 2))));
    check(weir_copy(stream, weir_span_host(r->out.base, r->out.len), weir_span_buffer(result)));
    check(weir_host_step(stream, WEIR_STEP_OPTIONS(.label = "write", .start = write_frame,
                                                   .loop = r->loop, .data = r)));
    check(weir_capture_end(stream, &graph));
    check(weir_graph_instantiate(graph, NULL, &r->exec));
}

static void on_frame(weir_status status, void *data);

static void launch_frame(relay *r) {
    r->filled_bytes = 0;
    check(weir_graph_launch(r->stream, r->exec));
    check(weir_stream_notify(r->stream, r->loop, on_frame, r));
}

static void on_frame(weir_status status, void *data) {
    relay *r = data;
    if (status != WEIR_OK)
        fprintf(stderr, "relay: frame %u: %s%s%s\n", r->num_sent + 1, weir_last_error(),
                r->cause ? ": " : "", r->cause ? r->cause : "");
    if (status == WEIR_OK && ++r->num_sent < r->num_frames)
        launch_frame(r);
    else
        uv_close((uv_handle_t *)&r->socket, NULL);
}

static void on_connected(uv_connect_t *request, int error) {
    check_uv(error, "connect");
    launch_frame(request->data);
}

static uint32_t parse(const char *name, const char *text, long least, long most) {
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < least || value > most) {
        fprintf(stderr, "relay: %s must be %ld to %ld, not '%s'\n", name, least, most, text);
        exit(EXIT_USAGE);
    }
    return (uint32_t)value;
}

static uv_buf_t new_frame(size_t width, size_t height) {
    uv_buf_t frame = {.base = malloc(width * height * 4), .len = width * height * 4};
    check_uv(frame.base ? 0 : UV_ENOMEM, "malloc");
    return frame;
}

int main(int argc, char **argv) {
    if (argc != 6) {
        fputs("Usage: example-relay FILE WIDTH HEIGHT FRAMES PORT\n", stderr);
        return EXIT_USAGE;
    }
    uint32_t width = parse("WIDTH", argv[2], 2, MAX_SIDE);
    uint32_t height = parse("HEIGHT", argv[3], 2, MAX_SIDE);
    relay r = {.num_frames = parse("FRAMES", argv[4], 1, INT32_MAX)};
    struct sockaddr_in peer;
    check_uv(uv_ip4_addr("127.0.0.1", (int)parse("PORT", argv[5], 1, UINT16_MAX), &peer), "PORT");
    (void)signal(SIGPIPE, SIG_IGN); /* So that a closed peer is an error of uv_write's. */

    uv_loop_t *uv = uv_default_loop();
    uv_fs_t request;
    r.file = check_uv(uv_fs_open(uv, &request, argv[1], UV_FS_O_RDONLY, 0, NULL), argv[1]);
    uv_fs_req_cleanup(&request);
    r.in = new_frame(width, height);
    r.out = new_frame(width / 2, height / 2);

    WEIR_AUTO weir_context *context = NULL;
    check(weir_context_create(NULL, &context));
    check(weir_stream_create(context, NULL, &r.stream));
    check(weir_loop_create(context, uv, NULL, &r.loop));
    capture(&r, context, width, height);

    uv_connect_t connection = {.data = &r};
    check_uv(uv_tcp_init(uv, &r.socket), "socket");
    check_uv(uv_tcp_connect(&connection, &r.socket, (struct sockaddr *)&peer, on_connected),
             "connect");
    uv_run(uv, UV_RUN_DEFAULT);

    weir_release(r.exec);
    weir_release(r.loop);
    weir_release(r.stream);
    free(r.in.base);
    free(r.out.base);
    return r.num_sent == r.num_frames ? EXIT_SUCCESS : EXIT_FAILURE;
}
