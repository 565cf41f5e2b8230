/* One request: its arrival, its wait for an answer, and the answer. */
#include "request.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "offload.h"

const char *http_find_header(const http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static int get_socket(const http_request *request) {
    return connection_get_socket(request->connection);
}

void http_watch_client(http_request *request, void (*on_hang_up)(void *data), void *data) {
    request->watch = (hangup_watch){on_hang_up, data, get_socket(request)};
    hangups_watch(&request->owner->hangups, &request->watch);
}

/*
 * libmicrohttpd cannot answer in mid-body, so this writes to the socket itself. The connection is
 * closed at its next piece of the body, or else by a short timeout.
 */
void request_cut_off(http_request *request, const problem *why) {
    char text[sizeof why->text + 256];
    int size =
        snprintf(text, sizeof text,
                 "HTTP/1.1 %u %s\r\nConnection: close\r\n%s"
                 "Content-Type: text/plain; charset=utf-8\r\n"
                 "Content-Length: %zu\r\n\r\n%s\n",
                 why->status, MHD_get_reason_phrase_for(why->status),
                 why->status == 503 ? "Retry-After: 1\r\n" : "", strlen(why->text) + 1, why->text);
    send(get_socket(request), text, (size_t)size, MSG_DONTWAIT);
    shutdown(get_socket(request), SHUT_WR);
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 1U);
    body_drop(request);
    request->is_cut_off = true;
    request->owner->num_replies[why->status]++;
    http_wake(request->owner);
}

static void run_next(http_request *request) {
    http_handler_fn next = request->next;
    request->next = NULL;
    next(request, request->owner->data);
}

void *request_begin(void *server, const char *target, struct MHD_Connection *connection) {
    size_t size = strlen(target) + 1;
    http_request *request = malloc(sizeof *request + size);
    if (!request)
        return NULL;
    *request = (http_request){.owner = server, .connection = connection};
    memcpy(request->target, target, size);
    request->next = request->owner->route;
    request->owner->num_requests++;
    return request;
}

/* libmicrohttpd misses a hang-up that arrives together with data, so hasten its timeout. */
static enum MHD_Result wait_for_more(http_request *request) {
    if (poll(&(struct pollfd){get_socket(request), POLLRDHUP}, 1, 0) > 0)
        MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 1U);
    return MHD_YES;
}

static enum MHD_Result answer_or_suspend(http_request *request) {
    http *server = request->owner;
    if (!request->status) {
        MHD_suspend_connection(request->connection);
        request->is_suspended = true;
        server->num_suspended++;
        return MHD_YES;
    }
    if (server->is_draining)
        http_add_header(request, "Connection", "close");
    return MHD_queue_response(request->connection, request->status, request->response);
}

/* Runs after the headers, for each piece of the body, after the body, and after a resume. */
enum MHD_Result request_continue(void *server, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *chunk,
                                 size_t *chunk_size, void **state) {
    (void)path, (void)version;
    http_request *request = *state;
    if (!request || request->is_cut_off)
        return MHD_NO;
    if (*chunk_size) {
        body_take_chunk(request, chunk, *chunk_size);
        *chunk_size = 0;
        return request->is_cut_off ? MHD_NO : wait_for_more(request);
    }
    if (!request->method) {
        connection_mark(server, connection, true);
        /* An answer now spares the client its body, but costs it the connection. */
        request->method = method;
        request->has_unread_body = body_is_announced(request);
        if (request->has_unread_body)
            run_next(request);
        if (request->next)
            return request->has_unread_body ? wait_for_more(request) : MHD_YES;
    }
    while (request->next) {
        request->has_unread_body = false;
        body_stop_receiving(request);
        run_next(request);
    }
    return answer_or_suspend(request);
}

void request_end(void *server, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode reason) {
    http *self = server;
    http_request *request = *state;
    if (!request)
        return;
    connection_mark(self, connection, false);
    if (request->is_cut_off)
        linger_briefly(&self->lingerers, get_socket(request));
    else if (request->has_unread_body && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        linger(&self->lingerers, get_socket(request));
    if (request->response)
        MHD_destroy_response(request->response);
    body_drop(request);
    self->reply_bytes -= request->reply_size;
    self->num_requests--;
    free(request);
    *state = NULL;
}

/* libmicrohttpd passes nothing but the block. */
static void free_reply(void *bytes) {
    offload_free(uv_default_loop(), bytes);
}

void http_reply(http_request *request, unsigned status, const char *type, char *bytes,
                size_t size) {
    http *server = request->owner;
    hangups_forget(&server->hangups, &request->watch);
    body_drop(request);
    request->status = status;
    request->reply_size = size;
    server->reply_bytes += size;
    server->num_replies[status]++;
    /* Without a response, libmicrohttpd closes the connection. */
    request->response = MHD_create_response_from_buffer_with_free_callback(size, bytes, free_reply);
    if (!request->response)
        free(bytes);
    if (type)
        http_add_header(request, "Content-Type", type);
    http_add_header(request, "Cache-Control", "no-store");
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    if (request->is_suspended) {
        request->is_suspended = false;
        server->num_suspended--;
        MHD_resume_connection(request->connection);
        http_wake(server);
    }
}

void http_reply_text(http_request *request, unsigned status, const char *line) {
    char *text;
    int size = asprintf(&text, "%s\n", line);
    http_reply(request, status, "text/plain; charset=utf-8", size < 0 ? NULL : text,
               size < 0 ? 0 : (size_t)size);
    if (status == 503)
        http_add_header(request, "Retry-After", "1");
}

void http_refuse(http_request *request, const problem *why) {
    http_reply_text(request, why->status, why->text);
}

void http_add_header(http_request *request, const char *name, const char *value) {
    if (request->response)
        MHD_add_response_header(request->response, name, value);
}

void http_add_number(http_request *request, const char *name, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    http_add_header(request, name, text);
}

bool http_check_room_to_reply(const http_request *request, problem *why) {
    return request->owner->reply_bytes < request->owner->config->max_unread_bytes ||
           refuse(why, 503, "too many replies are waiting to be read");
}
