#include "driver/cpu/block.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/thread.h"
#include "driver/cpu/fiber.h"

enum {
    LANES = 32,
    MOST_WARPS = 32,
    MOST_THREADS = LANES * MOST_WARPS,
    NUM_SCOPES = 6,
    LOOK_AHEAD = 2, /* Threads, for a prefetch. */
    NOBODY = -1
};

/* Its masks have a bit for each lane. */
typedef struct warp {
    uint32_t alive;
    uint32_t ready;
    uint32_t waiting[NUM_SCOPES];
    uint32_t which[LANES];
    uint64_t values[LANES];
    weir_cpu_votes votes;
} warp;

/* All that a block needs once a thread has waited. */
typedef struct crew {
    struct crew *next;
    void *stacks;
    uint32_t capacity;
    uint32_t num_warps;
    uint32_t current; /* The rank of the thread that runs. */
    uint32_t num_spare;
    bool has_skipper;      /* A thread has come to the kernel's closing brace. */
    uint32_t barrier_line; /* Of the threads that wait for their block. */
    uint32_t num_true;
    weir_cpu_votes votes;
    cpu_fiber home; /* The host thread's own stack. */
    warp warps[MOST_WARPS];
    cpu_fiber *fiber_of[MOST_THREADS + LOOK_AHEAD]; /* NULL for a thread that has yet to start. */
    uint16_t spare[MOST_THREADS];                   /* Indexes of fibers. */
    cpu_fiber fibers[MOST_THREADS];
} crew;

static _Thread_local struct {
    const weir_cpu_kernel *kernel;
    weir_cpu_block *block;
    void **args;
    const cpu_block_hooks *hooks;
    bool has_skipper; /* Until a thread has waited. */
    crew *crew;
    void *exit; /* A jmp_buf. */
} own;

/* Crews that no host thread has. Their stacks' pages stay, so there is at most one for each core.
 */
static struct {
    pthread_mutex_t lock;
    crew *first;
    unsigned count;
} idle = {PTHREAD_MUTEX_INITIALIZER};

static void destroy_crew(crew *c) {
    if (c && c->stacks)
        weir__cpu_stacks_destroy(c->stacks, c->capacity);
    free(c);
}

static crew *take_idle_crew(void) {
    pthread_mutex_lock(&idle.lock);
    crew *c = idle.first;
    if (c) {
        idle.first = c->next;
        idle.count--;
    }
    pthread_mutex_unlock(&idle.lock);
    return c;
}

static crew *get_crew(uint32_t num_threads) {
    crew *c = take_idle_crew();
    if (c && c->capacity >= num_threads)
        return c;
    destroy_crew(c);
    c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    c->capacity = num_threads;
    c->stacks = weir__cpu_stacks_create(num_threads);
    if (c->stacks)
        return c;
    destroy_crew(c);
    return NULL;
}

static void return_crew(void) {
    crew *c = own.crew;
    if (!c)
        return;
    own.crew = NULL;
    pthread_mutex_lock(&idle.lock);
    const bool is_kept = idle.count < weir__count_cores();
    if (is_kept) {
        c->next = idle.first;
        idle.first = c;
        idle.count++;
    }
    pthread_mutex_unlock(&idle.lock);
    destroy_crew(is_kept ? NULL : c);
}

void weir__cpu_free_stacks(void) {
    for (crew *c; (c = take_idle_crew());)
        destroy_crew(c);
}

#define FAIL(...)                                                                                  \
    do {                                                                                           \
        char reason_[128];                                                                         \
        snprintf(reason_, sizeof reason_, __VA_ARGS__);                                            \
        own.hooks->fail(reason_);                                                                  \
        weir__cpu_leave_block();                                                                   \
    } while (0)

static uint32_t first_lane(uint32_t mask) {
    return (uint32_t)__builtin_ctz(mask);
}

/* The lanes of warp `index` whose ranks are below `rank`. */
static uint32_t lanes_below(uint32_t index, uint32_t rank) {
    const uint32_t count = rank - WEIR__MIN(rank, index * LANES);
    return count >= LANES ? UINT32_MAX : (1U << count) - 1;
}

