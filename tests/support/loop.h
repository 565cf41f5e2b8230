/* A libuv loop with a weir loop on it, and a record of notifications. */
#ifndef WEIR_TESTS_LOOP_H
#define WEIR_TESTS_LOOP_H

#include <weir/uv.h>

#include "support/support.h"

typedef struct test_loop {
    uv_loop_t uv;
    weir_loop *weir;
} test_loop;

void test_loop_open(test_loop *loop, const weir_loop_options *options);

/* Runs until nothing is pending. */
void test_loop_run(test_loop *loop);

/* Releases the weir loop, and asserts that libuv is left with no handle. */
void test_loop_close(test_loop *loop);

/* What test_note_done() saw. `order` counts calls over all notes. */
typedef struct test_note {
    int num_calls;
    int order;
    weir_status status;
    char detail[256];
} test_note;
void test_note_done(weir_status status, void *data);

#endif
