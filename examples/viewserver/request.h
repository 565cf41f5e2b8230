/* What the files behind http.h share. */
#ifndef VIEWSERVER_REQUEST_H
#define VIEWSERVER_REQUEST_H

#include <microhttpd.h>

#include "http.h"

/* libmicrohttpd's callbacks, in the order of a request's life. */
void *request_begin(void *server, const char *target, struct MHD_Connection *connection);
enum MHD_Result request_continue(void *server, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *chunk,
                                 size_t *chunk_size, void **state);
void request_end(void *server, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode reason);

/* Runs the daemon on the loop's next turn. */
void http_wake(http *self);

/* Answers in the middle of the body, and closes the connection. */
void request_cut_off(http_request *request, const problem *why);

/* body.c */
bool body_is_announced(const http_request *request);
void body_take_chunk(http_request *request, const char *chunk, size_t size);
void body_stop_receiving(http_request *request);
void body_drop(http_request *request);
void body_end_stalled(http *server);

/* connections.c. The first is a callback of libmicrohttpd's. */
void connection_notify(void *server, struct MHD_Connection *native, void **state,
                       enum MHD_ConnectionNotificationCode event);
void connection_mark(http *self, struct MHD_Connection *native, bool is_busy);
int connection_get_socket(struct MHD_Connection *native);

#endif
