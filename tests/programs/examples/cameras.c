/* Runs example-cameras as a user would. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "run.h"

enum { WIDTH = 320, HEIGHT = 180, SIDE = 80 };

/* A black frame with a white box, which may be empty. */
typedef struct scene {
    int width, height, left, top, right, bottom;
} scene;

static const scene usual = {WIDTH, HEIGHT, 40, 20, 200, 120};
static uint8_t frame[1920 * 1080 * 3 / 2];

static void open_service(const char *options) {
    char words[128], *argv[32] = {"example-cameras"}, *rest = words;
    (void)snprintf(words, sizeof words, "-p 0 -t 600000 %s", options);
    for (size_t i = 1; i < 31; i++)
        argv[i] = strtok_r(rest, " ", &rest);
    start(argv);
    await_port("cameras: listening on 127.0.0.1:");
}
#define SMALL "-s 320x180 -m 80 "

/* The service must have complained of so many cameras, and no other. */
static void close_service(int num_complaints) {
    assert_int_equal(kill(run.pid, SIGINT), 0);
    assert_ends(0, 1 + num_complaints, "listening");
}

static size_t draw(scene s) {
    const size_t luma = (size_t)s.width * s.height;
    const size_t chroma = (size_t)2 * ((s.width + 1) / 2) * ((s.height + 1) / 2);
    memset(frame, 16, luma);
    memset(frame + luma, 128, chroma);
    for (int y = s.top; y < s.bottom; y++)
        memset(&frame[y * s.width + s.left], 235, (size_t)(s.right - s.left));
    return luma + chroma;
}

static void send_bytes(int camera, const void *bytes, size_t size) {
    assert_int_equal(send(camera, bytes, size, MSG_NOSIGNAL), size);
}

static void send_frame(int camera, scene s) {
    send_bytes(camera, frame, draw(s));
}

static int connect_with_line(const char *line) {
    int camera = connect_client();
    send_bytes(camera, line, strlen(line));
    return camera;
}

static const char *read_line(int camera) {
    static char line[128];
    memset(line, 0, sizeof line);
    for (size_t i = 0; i + 1 < sizeof line && !strchr(line, '\n'); i++)
        assert_int_equal(recv(camera, &line[i], 1, 0), 1);
    return line;
}

/* Each edge must be right to within a pixel of the tensor, and the rounding. */
static void assert_answer(int camera, int number, scene s, int side) {
    const int want[] = {s.left, s.top, s.right, s.bottom};
    const int tolerance = 1 + (s.width > s.height ? s.width : s.height) / side;
    const char *line = read_line(camera);
    char *rest;
    assert_int_equal(strtol(line, &rest, 10), number);
    for (size_t i = 0; i < 4 && s.right; i++)
        if (labs(strtol(rest, &rest, 10) - want[i]) > tolerance)
            fail_msg("expected %d %d %d %d, but got %s", s.left, s.top, s.right, s.bottom, line);
    assert_string_equal(rest, s.right ? "\n" : " none\n");
}

static void assert_is_served(int camera, int number) {
    send_frame(camera, usual);
    assert_answer(camera, number, usual, SIDE);
}

TEST(a_1080p_frame_is_answered_at_the_deadline_of_its_batch) {
    const scene s = {1920, 1080, 300, 600, 1500, 900};
    open_service("");
    int camera = connect_client();
    send_frame(camera, s);
    assert_answer(camera, 1, s, 640);
    close_service(0);
}

TEST(frames_that_are_sent_ahead_are_answered_in_order) {
    const scene scenes[] = {
        {64, 48, 0, 0, 64, 48}, {64, 48}, {64, 48, 50, 30, 64, 48}, {64, 48, 0, 0, 9, 9}};
    open_service(SMALL);
    int camera = connect_with_line("size 64x48\n");
    for (int i = 0; i < 4; i++)
        send_frame(camera, scenes[i]);
    assert_int_equal(shutdown(camera, SHUT_WR), 0);
    for (int i = 0; i < 4; i++)
        assert_answer(camera, 1 + i, scenes[i], SIDE);
    assert_closes_without_a_byte(camera);
    close_service(0);
}

TEST(cameras_of_different_sizes_fill_one_batch) {
    const scene scenes[] = {usual, {101, 301, 30, 200, 90, 280}, {33, 17, 3, 5, 20, 12}};
    open_service(SMALL "-b 3 -w 600000");
    int cameras[] = {connect_client(), connect_with_line("size 101x301\n"),
                     connect_with_line("size 33x17\n")};
    for (int number = 1; number <= 3; number++) {
        for (int i = 0; i < 3; i++) {
            assert_false(has_news(cameras[0]));
            send_frame(cameras[i], scenes[i]);
        }
        for (int i = 0; i < 3; i++)
            assert_answer(cameras[i], number, scenes[i], SIDE);
    }
    send_frame(cameras[0], usual); /* A batch that is not full must not hold up the end. */
    close_service(0);
}

TEST(a_frame_may_start_as_a_size_line_does) {
    open_service(SMALL);
    int camera = connect_client();
    size_t size = draw(usual);
    memcpy(frame, "sizes", sizeof "sizes");
    send_bytes(camera, frame, size);
    assert_answer(camera, 1, usual, SIDE);
    assert_is_served(camera, 2);
    close_service(0);
}