/* At the first wait, which is that of `thread`. Those before it have ended. */
WEIR__NOINLINE static crew *begin_waiting(uint32_t thread) {
    const uint32_t *size = own.block->block_size;
    const uint32_t count = size[0] * size[1] * size[2];
    crew *c = own.crew = own.crew ? own.crew : get_crew(count);
    if (!c)
        FAIL("there is no memory for its threads' stacks");
    c->num_warps = (uint32_t)weir__div_up(count, LANES);
    for (uint32_t i = 0; i < c->num_warps; i++) {
        warp *w = &c->warps[i];
        w->alive = w->ready = lanes_below(i, count) & ~lanes_below(i, thread);
        memset(w->waiting, 0, sizeof w->waiting);
    }
    memset((void *)c->fiber_of, 0,
           ((size_t)c->num_warps * LANES + LOOK_AHEAD) * sizeof(cpu_fiber *));
    for (c->num_spare = 0; c->num_spare < count; c->num_spare++)
        c->spare[c->num_spare] = (uint16_t)(count - 1 - c->num_spare);
    c->home = (cpu_fiber){0};
    c->fiber_of[c->current = thread] = &c->home;
    c->has_skipper = own.has_skipper;
    own.has_skipper = false;
    c->barrier_line = c->num_true = 0;
    own.block->has_waited = true;
    return c;
}

/* Ending waits. Each of these says whether it has made a thread ready. */

static bool release(warp *w, weir_cpu_scope scope, uint32_t lanes) {
    w->waiting[scope] &= ~lanes;
    w->ready |= lanes;
    return lanes != 0;
}

/* Those of the lanes that wait in `scope` which have `which`. */
static uint32_t waiting_with(const warp *w, weir_cpu_scope scope, uint32_t which) {
    uint32_t lanes = 0;
    for (uint32_t rest = w->waiting[scope]; rest; rest &= rest - 1)
        lanes |= (uint32_t)(w->which[first_lane(rest)] == which) << first_lane(rest);
    return lanes;
}

/* __activemask() goes last, so that it finds as many lanes together as can be. */
static bool release_in_warp(warp *w) {
    uint32_t complete = 0;
    for (uint32_t rest = w->waiting[WEIR_CPU_LANES]; rest;) {
        const uint32_t mask = w->which[first_lane(rest)];
        const uint32_t come = waiting_with(w, WEIR_CPU_LANES, mask);
        complete |= mask & w->alive & ~come ? 0 : come;
        rest &= ~come;
    }
    const weir_cpu_scope scope = complete ? WEIR_CPU_LANES : WEIR_CPU_ACTIVE;
    if (!release(w, scope, complete ? complete : w->waiting[scope]))
        return false;
    w->votes.lanes = w->ready;
    memcpy(w->votes.values, w->values, sizeof w->values);
    return true;
}

static bool release_tile(crew *c, uint32_t index) {
    const warp *member = &c->warps[index];
    if (!member->waiting[WEIR_CPU_TILE])
        return false;
    const uint32_t span = member->which[first_lane(member->waiting[WEIR_CPU_TILE])];
    const uint32_t first = index / span * span;
    const uint32_t end = WEIR__MIN(first + span, c->num_warps);
    for (uint32_t i = first; i < end; i++)
        if (waiting_with(&c->warps[i], WEIR_CPU_TILE, span) != c->warps[i].alive)
            return false;
    for (uint32_t i = first; i < end; i++)
        release(&c->warps[i], WEIR_CPU_TILE, c->warps[i].alive);
    return true;
}

static void fail_at_barrier(const crew *c) {
    if (c->barrier_line)
        FAIL("not all of its threads reach the barrier on line %u", c->barrier_line);
    FAIL("not all of its threads reach a barrier");
}

