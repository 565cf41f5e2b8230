/* Starting libvips, and failures. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

/*
 * ThreadSanitizer calls this, if it is linked. It cannot see GLib's locks, so it would report the
 * memory that the threads of libvips hand to each other.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the name is the sanitizer's. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void) {
#define SKIP(name) "called_from_lib:lib" name ".so\n"
    return SKIP("vips") SKIP("glib-2.0") SKIP("gobject-2.0") SKIP("gio-2.0") SKIP("orc-0.4")
        SKIP("lcms2") SKIP("exif") SKIP("jpeg") SKIP("png16") SKIP("spng") SKIP("z") SKIP("tiff")
            SKIP("deflate") SKIP("webp") SKIP("webpmux");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static _Thread_local bool has_warned;

/* libvips would print each flaw that it gets past. */
static void on_warning(const char *domain, GLogLevelFlags level, const char *text, void *data) {
    (void)domain;
    (void)level;
    (void)text;
    (void)data;
    has_warned = true;
}

bool image_take_warning(void) {
    bool result = has_warned;
    has_warned = false;
    return result;
}

static void start(void) {
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, on_warning, NULL);
    /* Where the system has no libvips, it looks for its modules from the program's folder. */
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    if (VIPS_INIT(program ? program : "weir"))
        vips_error_exit("cannot start libvips");
    /* No file is read twice, and callers already give each image a thread. */
    vips_cache_set_max(0);
    vips_concurrency_set(1);
}

void image_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

bool image_fail(image_error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    error->is_out_of_memory = false;
    return false;
}

bool image_fail_memory(image_error *error) {
    image_fail(error, "out of memory");
    error->is_out_of_memory = true;
    return false;
}

bool image_fail_errno(image_error *error) {
    char text[128];
    return image_fail(error, "%s", strerror_r(errno, text, sizeof text));
}

bool image_check_size(uint32_t width, uint32_t height, uint64_t max_pixels, image_error *error) {
    return (uint64_t)width * height <= max_pixels ||
           image_fail(error, "%ux%u is above the limit of %llu pixels", width, height,
                      (unsigned long long)max_pixels);
}

void image_free(image *source) {
    free(source->pixels);
    free(source->profile);
    *source = (image){0};
}
