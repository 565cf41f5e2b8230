/*
 * Closing a socket with unread bytes resets it, and a client that is still sending its body then
 * never sees the 413. So such a socket stays open for a while, and what arrives is dropped.
 */
#ifndef VIEWSERVER_LINGER_H
#define VIEWSERVER_LINGER_H

#include <stdbool.h>
#include <uv.h>

typedef struct lingerer {
    uv_poll_t poll;
    uv_timer_t deadline;
    int socket;
    int num_handles; /* Zero: free. */
} lingerer;

typedef struct lingerers {
    uv_loop_t *loop;
    lingerer all[64];
} lingerers;

/* Keeps its own descriptor for `socket`, if there is room. */
void linger(lingerers *self, int socket);

/* The same for a body that may never end. It gives the client a second to read, and reads nothing.
 */
void linger_briefly(lingerers *self, int socket);

void linger_stop(lingerers *self);

#endif