/* A thread that has returned early is not waited for, as on a GPU. */
static bool release_block(crew *c, weir_cpu_scope scope) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < c->num_warps; i++) {
        if (c->warps[i].waiting[scope] != c->warps[i].alive)
            return false;
        count += (uint32_t)__builtin_popcount(c->warps[i].alive);
    }
    if (count == 0)
        return false;
    if (c->has_skipper)
        fail_at_barrier(c);
    if (scope == WEIR_CPU_GRID)
        own.hooks->sync_grid();
    c->votes.num_threads = count;
    c->votes.num_true = c->num_true;
    c->barrier_line = c->num_true = 0;
    for (uint32_t i = 0; i < c->num_warps; i++)
        release(&c->warps[i], scope, c->warps[i].alive);
    return true;
}

static bool release_across_warps(crew *c) {
    bool is_any = release_block(c, WEIR_CPU_BLOCK) || release_block(c, WEIR_CPU_GRID);
    for (uint32_t i = 0; i < c->num_warps; i++) {
        warp *w = &c->warps[i];
        is_any |= release_tile(c, i);
        is_any |= release(w, WEIR_CPU_YIELD, w->waiting[WEIR_CPU_YIELD]);
    }
    return is_any;
}

/* No thread can go on, so any that is alive waits for ever. */
static void check_all_ended(const crew *c) {
    for (uint32_t i = 0; i < c->num_warps; i++) {
        const uint32_t stuck = c->warps[i].waiting[WEIR_CPU_LANES];
        if (stuck)
            FAIL("thread %u waits for the lanes 0x%08x of its warp, and not all of them come",
                 i * LANES + first_lane(stuck), c->warps[i].which[first_lane(stuck)]);
    }
    for (uint32_t i = 0; i < c->num_warps; i++)
        if (c->warps[i].alive)
            fail_at_barrier(c);
}

WEIR__NOINLINE static int pick_in_any_warp(crew *c) {
    uint32_t index = c->current / LANES;
    do {
        for (; index < c->num_warps; index++) {
            warp *w = &c->warps[index];
            if (w->ready || release_in_warp(w))
                return (int)(index * LANES + first_lane(w->ready));
        }
        index = 0;
    } while (release_across_warps(c));
    check_all_ended(c);
    return NOBODY;
}

/* The thread that follows `current`, or NOBODY once all have ended. `ready` is its warp's. */
static inline int pick(crew *c, uint32_t current, uint32_t ready) {
    return ready ? (int)(current / LANES * LANES + first_lane(ready)) : pick_in_any_warp(c);
}

/* Running threads. */

/* Ends the current thread. Returns the fiber to go on with, or NULL if its own takes the next. */
static cpu_fiber *end_thread(crew *c) {
    cpu_fiber *self = c->fiber_of[c->current];
    warp *w = &c->warps[c->current / LANES];
    w->alive &= ~(1U << c->current % LANES);
    w->ready &= w->alive;
    const int next = pick(c, c->current, w->ready);
    if (next == NOBODY)
        return &c->home;
    c->current = (uint32_t)next;
    if (!c->fiber_of[next]) {
        c->fiber_of[next] = self;
        return NULL;
    }
    if (self != &c->home)
        c->spare[c->num_spare++] = (uint16_t)(self - c->fibers);
    return c->fiber_of[next];
}

static cpu_fiber *run_threads(void) {
    crew *c = own.crew;
    cpu_fiber *next;
    do {
        own.block->first_thread = c->current;
        own.kernel->run_block(own.block, own.args);
    } while (!(next = end_thread(c)));
    return next;
}

WEIR__NOINLINE static cpu_fiber *give_fiber(crew *c) {
    const uint16_t index = c->spare[--c->num_spare];
    c->fiber_of[c->current] = &c->fibers[index];
    weir__cpu_fiber_start(&c->fibers[index], c->stacks, index, run_threads);
    return &c->fibers[index];
}

static inline void prefetch_after(const crew *c, uint32_t rank) {
    if (c->fiber_of[rank + LOOK_AHEAD])
        weir__cpu_fiber_prefetch(c->fiber_of[rank + LOOK_AHEAD]);
}

WEIR__NOINLINE static void note_barrier(crew *c, uint32_t line) {
    if (line && c->barrier_line)
        FAIL("some of its threads wait at the barrier on line %u, and others on line %u",
             c->barrier_line, line);
    c->barrier_line |= line;
}

