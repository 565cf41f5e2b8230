/*
 * A camera has one frame's room in a pool. Its socket is read straight into that, and then not at
 * all until the frame is answered. So TCP holds back a fast camera, and only whole frames reach the
 * device, which never waits for a slow one.
 */
#include "cameras.h"

#include <inttypes.h>

#include "batcher.h"
#include "check.h"

static const char size_prefix[] = "size ";
enum { PREFIX_BYTES = sizeof size_prefix - 1, MAX_LINE_BYTES = 80, MAX_UNSENT_BYTES = 8192 };

typedef struct camera {
    uv_tcp_t socket;
    uv_timer_t timeout;
    uv_write_t write;
    char *pixels; /* Its part of the pool. */
    uint32_t number, width, height;
    uint64_t num_frames;
    size_t filled_bytes;
    bool is_connected, is_writing;
    bool may_name_size; /* All that it has sent so far could be a size line. */
    char answer[MAX_LINE_BYTES];
} camera;

static struct {
    const settings *settings;
    uv_tcp_t listener;
    char *memory;
    weir_buffer *pool; /* The same memory, as weir knows it. */
    camera cameras[MAX_CAMERAS];
    uint32_t num_accepted;
    bool has_caller; /* A connection waits to be accepted. */
} server;

static void read_frame(camera *c);
static void accept_caller(void);

/* A row of chroma has a U and a V for each two pixels, and for an odd last one. */
static size_t chroma_pitch(uint32_t width) {
    return (size_t)width + width % 2;
}

static size_t frame_bytes(uint32_t width, uint32_t height) {
    return (size_t)width * height + chroma_pitch(width) * ((height + 1) / 2);
}

static size_t room_bytes(void) {
    return frame_bytes(server.settings->width, server.settings->height);
}

static void on_closed(uv_handle_t *socket) {
    ((camera *)socket->data)->is_connected = false;
    accept_caller();
}

static void hang_up(camera *c, const char *complaint) {
    if (complaint)
        fprintf(stderr, "cameras: camera %u: frame %" PRIu64 ": %s\n", c->number, c->num_frames + 1,
                complaint);
    uv_timer_stop(&c->timeout);
    uv_close((uv_handle_t *)&c->socket, on_closed);
}

static void on_timeout(uv_timer_t *timeout) {
    hang_up(timeout->data, "timed out");
}

/* Errors are left to the next read, so that no camera gives up its room while a batch reads it. */
static void on_written(uv_write_t *write, int error) {
    (void)error;
    ((camera *)write->handle->data)->is_writing = false;
}

static void on_answer(const box *found, void *data) {
    camera *c = data;
    if (uv_is_closing((uv_handle_t *)&c->socket))
        return;
    c->num_frames++;
    /* A camera that does not read, as ffmpeg does not, loses answers rather than piling them up. */
    if (!c->is_writing) {
        int size =
            found ? snprintf(c->answer, sizeof c->answer, "%" PRIu64 " %d %d %d %d\n",
                             c->num_frames, found->left, found->top, found->right, found->bottom)
                  : snprintf(c->answer, sizeof c->answer, "%" PRIu64 " none\n", c->num_frames);
        uv_buf_t line = uv_buf_init(c->answer, (unsigned)size);
        c->is_writing = uv_write(&c->write, (uv_stream_t *)&c->socket, &line, 1, on_written) == 0;
    }
    read_frame(c);
}

static void submit_frame(camera *c) {
    uv_read_stop((uv_stream_t *)&c->socket);
    uv_timer_stop(&c->timeout);
    const weir_image frame = {.format = WEIR_IMAGE_NV12,
                              .width = c->width,
                              .height = c->height,
                              .span = weir_span_slice(weir_span_buffer(server.pool),
                                                      (size_t)(c->pixels - server.memory),
                                                      c->filled_bytes),
                              .plane_pitches = {chroma_pitch(c->width)}};
    batcher_add(&frame, on_answer, c);
}

/* Takes "WIDTHxHEIGHT\n", if a frame of that size fits the camera's room. */
static bool set_size(camera *c, const char *text) {
    char *end;
    const unsigned long width = strtoul(text, &end, 10);
    const unsigned long height = *end == 'x' ? strtoul(end + 1, &end, 10) : 0;
    if (*end != '\n' || width < MIN_SIDE || width > MAX_SIDE || height < MIN_SIDE ||
        height > MAX_SIDE)
        return false;
    c->width = (uint32_t)width;
    c->height = (uint32_t)height;
    return frame_bytes(c->width, c->height) <= room_bytes();
}

/* Looks at the latest byte. If the first ones are no size line, they already lie in their frame. */
static void look_for_size(camera *c) {
    const size_t last = c->filled_bytes - 1;
    if (last < PREFIX_BYTES) {
        c->may_name_size = c->pixels[last] == size_prefix[last];
    } else if (c->pixels[last] == '\n' || last == MAX_LINE_BYTES) {
        c->pixels[last + 1] = '\0';
        c->may_name_size = false;
        c->filled_bytes = 0;
        if (!set_size(c, c->pixels + PREFIX_BYTES))
            hang_up(c, "the size is malformed, too small or too large");
    }
}

