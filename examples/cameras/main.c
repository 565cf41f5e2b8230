/*
 * Cameras -> tensor -> boxes: a service that runs a model on the NV12 frames of many connections.
 * batcher.c has all the work on the device, and cameras.c the sockets and their memory.
 */
#include <signal.h>
#include <unistd.h>

#include "batcher.h"
#include "cameras.h"
#include "check.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: example-cameras [OPTION...]\n"
    "Reads raw NV12 frames from TCP connections, and answers each frame with a line:\n"
    "its number, and then LEFT TOP RIGHT BOTTOM of its bright pixels, or 'none'.\n"
    "\n"
    "  -p PORT   on 127.0.0.1; 0 takes any free one (default: 9000)\n"
    "  -s WxH    the frames' size (1920x1080). A camera with smaller frames first\n"
    "            sends a line such as 'size 640x480'.\n"
    "  -n COUNT  cameras at a time; further ones wait (32)\n"
    "  -t MS     hang up on a camera whose next frame takes this long (5000)\n"
    "  -b COUNT  run a batch when it has this many frames (32)...\n"
    "  -w MS     ...or when its first frame has waited this long (5)\n"
    "  -m SIDE   the width and height of the model's input (640)\n"
    "\n"
    "Ctrl-C stops the service.\n";

/* Reads a number from `optarg` and the character that must follow it, and moves past both. */
static uint32_t take(int flag, char after, long least, long most) {
    char *end;
    long value = strtol(optarg, &end, 10);
    if (end == optarg || *end != after || value < least || value > most) {
        fprintf(stderr, "cameras: -%c takes %s from %ld to %ld\n", flag,
                flag == 's' ? "WxH, each" : "a number", least, most);
        exit(EXIT_USAGE);
    }
    optarg = end + 1;
    return (uint32_t)value;
}

static bool parse(int argc, char **argv, settings *out) {
    for (int flag; (flag = getopt(argc, argv, ":p:s:n:t:b:w:m:")) != -1;)
        switch (flag) {
        case 'p': out->port = take(flag, '\0', 0, UINT16_MAX); break;
        case 'n': out->max_cameras = take(flag, '\0', 1, MAX_CAMERAS); break;
        case 't': out->timeout_ms = take(flag, '\0', 1, INT32_MAX); break;
        case 'b': out->batch_size = take(flag, '\0', 1, WEIR_MAX_BLIT_SOURCES); break;
        case 'w': out->wait_ms = take(flag, '\0', 0, INT32_MAX); break;
        case 'm': out->tensor_side = take(flag, '\0', MIN_SIDE, MAX_SIDE); break;
        case 's':
            out->width = take(flag, 'x', MIN_SIDE, MAX_SIDE);
            out->height = take(flag, '\0', MIN_SIDE, MAX_SIDE);
            break;
        default: return false;
        }
    return optind == argc;
}

static void on_interrupt(uv_signal_t *interrupt, int number) {
    (void)number;
    batcher_stop(); /* First, as its last batch needs the cameras' pool. */
    cameras_stop();
    uv_close((uv_handle_t *)interrupt, NULL);
}

int main(int argc, char **argv) {
    settings with = {.port = 9000,
                     .width = 1920,
                     .height = 1080,
                     .max_cameras = 32,
                     .timeout_ms = 5000,
                     .batch_size = 32,
                     .wait_ms = 5,
                     .tensor_side = 640};
    if (!parse(argc, argv, &with)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    (void)signal(SIGPIPE, SIG_IGN); /* So that a closed peer is an error of uv_write's. */

    uv_loop_t *uv = uv_default_loop();
    weir_context *context;
    weir_loop *loop;
    uv_signal_t interrupt;
    check(weir_context_create(NULL, &context));
    check(weir_loop_create(context, uv, NULL, &loop));
    check_uv(uv_signal_init(uv, &interrupt), "signal");
    check_uv(uv_signal_start(&interrupt, on_interrupt, SIGINT), "signal");
    batcher_start(loop, uv, &with);
    cameras_start(context, uv, &with);
    uv_run(uv, UV_RUN_DEFAULT);

    weir_release(loop);
    uv_run(uv, UV_RUN_DEFAULT); /* Lets the weir loop close its handle. */
    weir_release(context);
    weir_wait_for_teardown(); /* The pool is unpinned and freed by now. */
    return EXIT_SUCCESS;
}
