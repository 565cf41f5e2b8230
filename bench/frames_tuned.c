/*
 * The movie by hand: uv_queue_work threads, each with a stream and a pinned double buffer, and
 * NPP's resize. The baseline first tries several numbers of threads and sizes of buffer, and keeps
 * the fastest.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "base/thread.h"
#include "movie.h"
#include "npp.h"

enum { MAX_WORKERS = MOVIE_FRAMES, NUM_FINALISTS = 6, LARGEST_HALF = 36 << 20 };

typedef struct setting {
    size_t num_workers;
    size_t half_bytes; /* Of the double buffer. */
} setting;

typedef struct worker {
    uv_work_t request;
    struct tuned *owner;
    size_t frame;
    CUstream stream;
    CUevent moved[2]; /* The device has finished with that half. */
    CUdeviceptr source, result;
    void *pinned;
} worker;

typedef struct tuned {
    movie movie;
    CUcontext native;
    uv_loop_t loop;
    setting setting;
    size_t num_cores, next_frame;
    worker workers[MAX_WORKERS];
    void *outs[MOVIE_FRAMES];
} tuned;

/* cuEventSynchronize, which weir never calls and so does not have in its table. */
static CUresult (*await_event)(CUevent event);

static void await_half(const worker *w, size_t piece) {
    bench_check_driver(await_event(w->moved[piece % 2]), "cuEventSynchronize");
}

static char *half_of(const worker *w, size_t piece) {
    return (char *)w->pinned + piece % 2 * w->owner->setting.half_bytes;
}

static size_t bytes_in(const worker *w, size_t piece, size_t total) {
    const size_t half = w->owner->setting.half_bytes;
    return piece * half >= total ? 0 : total - piece * half < half ? total - piece * half : half;
}

static void upload(const worker *w, const char *in, size_t total) {
    const size_t half = w->owner->setting.half_bytes;
    for (size_t i = 0, size; (size = bytes_in(w, i, total)); i++) {
        await_half(w, i);
        memcpy(half_of(w, i), in + i * half, size);
        CU(MemcpyAsync, w->source + i * half, (uintptr_t)half_of(w, i), size, w->stream);
        CU(EventRecordWithFlags, w->moved[i % 2], w->stream, 0);
    }
}

static void fetch(const worker *w, size_t piece, size_t total) {
    const size_t size = bytes_in(w, piece, total);
    if (!size)
        return;
    CU(MemcpyAsync, (uintptr_t)half_of(w, piece), w->result + piece * w->owner->setting.half_bytes,
       size, w->stream);
    CU(EventRecordWithFlags, w->moved[piece % 2], w->stream, 0);
}

static void download(const worker *w, char *out, size_t total) {
    fetch(w, 0, total);
    for (size_t i = 0, size; (size = bytes_in(w, i, total)); i++) {
        fetch(w, i + 1, total);
        await_half(w, i);
        memcpy(out + i * w->owner->setting.half_bytes, half_of(w, i), size);
    }
}

static void do_frame(uv_work_t *request) {
    const worker *w = request->data;
    const movie *m = &w->owner->movie;
    CUcontext popped;
    CU(CtxPushCurrent, w->owner->native);
    upload(w, m->frames[w->frame].in, m->in_bytes);
    bench_npp_halve(w->stream, w->result, w->source, (int)m->plan.map.width,
                    (int)m->plan.map.height);
    download(w, w->owner->outs[w->frame], m->out_bytes);
    CU(CtxPopCurrent, &popped);
}

static void start_next(uv_work_t *request, int error) {
    worker *w = request->data;
    tuned *s = w->owner;
    if (s->next_frame == s->movie.batch)
        return;
    w->frame = s->next_frame++ % MOVIE_FRAMES;
    if (error || uv_queue_work(&s->loop, request, do_frame, start_next) != 0)
        bench_fail("libuv did not run a frame");
}

static double play_by_hand(void *state, bench_timer *timer) {
    tuned *s = state;
    bench_start(timer);
    s->next_frame = 0;
    for (size_t i = 0; i < s->setting.num_workers; i++)
        start_next(&s->workers[i].request, 0);
    uv_run(&s->loop, UV_RUN_DEFAULT);
    return bench_stop(timer, s->movie.batch);
}

typedef struct trial {
    setting setting;
    double seconds;
} trial;

static int compare_trials(const void *left, const void *right) {
    const double a = ((const trial *)left)->seconds, b = ((const trial *)right)->seconds;
    return (a > b) - (a < b);
}

