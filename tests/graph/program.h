/* Random programs over several streams, and a plain host model of what they do. */
#ifndef WEIR_TESTS_GRAPH_PROGRAM_H
#define WEIR_TESTS_GRAPH_PROGRAM_H

#include <stddef.h>
#include <stdint.h>

enum { NUM_STREAMS = 3, NUM_EVENTS = 2, MAX_STEPS = 256, NUM_WORDS = 1024 };

/* A place is NUM_WORDS of memory. The device's come first, then ordinary ones, then pinned. */
enum { NUM_DEVICE = 4, FIRST_PINNED = NUM_DEVICE + 2, NUM_PLACES = FIRST_PINNED + 2 };

typedef enum step_kind {
    STEP_COPY,     /* From any place to another. */
    STEP_UPLOAD,   /* Of a value, from the caller's stack. */
    STEP_FILL,     /* Of a device place. */
    STEP_LAUNCH,   /* Mixes a device or pinned place into a device place. */
    STEP_HOST,     /* Mixes a host place into another. */
    STEP_RECREATE, /* Releases a device place's buffer, and creates and fills a new one. */
    STEP_REALLOC,  /* Likewise, with weir_buffer_alloc(). */
    STEP_RECORD,   /* Of event `other`. */
    STEP_WAIT,     /* For event `other`. */
    STEP_JOIN,     /* Waits for stream `other`. */
    NUM_STEP_KINDS
} step_kind;

typedef struct step {
    step_kind kind;
    uint32_t stream, other;
    uint32_t dst, src;              /* Places. They are equal in a step that has no source. */
    uint32_t dst_at, src_at, count; /* In words. */
    uint32_t value;
} step;

/* Its waits order every two steps that share a place, so it has one possible result. */
typedef struct program {
    step steps[MAX_STEPS];
    size_t num_steps;
} program;

/* It starts by making every device place, and ends by mixing each into host memory. */
void program_generate(program *out, uint64_t seed);

void program_model(const program *p, uint32_t places[NUM_PLACES][NUM_WORDS]);

/* What the kernel `mix` does. */
void program_mix(uint32_t *dst, const uint32_t *src, uint32_t count, uint32_t salt);

#endif
