#ifndef VIEWSERVER_OPTIONS_H
#define VIEWSERVER_OPTIONS_H

#include <stdint.h>

enum { MAX_WORKERS = 64 };

typedef struct options {
    const char *host, *device;
    const char *encoder; /* "auto", "cpu" or "nvjpeg". */
    uint64_t port, num_workers, max_queue, max_body_bytes, max_unread_bytes, max_pixels,
        max_connections, max_stall_seconds, grace_seconds;
    uint64_t max_store_bytes; /* Zero: half of the device's memory. */
    char **paths;             /* Ends with NULL. */
} options;

/* Exits after --help, and with status 2 after a mistake. */
options options_parse(int argc, char **argv);

#endif