static void run_trials(tuned *s, trial *trials, size_t count, size_t num_rounds) {
    for (size_t i = 0; i < count * num_rounds; i++) {
        s->setting = trials[i % count].setting;
        trials[i % count].seconds += play_by_hand(s, &(bench_timer){0});
    }
    qsort(trials, count, sizeof *trials, compare_trials);
}

/* One round is too noisy to choose by, so the best few run again. */
static void choose_setting(tuned *s) {
    static const size_t halves[] = {512 * KIB, 2 * MIB, 4 * MIB, 8 * MIB, LARGEST_HALF};
    trial trials[3 * COUNT_OF(halves)];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        const size_t quarters = 4 - i / COUNT_OF(halves);
        trials[i] = (trial){{(s->num_cores * quarters + 3) / 4, halves[i % COUNT_OF(halves)]}};
    }
    s->setting = trials[0].setting;
    play_by_hand(s, &(bench_timer){0});
    run_trials(s, trials, COUNT_OF(trials), 1);
    run_trials(s, trials, NUM_FINALISTS, 3);
    s->setting = trials[0].setting;
}

static void open_workers(tuned *s) {
    char count[16];
    void *symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuEventSynchronize");
    memcpy(&await_event, &symbol, sizeof await_event);
    s->num_cores = weir__count_cores() < MAX_WORKERS ? weir__count_cores() : MAX_WORKERS;
    snprintf(count, sizeof count, "%zu", s->num_cores);
    if (!symbol || setenv("UV_THREADPOOL_SIZE", count, true) != 0 || uv_loop_init(&s->loop) != 0)
        bench_fail("could not set the workers up");
    OK(weir_context_get_native(bench.context, &s->native));
    for (worker *w = s->workers; w < s->workers + s->num_cores; w++) {
        *w = (worker){.request.data = w, .owner = s, .stream = bench_raw_stream()};
        CU(EventCreate, &w->moved[0], CU_EVENT_DISABLE_TIMING);
        CU(EventCreate, &w->moved[1], CU_EVENT_DISABLE_TIMING);
        CU(MemAlloc, &w->source, s->movie.in_bytes);
        CU(MemAlloc, &w->result, s->movie.out_bytes);
        CU(MemHostAlloc, &w->pinned, 2 * (size_t)LARGEST_HALF, 0);
    }
    for (size_t i = 0; i < MOVIE_FRAMES; i++)
        s->outs[i] = bench_alloc(s->movie.out_bytes, i);
}

static void check_means(const movie *m, const uint8_t *in, const uint8_t *out) {
    const size_t row = 4 * (size_t)m->plan.map.width;
    for (size_t y = 0; y < m->plan.map.height; y++) {
        for (size_t x = 0; x < row; x++) {
            const uint8_t *corner = in + 4 * y * row + x / 4 * 8 + x % 4;
            const int sum = corner[0] + corner[4] + corner[2 * row] + corner[2 * row + 4];
            if (abs(4 * out[y * row + x] - sum) > 4)
                bench_fail("NPP's frame is wrong in row %zu", y);
        }
    }
}

static void close_workers(tuned *s) {
    for (size_t i = 0; i < MOVIE_FRAMES; i++) {
        check_means(&s->movie, s->movie.frames[i].in, s->outs[i]);
        free(s->outs[i]);
    }
    for (worker *w = s->workers; w < s->workers + s->num_cores; w++) {
        CU(MemFreeHost, w->pinned);
        CU(MemFree, w->source);
        CU(MemFree, w->result);
        CU(EventDestroy, w->moved[0]);
        CU(EventDestroy, w->moved[1]);
        CU(StreamDestroy, w->stream);
    }
    uv_loop_close(&s->loop);
}

static void compare(bool is_pinned, bench_result *result) {
    static tuned s;
    s = (tuned){0};
    if (bench.is_small || !bench_npp_load()) {
        result->skipped = bench.is_small ? "NPP needs a GPU" : "libnppig was not found";
        return;
    }
    movie_open(&s.movie);
    if (is_pinned)
        movie_pin(&s.movie);
    open_workers(&s);
    choose_setting(&s);
    bench_plan plan = {movie_play_with_weir, play_by_hand, movie_play_pinned, &s, 9};
    bench_compare(&plan, result);
    result->amount = 1;
    snprintf(result->note, sizeof result->note, "the baseline chose %zu threads and 2 x %zu KiB",
             s.setting.num_workers, s.setting.half_bytes / KIB);
    close_workers(&s);
    movie_play_with_driver(&s.movie, &(bench_timer){0});
    movie_close(&s.movie);
}

void bench_frames_tuned(bench_result *result) {
    compare(false, result);
}

void bench_frames_pinned(bench_result *result) {
    compare(true, result);
}
