#include <sys/resource.h>
#include <unistd.h>

#include "request.h"

enum { IDLE_SECONDS = 30, SWEEP_MS = 1000 };

/* For connections that arrive while evicted ones are being closed, and for all other files. */
enum { SPARE_CONNECTIONS = 32, SPARE_DESCRIPTORS = 256 };

static void run(http *self);

static void on_readable(uv_poll_t *handle, int error, int events) {
    (void)error;
    (void)events;
    run(handle->data);
}

static void on_idle(uv_idle_t *handle) {
    run(handle->data);
}

static void on_timeout(uv_timer_t *handle) {
    run(handle->data);
}

static void on_sweep(uv_timer_t *handle) {
    body_end_stalled(handle->data);
}

/* Not a timer of 0 ms: libuv before 1.45 would run it again without polling in between. */
void http_wake(http *self) {
    uv_idle_start(&self->again, on_idle);
}

/* No request may be waiting for its answer. */
static void stop(http *self) {
    uv_close((uv_handle_t *)&self->sockets, NULL);
    uv_close((uv_handle_t *)&self->again, NULL);
    uv_close((uv_handle_t *)&self->timeout, NULL);
    uv_close((uv_handle_t *)&self->grace, NULL);
    uv_close((uv_handle_t *)&self->sweep, NULL);
    MHD_stop_daemon(self->daemon);
    hangups_stop(&self->hangups);
    linger_stop(&self->lingerers);
}

static void on_grace_over(uv_timer_t *handle) {
    http *self = handle->data;
    if (self->num_suspended == 0)
        stop(self);
}

/* The grace period runs only while the clients alone are keeping the server. */
static void continue_draining(http *self) {
    if (self->num_requests == 0)
        stop(self);
    else if (self->num_suspended)
        uv_timer_stop(&self->grace);
    else if (!uv_is_active((uv_handle_t *)&self->grace))
        uv_timer_start(&self->grace, on_grace_over, 1 + 1000 * self->config->grace_seconds, 0);
}

/* One pass reads or writes each ready connection once, so a large body takes many short turns. */
static void run(http *self) {
    MHD_UNSIGNED_LONG_LONG milliseconds;
    uv_idle_stop(&self->again);
    MHD_run(self->daemon);
    if (MHD_get_timeout(self->daemon, &milliseconds) == MHD_NO)
        uv_timer_stop(&self->timeout);
    else if (milliseconds)
        uv_timer_start(&self->timeout, on_timeout, milliseconds, 0);
    else
        http_wake(self);
    if (self->is_draining)
        continue_draining(self);
}

/*
 * Connections that the kernel has accepted count as in flight, and closing the listener would reset
 * them. One pass of libmicrohttpd takes only about ten.
 */
static void adopt_backlog(http *self, int listener) {
    for (int i = 0; i <= SOMAXCONN; i++) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int client = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC);
        if (client < 0)
            return;
        MHD_add_connection(self->daemon, client, (struct sockaddr *)&peer, size);
    }
}

void http_drain(http *self) {
    if (self->is_draining)
        return;
    int listener = MHD_quiesce_daemon(self->daemon);
    adopt_backlog(self, listener);
    close(listener);
    self->is_draining = true;
    http_wake(self);
}

/* Running out of descriptors would keep new clients out just as the limit would. */
static uint64_t count_allowed_connections(const options *config) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 ||
        files.rlim_cur >= config->max_connections + SPARE_DESCRIPTORS)
        return config->max_connections;
    return files.rlim_cur > SPARE_DESCRIPTORS ? files.rlim_cur - SPARE_DESCRIPTORS : 1;
}

bool http_start(http *self, uv_loop_t *loop, int listener, const options *config,
                http_handler_fn route, void *data) {
    *self = (http){.config = config, .route = route, .data = data, .lingerers = {.loop = loop}};
    self->max_connections = count_allowed_connections(config);
    TAILQ_INIT(&self->idle);
    if (!hangups_start(&self->hangups, loop))
        return false;
    // clang-format off
    self->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, request_continue, self,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)self->max_connections + SPARE_CONNECTIONS,
        MHD_OPTION_NOTIFY_CONNECTION, connection_notify, self,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_URI_LOG_CALLBACK, request_begin, self,
        MHD_OPTION_NOTIFY_COMPLETED, request_end, self,
        MHD_OPTION_END);
    // clang-format on
    if (!self->daemon) {
        hangups_stop(&self->hangups);
        return false;
    }
    int epoll = MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    if (uv_poll_init(loop, &self->sockets, epoll) != 0) {
        MHD_stop_daemon(self->daemon);
        hangups_stop(&self->hangups);
        return false;
    }
    uv_idle_init(loop, &self->again);
    uv_timer_init(loop, &self->timeout);
    uv_timer_init(loop, &self->grace);
    uv_timer_init(loop, &self->sweep);
    self->sweep.data = self;
    uv_timer_start(&self->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    self->sockets.data = self->again.data = self->timeout.data = self->grace.data = self;
    uv_poll_start(&self->sockets, UV_READABLE, on_readable);
    return true;
}
