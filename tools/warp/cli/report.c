#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_progress_shown; /* Guarded by stderr's lock. */

bool report(const char *format, ...) {
    char line[3 * PATH_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    flockfile(stderr);
    report_clear_progress();
    (void)fprintf(stderr, "weir-warp: %s\n", line);
    funlockfile(stderr);
    return false;
}

bool report_errno(const char *name) {
    char text[128];
    return report("%s: %s", name, strerror_r(errno, text, sizeof text));
}

void report_progress(size_t done, size_t total) {
    if (!isatty(STDERR_FILENO))
        return;
    flockfile(stderr);
    if (total)
        (void)fprintf(stderr, "\r%zu of %zu images", done, total);
    else
        (void)fprintf(stderr, "\r%zu frames", done);
    is_progress_shown = true;
    funlockfile(stderr);
}

void report_clear_progress(void) {
    flockfile(stderr);
    if (is_progress_shown)
        (void)fputs("\r\033[K", stderr);
    is_progress_shown = false;
    funlockfile(stderr);
}
