/*
 * Keeps room for new clients. At its limit libmicrohttpd accepts nobody, not even a health check,
 * so a little before that each new connection costs the one that has been idle for longest.
 */
#include <stdlib.h>

#include "request.h"

typedef struct connection {
    TAILQ_ENTRY(connection) link;
    int socket;
    /* Idle, and in the server's list, until the headers of a request are complete. */
    enum { BUSY, IDLE, EVICTED } state;
} connection;

static void set_busy(http *self, connection *client) {
    if (client->state != IDLE)
        return;
    TAILQ_REMOVE(&self->idle, client, link);
    client->state = BUSY;
}

static void set_idle(http *self, connection *client) {
    if (client->state != BUSY)
        return;
    TAILQ_INSERT_TAIL(&self->idle, client, link);
    client->state = IDLE;
}

static bool has_unread_bytes(const connection *client) {
    return recv(client->socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

/* libmicrohttpd takes the shutdown for the client's, and closes the connection. */
static void evict_one(http *self) {
    connection *oldest = TAILQ_FIRST(&self->idle);
    while (oldest && has_unread_bytes(oldest))
        oldest = TAILQ_NEXT(oldest, link);
    if (!oldest)
        return;
    set_busy(self, oldest);
    oldest->state = EVICTED;
    self->num_connections--;
    shutdown(oldest->socket, SHUT_RDWR);
}

static connection *add(http *self, struct MHD_Connection *native) {
    if (self->num_connections >= self->max_connections)
        evict_one(self);
    connection *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (connection){.socket = connection_get_socket(native)};
    self->num_connections++;
    set_idle(self, client);
    return client;
}

static void drop(http *self, connection *client) {
    /* If libmicrohttpd had stopped accepting, it starts again only in its next pass. */
    if (!self->is_draining)
        http_wake(self);
    self->num_connections -= client->state != EVICTED;
    set_busy(self, client);
    free(client);
}

void connection_notify(void *server, struct MHD_Connection *native, void **state,
                       enum MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *state = add(server, native);
    else if (*state)
        drop(server, *state);
}

void connection_mark(http *self, struct MHD_Connection *native, bool is_busy) {
    connection *client =
        MHD_get_connection_info(native, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (client)
        (is_busy ? set_busy : set_idle)(self, client);
}

int connection_get_socket(struct MHD_Connection *native) {
    return MHD_get_connection_info(native, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}