TEST(silent_slow_and_failing_cameras_delay_no_other) {
    enum { NUM_GOOD = 20 };
    int good[NUM_GOOD];
    open_service(SMALL "-b 8");
    int silent = connect_client(), slow = connect_client(), failing = connect_client();
    const size_t size = draw(usual);
    send_bytes(slow, frame, size / 2);
    send_bytes(failing, frame, size - 1);
    for (int i = 0; i < NUM_GOOD; i++)
        good[i] = connect_client();

    for (int number = 1; number <= 3; number++) {
        for (int i = 0; i < NUM_GOOD; i++)
            send_frame(good[i], (scene){WIDTH, HEIGHT, 12 * i, 30 * number, 12 * i + 40, 150});
        if (number == 2)
            assert_int_equal(shutdown(failing, SHUT_WR), 0);
        for (int i = 0; i < NUM_GOOD; i++)
            assert_answer(good[i], number,
                          (scene){WIDTH, HEIGHT, 12 * i, 30 * number, 12 * i + 40, 150}, SIDE);
    }
    assert_closes_without_a_byte(failing);
    assert_non_null(strstr(read_output(), "camera 3: frame 1: end of file"));
    assert_false(has_news(silent) || has_news(slow));

    draw(usual);
    send_bytes(slow, frame + size / 2, size - size / 2);
    assert_answer(slow, 1, usual, SIDE);
    close_service(1);
    assert_closes_without_a_byte(silent);
}

TEST(a_camera_that_vanishes_with_frames_unanswered_gives_up_its_room) {
    open_service(SMALL "-n 2");
    int good = connect_client(), gone = connect_with_line("size 16x16\n");
    for (int i = 0; i < 8; i++)
        send_frame(gone, (scene){16, 16});
    EVENTUALLY(has_news(gone));
    /* With an answer unread, this resets the connection. */
    assert_int_equal(close(run.sockets[--run.num_sockets]), 0);
    assert_is_served(good, 1);
    assert_is_served(connect_client(), 1);
    assert_is_served(good, 2);
}

TEST(a_camera_that_never_reads_loses_answers_and_nothing_else) {
    enum { NUM_FRAMES = 4000 };
    open_service("-s 16x16 -m 16 -b 1");
    const scene tiny = {16, 16, 10, 10, 14, 14};
    const struct sockaddr_in address = loopback(run.port);
    int deaf = open_socket();
    assert_int_equal(setsockopt(deaf, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int)), 0);
    assert_int_equal(connect(deaf, (const struct sockaddr *)&address, sizeof address), 0);
    int good = connect_client();
    for (int number = 1; number <= NUM_FRAMES; number++) {
        send_frame(deaf, tiny);
        send_frame(good, tiny);
        assert_answer(good, number, tiny, 16);
    }
    /* The complaint about a last, partial frame shows that all before it were taken. */
    send_bytes(deaf, frame, 1);
    assert_int_equal(shutdown(deaf, SHUT_WR), 0);
    EVENTUALLY(strstr(read_output(), "camera 1: frame 4001: end of file"));
    int num_lines = 0;
    for (char byte; recv(deaf, &byte, 1, 0) == 1;)
        num_lines += byte == '\n';
    assert_in_range(num_lines, 1, NUM_FRAMES - 1);
    close_service(1);
}

TEST(a_silent_camera_times_out_and_one_that_waited_gets_its_room) {
    open_service(SMALL "-n 1 -t 1000");
    int silent = connect_client(), next = connect_with_line("size 16x16\n");
    send_frame(next, (scene){16, 16});
    assert_int_equal(shutdown(next, SHUT_WR), 0);
    assert_answer(next, 1, (scene){16, 16}, SIDE);
    assert_non_null(strstr(read_output(), "camera 1: frame 1: timed out"));
    assert_closes_without_a_byte(silent);
    assert_closes_without_a_byte(next);
    close_service(1);
}

TEST(a_bad_size_ends_only_that_camera) {
    char endless[82] = "size ";
    memset(endless + 5, '1', sizeof endless - 6);
    const char *lines[] = {"size 320x182\n", "size 0x0\n",           "size 64\n", "size -64x64\n",
                           "size 64x64x\n",  "size 4294967360x64\n", "size \n",   endless};
    open_service(SMALL);
    int good = connect_client();
    for (int i = 0; i < 8; i++) {
        assert_closes_without_a_byte(connect_with_line(lines[i]));
        assert_is_served(good, 1 + i);
    }
    close_service(8);
    assert_non_null(strstr(run.text, "camera 9: frame 1: the size is malformed"));
}

TEST(a_batch_larger_than_a_blit_is_refused) {
    start((char *[]){"example-cameras", "-p", "0", "-b", "65", NULL});
    assert_ends(2, 1, "-b takes a number from 1 to 64");
}

TEST_MAIN(EXAMPLE(a_1080p_frame_is_answered_at_the_deadline_of_its_batch),
          EXAMPLE(frames_that_are_sent_ahead_are_answered_in_order),
          EXAMPLE(cameras_of_different_sizes_fill_one_batch),
          EXAMPLE(a_frame_may_start_as_a_size_line_does),
          EXAMPLE(silent_slow_and_failing_cameras_delay_no_other),
          EXAMPLE(a_camera_that_vanishes_with_frames_unanswered_gives_up_its_room),
          EXAMPLE(a_camera_that_never_reads_loses_answers_and_nothing_else),
          EXAMPLE(a_silent_camera_times_out_and_one_that_waited_gets_its_room),
          EXAMPLE(a_bad_size_ends_only_that_camera), EXAMPLE(a_batch_larger_than_a_blit_is_refused))
