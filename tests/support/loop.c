#include "support/loop.h"

#include <stdatomic.h>
#include <stdio.h>

void test_loop_open(test_loop *loop, const weir_loop_options *options) {
    assert_int_equal(uv_loop_init(&loop->uv), 0);
    OK(weir_loop_create(t.context, &loop->uv, options, &loop->weir));
}

void test_loop_run(test_loop *loop) {
    assert_int_equal(uv_run(&loop->uv, UV_RUN_DEFAULT), 0);
}

void test_loop_close(test_loop *loop) {
    weir_clear(&loop->weir);
    test_loop_run(loop);
    assert_int_equal(uv_loop_close(&loop->uv), 0);
}

void test_note_done(weir_status status, void *data) {
    static atomic_int order;
    test_note *note = data;
    note->num_calls++;
    note->order = ++order;
    note->status = status;
    snprintf(note->detail, sizeof note->detail, "%s", status ? weir_last_error() : "");
}
