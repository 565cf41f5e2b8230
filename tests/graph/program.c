#include "graph/program.h"

#include <string.h>

#include "support/support.h"

/* For each stream, the number of the latest of its steps that is known to have ended. */
typedef struct clock_vector {
    size_t of[NUM_STREAMS];
} clock_vector;

typedef struct generator {
    program *out;
    uint64_t seed;
    clock_vector streams[NUM_STREAMS], events[NUM_EVENTS];
    bool is_recorded[NUM_EVENTS];
    size_t last_use[NUM_PLACES]; /* Step numbers, which start at 1. */
} generator;

static uint32_t below(generator *g, uint32_t limit) {
    return test_random(&g->seed) % limit;
}

static void merge(clock_vector *into, const clock_vector *from) {
    for (size_t i = 0; i < NUM_STREAMS; i++)
        if (from->of[i] > into->of[i])
            into->of[i] = from->of[i];
}

static void push(generator *g, step s) {
    assert_true(g->out->num_steps < MAX_STEPS);
    g->out->steps[g->out->num_steps++] = s;
    clock_vector *now = &g->streams[s.stream];
    now->of[s.stream] = g->out->num_steps;
    if (s.kind == STEP_JOIN)
        merge(now, &g->streams[s.other]);
    if (s.kind == STEP_WAIT)
        merge(now, &g->events[s.other]);
    if (s.kind == STEP_RECORD) {
        g->events[s.other] = *now;
        g->is_recorded[s.other] = true;
    }
}

/* Adds a wait only where none so far has done the job, so that each wait matters. */
static void await_place(generator *g, uint32_t stream, uint32_t place) {
    size_t use = g->last_use[place];
    uint32_t user = use ? g->out->steps[use - 1].stream : stream;
    if (g->streams[stream].of[user] >= use)
        return;
    step wait = {.kind = STEP_JOIN, .stream = stream, .other = user};
    for (uint32_t event = 0; event < NUM_EVENTS; event++)
        if (g->events[event].of[user] >= use)
            wait = (step){.kind = STEP_WAIT, .stream = stream, .other = event};
    push(g, wait);
}

static void push_work(generator *g, step_kind kind, uint32_t dst, uint32_t src, uint32_t count) {
    step s = {.kind = kind, .dst = dst, .src = src, .count = count};
    s.stream = below(g, NUM_STREAMS);
    s.dst_at = below(g, NUM_WORDS - count + 1);
    s.src_at = below(g, NUM_WORDS - count + 1);
    s.value = test_random(&g->seed);
    /* A new buffer owes nothing to the old one's users, who may still be running. */
    if (kind != STEP_RECREATE && kind != STEP_REALLOC) {
        await_place(g, s.stream, dst);
        await_place(g, s.stream, src);
    }
    push(g, s);
    g->last_use[dst] = g->last_use[src] = g->out->num_steps;
}

static void push_random(generator *g) {
    enum { NUM_HOST = NUM_PLACES - NUM_DEVICE };
    step_kind kind = below(g, 3) ? (step_kind)below(g, NUM_STEP_KINDS) : STEP_COPY;
    uint32_t count = 1 + below(g, NUM_WORDS);
    uint32_t device = below(g, NUM_DEVICE), any = below(g, NUM_PLACES);
    uint32_t other = (any + 1 + below(g, NUM_PLACES - 1)) % NUM_PLACES;
    uint32_t stream = below(g, NUM_STREAMS), event = below(g, NUM_EVENTS);
    if (kind == STEP_COPY) {
        push_work(g, kind, any, other, count);
    } else if (kind == STEP_UPLOAD || kind == STEP_FILL) {
        push_work(g, kind, device, device, count);
    } else if (kind == STEP_LAUNCH) {
        push_work(g, kind, device, any >= FIRST_PINNED ? any : (device + 1) % NUM_DEVICE, count);
    } else if (kind == STEP_HOST) {
        push_work(g, kind, NUM_DEVICE + any % NUM_HOST, NUM_DEVICE + (any + 1) % NUM_HOST, count);
    } else if (kind == STEP_RECREATE || kind == STEP_REALLOC) {
        push_work(g, kind, device, device, NUM_WORDS);
    } else if (kind == STEP_JOIN) {
        push(g, (step){.kind = kind, .stream = stream, .other = (stream + 1) % NUM_STREAMS});
    } else {
        push(g, (step){.kind = g->is_recorded[event] ? kind : STEP_RECORD,
                       .stream = stream,
                       .other = event});
    }
}

void program_generate(program *out, uint64_t seed) {
    generator g = {.out = out, .seed = seed};
    out->num_steps = 0;
    for (uint32_t place = 0; place < NUM_DEVICE; place++)
        push_work(&g, below(&g, 2) ? STEP_RECREATE : STEP_REALLOC, place, place, NUM_WORDS);
    for (uint32_t left = 10 + below(&g, 40); left; left--)
        push_random(&g);
    for (uint32_t place = 1; place < NUM_DEVICE; place++)
        push_work(&g, STEP_LAUNCH, 0, place, NUM_WORDS);
    push_work(&g, STEP_LAUNCH, 0, FIRST_PINNED, NUM_WORDS);
    push_work(&g, STEP_COPY, FIRST_PINNED, 0, NUM_WORDS);
}

void program_mix(uint32_t *dst, const uint32_t *src, uint32_t count, uint32_t salt) {
    for (uint32_t i = 0; i < count; i++)
        dst[i] = dst[i] * 3 + (src[i] ^ salt);
}

void program_model(const program *p, uint32_t places[NUM_PLACES][NUM_WORDS]) {
    for (const step *s = p->steps; s < p->steps + p->num_steps; s++) {
        uint32_t *dst = places[s->dst] + s->dst_at;
        const uint32_t *src = places[s->src] + s->src_at;
        if (s->kind == STEP_COPY)
            memcpy(dst, src, s->count * sizeof *dst);
        else if (s->kind == STEP_UPLOAD)
            test_fill_random(dst, s->count * sizeof *dst, s->value);
        else if (s->kind == STEP_LAUNCH || s->kind == STEP_HOST)
            program_mix(dst, src, s->count, s->value);
        else
            for (uint32_t i = 0; i < s->count; i++)
                dst[i] = s->value;
    }
}
