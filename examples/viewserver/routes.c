/* What each URL does. */
#include <stdlib.h>
#include <string.h>

#include "server.h"

/* What a URL holds beyond its route. */
typedef struct address {
    image_name name;
    const char *query;
} address;

typedef void (*route_fn)(server *self, http_request *request, const address *at);

static const problem out_of_memory = {503, "out of memory"};

static void reply_with(server *self, http_request *request, const char *type,
                       void (*print)(server *self, FILE *out)) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out)
        print(self, out);
    bool is_whole = out && !ferror(out);
    if (out && fclose(out) == 0 && is_whole) {
        http_reply(request, 200, type, text, size);
        return;
    }
    free(text);
    http_refuse(request, &out_of_memory);
}

static void print_page(server *self, FILE *out) {
    (void)self;
    fputs(page_html, out);
}

static void get_page(server *self, http_request *request, const address *at) {
    (void)at;
    reply_with(self, request, "text/html; charset=utf-8", print_page);
    http_add_header(request, "Content-Security-Policy",
                    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                    "img-src blob: data:; connect-src 'self'; frame-ancestors 'none'");
}

static void get_health(server *self, http_request *request, const address *at) {
    (void)at;
    problem health = {200, "ok"};
    weir_status status = weir_context_get_status(self->device.context);
    if (status != WEIR_OK)
        device_refuse(&health, status);
    else if (self->http.is_draining)
        refuse(&health, 503, "the server is shutting down");
    http_reply_text(request, health.status, health.text);
}

static void get_metrics(server *self, http_request *request, const address *at) {
    (void)at;
    reply_with(self, request, "text/plain; version=0.0.4; charset=utf-8", metrics_print);
}

static void print_list(server *self, FILE *out) {
    store_print(&self->store, out);
}

static void get_list(server *self, http_request *request, const address *at) {
    (void)at;
    reply_with(self, request, "application/json", print_list);
    http_add_number(request, "First-Version", self->store.first_version);
    http_add_number(request, "Max-Body", self->config.max_body_bytes);
}

static void refuse_unknown(http_request *request, const address *at) {
    problem why;
    refuse(&why, 404, "there is no image named '%s'", at->name.text);
    http_refuse(request, &why);
}

static void get_view(server *self, http_request *request, const address *at) {
    problem why;
    warp_request angles;
    panorama *source = store_find(&self->store, at->name.text);
    if (!source)
        refuse_unknown(request, at);
    else if (!parse_view(at->query, &angles, &why))
        http_refuse(request, &why);
    else
        views_serve(&self->views, request, source, &angles);
}

static conditions get_conditions(const http_request *request) {
    return (conditions){http_find_header(request, "If-Match"),
                        http_find_header(request, "If-None-Match")};
}

static void delete_image(server *self, http_request *request, const address *at) {
    problem why;
    conditions only_if = get_conditions(request);
    const panorama *current = store_find(&self->store, at->name.text);
    if (!current) {
        refuse_unknown(request, at);
    } else if (!conditions_check(&only_if, current, &why)) {
        http_refuse(request, &why);
    } else {
        store_remove(&self->store, at->name.text);
        http_reply(request, 204, NULL, NULL, 0);
    }
}

static void on_stored(const upload_result *result, void *data) {
    http_request *request = data;
    if (result->problem.status) {
        http_refuse(request, &result->problem);
        return;
    }
    http_reply(request, result->is_replacement ? 204 : 201, NULL, NULL, 0);
    http_add_number(request, "Image-Version", result->version);
    if (*result->stored->reduced_from)
        http_add_header(request, "Image-Reduced-From", result->stored->reduced_from);
    char tag[TAG_BYTES];
    conditions_print_tag(result->version, tag);
    http_add_header(request, "ETag", tag);
}

/* A PUT is routed twice: for its headers, which can be refused at once, and with its body. */
static void put_image(server *self, http_request *request, const address *at) {
    FILE *file;
    problem why;
    conditions only_if = get_conditions(request);
    if (!conditions_check(&only_if, store_find(&self->store, at->name.text), &why))
        http_refuse(request, &why);
    else if (!request->body)
        http_read_body(request, routes_dispatch);
    else if (request->body_size == 0)
        http_refuse(request, &(problem){400, "the body is empty: send an image file"});
    else if (!(file = fmemopen(request->body, request->body_size, "rb")))
        http_refuse(request, &out_of_memory);
    else
        uploads_add(&self->uploads, &at->name, &only_if, file, on_stored, request);
}

/* In a path, '*' stands for a name. libmicrohttpd drops the body of a reply to HEAD. */
static const struct route {
    const char *path;
    route_fn get, put, delete;
} routes[] = {
    {"/", get_page},
    {"/healthz", get_health},
    {"/metrics", get_metrics},
    {"/images", get_list},
    {"/images/", get_list},
    {"/images/*", NULL, put_image, delete_image},
    {"/images/*/view", get_view},
};

/* Matches before decoding, so that a name can hold a '/' or a '?'. */
static bool match(const char *pattern, const char *path, const char **name) {
    for (*name = NULL; *pattern; pattern++) {
        if (*pattern == '*')
            path += strcspn(*name = path, "/?");
        else if (*pattern != *path++)
            return false;
    }
    return *path == '\0' || *path == '?';
}

static route_fn find_handler(const struct route *route, const char *method) {
    if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        return route->get;
    return strcmp(method, "PUT") == 0      ? route->put
           : strcmp(method, "DELETE") == 0 ? route->delete
                                           : NULL;
}

static void follow(server *self, http_request *request, const struct route *route,
                   const char *name) {
    problem why;
    const char *query = strchr(request->target, '?');
    address at = {.query = query ? query + 1 : ""};
    route_fn handler = find_handler(route, request->method);
    if (!handler) {
        const char *allowed = route->get ? "GET, HEAD" : "PUT, DELETE";
        refuse(&why, 405, "%s takes only %s", route->path, allowed);
        http_refuse(request, &why);
        http_add_header(request, "Allow", allowed);
    } else if (name && !parse_encoded_name(name, strcspn(name, "/?"), &at.name, &why)) {
        http_refuse(request, &why);
    } else {
        handler(self, request, &at);
    }
}

void routes_dispatch(http_request *request, void *data) {
    const char *path = request->target, *name;
    /* A proxy may send the whole URL. */
    if (strncmp(path, "http://", 7) == 0)
        path = strchrnul(path + 7, '/');
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        if (match(routes[i].path, path, &name)) {
            follow(data, request, &routes[i], name);
            return;
        }
    }
    http_refuse(request, &(problem){404, "there is no such path: views are at /images/NAME/view"});
}
