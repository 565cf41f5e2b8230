#include "linger.h"

#include <errno.h>
#include <unistd.h>

enum { LINGER_MS = 5000, BRIEF_MS = 1000, COUNT = sizeof((lingerers *)0)->all / sizeof(lingerer) };

static void on_closed(uv_handle_t *handle) {
    lingerer *self = handle->data;
    if (--self->num_handles == 0)
        close(self->socket);
}

static void end(lingerer *self) {
    if (self->num_handles == 0 || uv_is_closing((uv_handle_t *)&self->poll))
        return;
    uv_close((uv_handle_t *)&self->poll, on_closed);
    uv_close((uv_handle_t *)&self->deadline, on_closed);
}

static void on_readable(uv_poll_t *handle, int error, int events) {
    static char waste[128 << 10];
    lingerer *self = handle->data;
    (void)events;
    ssize_t count = error ? 0 : read(self->socket, waste, sizeof waste);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        end(self);
}

static void on_deadline(uv_timer_t *handle) {
    end(handle->data);
}

static lingerer *keep(lingerers *self, int socket, uint64_t milliseconds) {
    lingerer *slot = self->all;
    while (slot->num_handles)
        if (++slot == self->all + COUNT)
            return NULL;
    slot->socket = dup(socket);
    if (slot->socket < 0)
        return NULL;
    if (uv_poll_init(self->loop, &slot->poll, slot->socket) != 0) {
        close(slot->socket);
        return NULL;
    }
    uv_timer_init(self->loop, &slot->deadline);
    slot->poll.data = slot->deadline.data = slot;
    slot->num_handles = 2;
    uv_timer_start(&slot->deadline, on_deadline, milliseconds, 0);
    return slot;
}

void linger(lingerers *self, int socket) {
    lingerer *slot = keep(self, socket, LINGER_MS);
    if (slot)
        uv_poll_start(&slot->poll, UV_READABLE, on_readable);
}

void linger_briefly(lingerers *self, int socket) {
    keep(self, socket, BRIEF_MS);
}

void linger_stop(lingerers *self) {
    for (size_t i = 0; i < COUNT; i++)
        end(&self->all[i]);
}