WEIR__NOINLINE static const weir_cpu_votes *await_anything(weir_cpu_scope scope, uint32_t which,
                                                           uint64_t value, uint32_t thread) {
    crew *c = own.block->has_waited ? own.crew : begin_waiting(thread);
    warp *w = &c->warps[thread / LANES];
    const uint32_t lane = thread % LANES;
    const uint32_t ready = w->ready &= ~(1U << lane);
    w->waiting[scope] |= 1U << lane;
    cpu_fiber *self = c->fiber_of[thread];
    if (scope == WEIR_CPU_BLOCK) {
        if (which != c->barrier_line)
            note_barrier(c, which);
        c->num_true += value != 0;
        self->answer = &c->votes;
    } else {
        w->which[lane] = which;
        w->values[lane] = value;
        self->answer = &w->votes;
    }
    const uint32_t rank = c->current = (uint32_t)pick(c, thread, ready);
    cpu_fiber *next = c->fiber_of[rank] ? c->fiber_of[rank] : give_fiber(c);
    prefetch_after(c, rank);
    return next == self ? self->answer : weir__cpu_fiber_switch(self, next);
}

/* The commonest wait, with no call but the switch: at a known barrier, ahead of a started lane. */
static const weir_cpu_votes *await_others(weir_cpu_scope scope, uint32_t which, uint64_t value,
                                          uint32_t thread) {
    crew *c = own.crew;
    if (scope != WEIR_CPU_BLOCK || value || !own.block->has_waited || which != c->barrier_line)
        return await_anything(scope, which, value, thread);
    thread = c->current; /* The same, but known sooner than what the kernel works out. */
    warp *w = &c->warps[thread / LANES];
    const uint32_t bit = 1U << thread % LANES;
    cpu_fiber **fibers = &c->fiber_of[thread];
    if (!(w->ready & bit << 1) || !fibers[1])
        return await_anything(WEIR_CPU_BLOCK, which, 0, thread);
    w->ready &= ~bit;
    w->waiting[WEIR_CPU_BLOCK] |= bit;
    c->current = thread + 1;
    fibers[0]->answer = &c->votes;
    prefetch_after(c, thread + 1);
    return weir__cpu_fiber_switch(fibers[0], fibers[1]);
}

static void skip_barriers(void) {
    *(own.block->has_waited ? &own.crew->has_skipper : &own.has_skipper) = true;
}

static cpu_fiber *leave_from_home(void) {
    crew *c = own.block->has_waited ? own.crew : NULL;
    for (uint32_t i = 0; c && i < c->num_warps * LANES; i++)
        if (c->fiber_of[i] && c->fiber_of[i] != &c->home)
            weir__cpu_fiber_abandon(c->fiber_of[i]);
    longjmp(own.exit, 1);
}

/* A longjmp cannot cross stacks, so it is made from the host thread's own. */
void weir__cpu_leave_block(void) {
    crew *c = own.block->has_waited ? own.crew : NULL;
    if (c && c->fiber_of[c->current] != &c->home)
        weir__cpu_fiber_interrupt(c->fiber_of[c->current], &c->home, leave_from_home);
    leave_from_home();
    __builtin_unreachable();
}

void weir__cpu_finish_block(void) {
    crew *c = own.crew;
    cpu_fiber *next = end_thread(c);
    next = next ? next : run_threads();
    if (next != &c->home)
        weir__cpu_fiber_switch(&c->home, next);
    own.block->first_thread = own.block->has_waited = 0;
}

void weir__cpu_serve_blocks(const weir_cpu_kernel *kernel, weir_cpu_block *block, void **args,
                            const cpu_block_hooks *hooks) {
    jmp_buf exit;
    own.kernel = kernel;
    own.block = block;
    own.args = args;
    own.hooks = hooks;
    own.exit = exit;
    own.has_skipper = false;
    block->first_thread = block->has_waited = 0;
    block->wait = await_others;
    block->skip_barriers = skip_barriers;
    if (setjmp(exit) == 0)
        hooks->take_blocks(block, args);
    own.exit = NULL;
    return_crew();
}