static void offer_rest(uv_handle_t *socket, size_t suggested_bytes, uv_buf_t *rest) {
    (void)suggested_bytes;
    camera *c = socket->data;
    size_t size = c->may_name_size ? 1 : frame_bytes(c->width, c->height) - c->filled_bytes;
    *rest = uv_buf_init(c->pixels + c->filled_bytes, (unsigned)size);
}

static void on_read(uv_stream_t *socket, ssize_t count, const uv_buf_t *rest) {
    (void)rest;
    camera *c = socket->data;
    if (count < 0) {
        hang_up(c, count == UV_EOF && c->filled_bytes == 0 ? NULL : uv_strerror((int)count));
    } else if (count > 0) {
        c->filled_bytes += (size_t)count;
        if (c->may_name_size)
            look_for_size(c);
        else if (c->filled_bytes == frame_bytes(c->width, c->height))
            submit_frame(c);
    }
}

static void read_frame(camera *c) {
    c->filled_bytes = 0;
    uv_timer_start(&c->timeout, on_timeout, server.settings->timeout_ms, 0);
    int error = uv_read_start((uv_stream_t *)&c->socket, offer_rest, on_read);
    if (error)
        hang_up(c, uv_strerror(error));
}

/* While the pool is full, libuv leaves further connections in the kernel's backlog. */
static void accept_caller(void) {
    camera *c = server.cameras, *end = c + server.settings->max_cameras;
    while (c < end && c->is_connected)
        c++;
    if (c == end || !server.has_caller)
        return;
    server.has_caller = false;
    check_uv(uv_tcp_init(server.listener.loop, &c->socket), "accept");
    check_uv(uv_accept((uv_stream_t *)&server.listener, (uv_stream_t *)&c->socket), "accept");
    uv_tcp_nodelay(&c->socket, true);
    uv_send_buffer_size((uv_handle_t *)&c->socket, &(int){MAX_UNSENT_BYTES});
    c->socket.data = c;
    c->number = ++server.num_accepted;
    c->width = server.settings->width;
    c->height = server.settings->height;
    c->num_frames = 0;
    c->is_connected = c->may_name_size = true;
    read_frame(c);
}

static void on_connection(uv_stream_t *listener, int error) {
    (void)listener;
    if (error)
        fprintf(stderr, "cameras: accept: %s\n", uv_strerror(error));
    server.has_caller = !error;
    accept_caller();
}

static void listen_on(uv_loop_t *uv, uint32_t port) {
    struct sockaddr_in address;
    int size = sizeof address;
    check_uv(uv_ip4_addr("127.0.0.1", (int)port, &address), "listen");
    check_uv(uv_tcp_init(uv, &server.listener), "listen");
    check_uv(uv_tcp_bind(&server.listener, (struct sockaddr *)&address, 0), "listen");
    check_uv(uv_listen((uv_stream_t *)&server.listener, SOMAXCONN, on_connection), "listen");
    check_uv(uv_tcp_getsockname(&server.listener, (struct sockaddr *)&address, &size), "listen");
    fprintf(stderr, "cameras: listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
}

void cameras_start(weir_context *context, uv_loop_t *uv, const settings *with) {
    server.settings = with;
    /* Pinning takes milliseconds and unpinning pauses the device, so neither is done for a camera.
     */
    const size_t size = with->max_cameras * room_bytes();
    server.memory = malloc(size);
    check_uv(server.memory ? 0 : UV_ENOMEM, "pool");
    check(weir_buffer_pin(context, server.memory, size,
                          WEIR_WRAP_OPTIONS(.destroy = free, .destroy_data = server.memory),
                          &server.pool));
    check_uv(weir_buffer_is_pinned(server.pool) ? 0 : UV_ENOMEM, "pinning the pool");
    for (uint32_t i = 0; i < with->max_cameras; i++) {
        camera *c = &server.cameras[i];
        check_uv(uv_timer_init(uv, &c->timeout), "timer");
        c->timeout.data = c;
        c->pixels = server.memory + i * room_bytes();
    }
    listen_on(uv, with->port);
}

void cameras_stop(void) {
    server.has_caller = false;
    uv_close((uv_handle_t *)&server.listener, NULL);
    for (camera *c = server.cameras; c < server.cameras + server.settings->max_cameras; c++) {
        if (c->is_connected && !uv_is_closing((uv_handle_t *)&c->socket))
            hang_up(c, NULL);
        uv_close((uv_handle_t *)&c->timeout, NULL);
    }
    weir_release(server.pool); /* weir frees the memory after the last batch that reads it. */
}
