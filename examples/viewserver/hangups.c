#include "hangups.h"

#include <sys/epoll.h>
#include <unistd.h>

enum { MAX_PER_TURN = 64 };

/* One event at a time, as a callback may end other watches. */
static void on_readable(uv_poll_t *handle, int error, int events) {
    (void)error, (void)events;
    hangups *self = handle->data;
    struct epoll_event event;
    for (int i = 0; i < MAX_PER_TURN && epoll_wait(self->epoll, &event, 1, 0) == 1; i++) {
        hangup_watch *watch = event.data.ptr, fired = *watch;
        hangups_forget(self, watch);
        fired.on_hang_up(fired.data);
    }
}

bool hangups_start(hangups *self, uv_loop_t *loop) {
    self->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll < 0)
        return false;
    if (uv_poll_init(loop, &self->poll, self->epoll) != 0) {
        close(self->epoll);
        return false;
    }
    self->poll.data = self;
    uv_poll_start(&self->poll, UV_READABLE, on_readable);
    return true;
}

void hangups_stop(hangups *self) {
    uv_close((uv_handle_t *)&self->poll, NULL);
    close(self->epoll);
}

/* If the kernel refuses, the request is served as if its client were still there. */
void hangups_watch(hangups *self, hangup_watch *watch) {
    epoll_ctl(self->epoll, EPOLL_CTL_ADD, watch->socket,
              &(struct epoll_event){EPOLLRDHUP, {.ptr = watch}});
}

void hangups_forget(hangups *self, hangup_watch *watch) {
    if (watch->on_hang_up)
        epoll_ctl(self->epoll, EPOLL_CTL_DEL, watch->socket, NULL);
    watch->on_hang_up = NULL;
}
