#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards stderr and the flag. */
static bool is_progress_shown;

static void erase_progress(void) {
    if (is_progress_shown)
        (void)fputs("\r\033[K", stderr);
    is_progress_shown = false;
}

bool report(const char *format, ...) {
    char line[3 * PATH_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    pthread_mutex_lock(&lock);
    erase_progress();
    (void)fprintf(stderr, "weir-warp: %s\n", line);
    pthread_mutex_unlock(&lock);
    return false;
}

bool report_errno(const char *name) {
    char text[128];
    return report("%s: %s", name, strerror_r(errno, text, sizeof text));
}

void report_progress(size_t done, size_t total) {
    if (!isatty(STDERR_FILENO))
        return;
    pthread_mutex_lock(&lock);
    if (total)
        (void)fprintf(stderr, "\r%zu of %zu images", done, total);
    else
        (void)fprintf(stderr, "\r%zu frames", done);
    is_progress_shown = true;
    pthread_mutex_unlock(&lock);
}

void report_clear_progress(void) {
    pthread_mutex_lock(&lock);
    erase_progress();
    pthread_mutex_unlock(&lock);
}
