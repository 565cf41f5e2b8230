/* Keeps panoramas on the device, and serves views of them from one libuv loop. */
#include <err.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "listen.h"
#include "server.h"

/* Once there are threads, an accept() that makes Linux grow the table takes some 10 ms. */
static void reserve_descriptors(const options *config) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int highest = fcntl(STDERR_FILENO, F_DUPFD, (int)config->max_connections);
    if (highest >= 0)
        close(highest);
}

/* Until the server is ready there is nothing to drain, and loading may take long. */
static void on_early_signal(int number) {
    (void)number;
    _exit(EXIT_SUCCESS);
}

static void prepare_process(const options *config) {
    /* A thread for each encoder, one for the decoder, and one for large frees. */
    char count[8];
    snprintf(count, sizeof count, "%u", (uint8_t)config->num_workers + 2);
    setenv("UV_THREADPOOL_SIZE", count, false);
    /* A kernel of nvJPEG's that was loaded at its first use could wait for the whole device. */
    setenv("CUDA_MODULE_LOADING", "EAGER", false);
    /* Left alone, glibc raises this to 32 MiB, and every thread's arena keeps an old image. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, on_early_signal);
    signal(SIGINT, on_early_signal);
    reserve_descriptors(config);
    image_start();
}

static weir_status open_device(server *self, uv_loop_t *loop) {
    const options *config = &self->config;
    TRY(device_open(&self->device, loop, config));
    store_init(&self->store, config->max_store_bytes ? config->max_store_bytes
                                                     : self->device.info.memory_bytes / 2);
    TRY(uploads_open(&self->uploads, &self->device, &self->store, config));
    return views_open(&self->views, &self->device, config);
}

/* Says whether the server can go on. */
static bool choose_encoder(server *self) {
    const char *wish = self->config.encoder;
    bool is_required = strcmp(wish, "nvjpeg") == 0;
    problem why;
    if (strcmp(wish, "cpu") == 0 || views_use_nvjpeg(&self->views, &why))
        return true;
    if (is_required || strcmp(self->device.info.device, "cpu") != 0)
        warnx("cannot use nvJPEG: %s", why.text);
    return !is_required;
}

static void close_device(server *self) {
    store_clear(&self->store);
    views_close(&self->views);
    uploads_close(&self->uploads);
    device_close(&self->device);
}

static void on_loaded(const upload_result *result, void *why) {
    const panorama *stored = result->stored;
    *(problem *)why = result->problem;
    if (stored && *stored->reduced_from)
        warnx("'%s' is reduced from %s to %ux%u, to fit the device", stored->name.text,
              stored->reduced_from, stored->header.width, stored->header.height);
}

/* Nothing else is on the loop yet, so it runs until the upload has ended. */
static bool load(server *self, const image_name *name, FILE *file, problem *why) {
    uploads_add(&self->uploads, name, &(conditions){0}, file, on_loaded, why);
    uv_run(self->device.uv, UV_RUN_DEFAULT);
    return !why->status;
}

static bool load_file(server *self, const char *path, problem *why) {
    const char *base = basename(path), *dot = strrchr(base, '.');
    image_name name;
    if (!parse_name(base, dot && dot > base ? (size_t)(dot - base) : strlen(base), &name, why))
        return false;
    if (store_find(&self->store, name.text))
        return refuse(why, 400, "an earlier image is also named '%s'", name.text);
    FILE *file = fopen(path, "rbe");
    return file ? load(self, &name, file, why) : refuse(why, 400, "%s", strerror(errno));
}

static bool load_images(server *self) {
    problem why = {0};
    char **path = self->config.paths;
    /* The server is of use without its demo, which --max-store can rule out. */
    if (!*path && !load(self, &(image_name){"demo"}, NULL, &why))
        warnx("there is no demo: %s", why.text);
    while (*path && load_file(self, *path, &why))
        path++;
    if (*path)
        warnx("%s: %s", *path, why.text);
    return !*path;
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    http_drain(handle->data);
}

static void watch_signal(uv_signal_t *handle, server *self, int number) {
    uv_signal_init(self->device.uv, handle);
    handle->data = &self->http;
    uv_signal_start(handle, on_signal, number);
    uv_unref((uv_handle_t *)handle);
}

/* Closing the handle restores the default action, and supervisors often send a signal twice. */
static void ignore_signal(uv_signal_t *handle) {
    int number = handle->signum;
    uv_close((uv_handle_t *)handle, NULL);
    signal(number, SIG_IGN);
}

static bool serve(server *self, const listener *at) {
    static uv_signal_t terminate, interrupt;
    uv_loop_t *loop = self->device.uv;
    if (!lag_start(&self->lag, loop)) {
        warn("cannot start a timer");
        return false;
    }
    bool is_ok = http_start(&self->http, loop, at->socket, &self->config, routes_dispatch, self);
    if (is_ok) {
        watch_signal(&terminate, self, SIGTERM);
        watch_signal(&interrupt, self, SIGINT);
        printf("Serving on %s with %s (%s), encoding %s\n", at->url, self->device.info.device,
               self->device.info.name, self->views.has_nvjpeg ? "with nvJPEG" : "on the CPU");
        fflush(stdout);
        uv_run(loop, UV_RUN_DEFAULT);
        ignore_signal(&terminate);
        ignore_signal(&interrupt);
    } else {
        warnx("cannot start libmicrohttpd");
    }
    lag_stop(&self->lag);
    return is_ok;
}

int main(int argc, char **argv) {
    static server self;
    self.config = options_parse(argc, argv);
    prepare_process(&self.config);
    listener at = listen_or_exit(&self.config);
    uv_loop_t *loop = uv_default_loop();

    bool is_ok = open_device(&self, loop) == WEIR_OK;
    if (!is_ok)
        warnx("%s", weir_last_error());
    is_ok = is_ok && choose_encoder(&self) && load_images(&self) && serve(&self, &at);

    close_device(&self);
    uv_run(loop, UV_RUN_DEFAULT);
    weir_wait_for_teardown();
    return uv_loop_close(loop) == 0 && is_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
