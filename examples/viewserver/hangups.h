/*
 * Tells when the client of a waiting request has gone. libmicrohttpd ignores the socket of a
 * suspended request, so it is watched here.
 */
#ifndef VIEWSERVER_HANGUPS_H
#define VIEWSERVER_HANGUPS_H

#include <stdbool.h>
#include <uv.h>

typedef struct hangup_watch {
    void (*on_hang_up)(void *data); /* NULL while nothing is watched. */
    void *data;
    int socket;
} hangup_watch;

/* An epoll set of its own, as a libuv handle for each request would have to outlive it. */
typedef struct hangups {
    int epoll;
    uv_poll_t poll;
} hangups;

bool hangups_start(hangups *self, uv_loop_t *loop);
void hangups_stop(hangups *self);

/* Its callback runs at most once, and not after hangups_forget(). */
void hangups_watch(hangups *self, hangup_watch *watch);
void hangups_forget(hangups *self, hangup_watch *watch);

#endif
