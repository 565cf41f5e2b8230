/* The whole service. One thread runs its loop and makes every call to weir, so it has no locks. */
#ifndef VIEWSERVER_SERVER_H
#define VIEWSERVER_SERVER_H

#include "lag.h"
#include "uploads.h"
#include "views.h"

typedef struct server {
    options config;
    device device;
    store store;
    uploads uploads;
    views views;
    http http;
    lag lag;
} server;

/* An http_handler_fn. `data` is the server. */
void routes_dispatch(http_request *request, void *data);

/* Writes Prometheus text. */
void metrics_print(server *self, FILE *out);

/* The whole page, from page/. */
extern const char page_html[];

#endif
