/*
 * libmicrohttpd on a libuv loop, with no thread of its own.
 *
 * Each request gets exactly one answer, from its handler or from any later callback of the loop. It
 * stays valid until that callback returns, even if the client has gone.
 */
#ifndef VIEWSERVER_HTTP_H
#define VIEWSERVER_HTTP_H

#include <sys/queue.h>
#include <uv.h>

#include "hangups.h"
#include "linger.h"
#include "options.h"
#include "problem.h"

typedef struct http_request http_request;
typedef void (*http_handler_fn)(http_request *request, void *data);

enum { HTTP_NUM_STATUSES = 600 };

typedef struct http {
    struct MHD_Daemon *daemon;
    const options *config;
    http_handler_fn route;
    void *data;
    uv_poll_t sockets;
    uv_idle_t again;    /* Active while libmicrohttpd has work that no socket will announce. */
    uv_timer_t timeout; /* Its next idle connection. */
    uv_timer_t grace;
    uv_timer_t sweep; /* Looks for bodies that have stalled. */
    lingerers lingerers;
    hangups hangups;
    TAILQ_HEAD(, connection) idle;       /* The longest idle comes first. */
    LIST_HEAD(, http_request) receiving; /* Those whose bodies are still coming. */
    uint64_t num_connections, max_connections;
    bool is_draining;
    uint64_t num_requests, num_suspended, body_bytes, reply_bytes;
    uint64_t num_replies[HTTP_NUM_STATUSES];
} http;

struct http_request {
    http *owner;
    const char *method;
    char *body; /* Set for the handler of http_read_body(). */
    size_t body_size;
    /* The rest is private, but for `target`. */
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    http_handler_fn next; /* Runs when all that the request waits for has come. */
    LIST_ENTRY(http_request) receiving;
    uint64_t paid_until_ms; /* The loop's time up to which the body has kept the slowest pace. */
    hangup_watch watch;
    size_t reply_size;
    unsigned status; /* Zero until it is answered. */
    bool has_unread_body, is_receiving, is_suspended, is_cut_off;
    char target[]; /* As the client wrote it, with its query. */
};

/* Takes a listening socket. `route` sees each request once its headers are in. */
bool http_start(http *self, uv_loop_t *loop, int listener, const options *config,
                http_handler_fn route, void *data);

/*
 * Stops listening, and leaves the loop once every request has had its answer. Clients that are slow
 * to send or read are cut off, when for the grace period nothing else was left.
 */
void http_drain(http *self);

/* NULL if there is none. Valid as long as the request is. */
const char *http_find_header(const http_request *request, const char *name);

/* Calls `on_hang_up` if the client goes before the answer. The request still needs its answer. */
void http_watch_client(http_request *request, void (*on_hang_up)(void *data), void *data);

/* Collects the body, and then calls `next`, unless it had to refuse the request. */
void http_read_body(http_request *request, http_handler_fn next);

/* Answers with a block from malloc, which it takes. `type` may be NULL if `size` is 0. */
void http_reply(http_request *request, unsigned status, const char *type, char *bytes, size_t size);
void http_reply_text(http_request *request, unsigned status, const char *line);
void http_refuse(http_request *request, const problem *why);

/* These two follow the answer. */
void http_add_header(http_request *request, const char *name, const char *value);
void http_add_number(http_request *request, const char *name, uint64_t value);

/* Fails while too many bytes wait for clients to read them. */
bool http_check_room_to_reply(const http_request *request, problem *why);

#endif
