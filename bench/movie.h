/* weir-warp's resize from end to end: frames in malloc memory on both ends, one calling thread. */
#ifndef WEIR_BENCH_MOVIE_H
#define WEIR_BENCH_MOVIE_H

#include "bench.h"
#include "warp.h"

enum {
    MOVIE_FRAMES = 32, /* 1 GB of 4K input, which is more than a CPU's cache holds. */
    MOVIE_IN_FLIGHT = 4,
    MOVIE_PINNED_IN_FLIGHT =
        2, /* With no staging, one going up and one coming down fill the link. */
    MOVIE_RAW_LANES = 2
};

typedef struct movie_frame {
    void *in, *out, *raw_out;
    weir_buffer *pinned_in, *pinned_out; /* NULL until movie_pin(). */
} movie_frame;

/* The driver's side: device memory for one frame, and a driver graph of the kernels alone. */
typedef struct movie_lane {
    CUstream stream;
    CUarray source;
    CUdeviceptr result;
    CUgraphExec kernels;
    weir_graph *owner; /* Of the memory. */
} movie_lane;

typedef struct movie {
    warp_plan plan;
    size_t in_bytes, out_bytes;
    size_t batch; /* Frames in a round. The slow pageable side plays each only once. */
    movie_frame frames[MOVIE_FRAMES];
    weir_stream *streams[MOVIE_IN_FLIGHT];
    warp_graph graphs[MOVIE_IN_FLIGHT];
    movie_lane lanes[MOVIE_RAW_LANES];
    weir_buffer *pinned;  /* One frame's input and output. */
    weir_event *near_end; /* NULL until movie_pin(). */
} movie;

void movie_open(movie *s);

/* Moves a frame to the start of huge pages, where a decoder's pool would have it. */
void *movie_align(void *frame, size_t size);

/* Aligns `in` and `out` and pins them there, for weir's rounds. */
void movie_pin(movie *s);

/* Rounds, whose state starts with a movie. The first writes `out`, and the second `raw_out`. */
double movie_play_with_weir(void *state, bench_timer *timer);
double movie_play_with_driver(void *state, bench_timer *timer);
/* The link's limit: a frame's bytes in each direction at once, pinned, with no kernel. */
double movie_play_pinned(void *state, bench_timer *timer);

/* Checks that the first two agree. */
void movie_close(movie *s);

#endif
