/* Runs the one-file examples as a user would. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "run.h"

/* An input frame takes several staging chunks, and an output frame no whole number of blocks. */
enum { WIDTH = 602, HEIGHT = 422 };
enum { ROW_BYTES = WIDTH * 4, IN_BYTES = ROW_BYTES * HEIGHT, OUT_BYTES = IN_BYTES / 4 };
enum { SHORT_TIMEOUT_MS = 2000, LONG_TIMEOUT_MS = 600000 };

static uint8_t frame[IN_BYTES], received[OUT_BYTES];

static void start_relay(int width, int timeout_ms, int port) {
    const int numbers[] = {width, HEIGHT, timeout_ms, port};
    char words[4][16];
    for (size_t i = 0; i < 4; i++)
        (void)snprintf(words[i], sizeof words[i], "%d", numbers[i]);
    start((char *[]){"example-relay", words[0], words[1], words[2], words[3], NULL});
}

static void open_relay(int timeout_ms) {
    start_relay(WIDTH, timeout_ms, 0);
    await_port("relay: listening on 127.0.0.1:");
}

/* The relay must have reported so many connections, and no other. */
static void close_relay(int num_failures) {
    assert_int_equal(kill(run.pid, SIGINT), 0);
    assert_ends(0, 1 + num_failures, "listening");
}

/* Waits for the line about a connection. They count from 1, in the order of connect_client(). */
static void assert_reports(int number, const char *step, const char *cause) {
    char start_of_line[32];
    (void)snprintf(start_of_line, sizeof start_of_line, "connection %d: ", number);
    const char *line = NULL;
    EVENTUALLY((line = strstr(read_output(), start_of_line)) && strchr(line, '\n'));
    const size_t size = strcspn(line, "\n");
    if (!memmem(line, size, step, strlen(step)) || !memmem(line, size, cause, strlen(cause)))
        fail_msg("expected %s and '%s' of connection %d in:\n%s", step, cause, number, run.text);
}

/* Each seed stands for another frame. */
static void send_part(int client, uint64_t seed, size_t from, size_t to) {
    test_fill_random(frame, sizeof frame, seed);
    assert_int_equal(send(client, frame + from, to - from, MSG_NOSIGNAL), to - from);
}

/* Each byte must be the mean of four, rounded either way. */
static void assert_receives_half(int client, uint64_t seed) {
    assert_int_equal(recv(client, received, OUT_BYTES, MSG_WAITALL), OUT_BYTES);
    test_fill_random(frame, sizeof frame, seed);
    for (size_t i = 0; i < OUT_BYTES; i++) {
        size_t row = i / (ROW_BYTES / 2), x = i % (ROW_BYTES / 2) / 4;
        const uint8_t *in = &frame[2 * row * ROW_BYTES + 2 * x * 4 + i % 4];
        int sum = in[0] + in[4] + in[ROW_BYTES] + in[ROW_BYTES + 4];
        if (abs(4 * received[i] - sum) > 3)
            fail_msg("byte %zu is %d, but the mean is %g", i, received[i], sum / 4.0);
    }
}

static void assert_is_served(int client, uint64_t seed) {
    send_part(client, seed, 0, IN_BYTES);
    assert_receives_half(client, seed);
}

TEST(hello_prints_what_went_through_the_array) {
    start((char *[]){"example-hello", NULL});
    assert_ends(0, 1, "Hello, weir\n");
}

TEST(roots_answers_each_request_in_order) {
    start((char *[]){"example-roots", NULL});
    assert_ends(0, 3, "sqrt(2) = 1.41421356237\nsqrt(81) = 9\nsqrt(1e+10) = 100000\n");
}

TEST(relay_answers_each_frame_halved_and_in_order) {
    open_relay(LONG_TIMEOUT_MS);
    int client = connect_client();
    for (uint64_t seed = 1; seed <= 3; seed++)
        assert_is_served(client, seed);
    assert_int_equal(shutdown(client, SHUT_WR), 0);
    assert_closes_without_a_byte(client);
    close_relay(0);
}

/* More connections wait in the middle of a frame than a GPU has hardware queues. */
TEST(a_failed_and_a_silent_connection_disturb_no_other_and_get_no_bytes) {
    enum { NUM_CLIENTS = 20 };
    int clients[NUM_CLIENTS];
    open_relay(LONG_TIMEOUT_MS);
    int failing = connect_client(), silent = connect_client();
    assert_is_served(failing, 100); /* This leaves an answer that could go out again. */
    for (int i = 0; i < NUM_CLIENTS; i++) {
        clients[i] = connect_client();
        send_part(clients[i], 1 + i, 0, IN_BYTES / 2);
    }
    assert_is_served(connect_client(), 101);

    send_part(failing, 102, 0, IN_BYTES - 1);
    assert_int_equal(shutdown(failing, SHUT_WR), 0);
    assert_closes_without_a_byte(failing);
    assert_reports(1, "\"read\"", "end of file");

    for (int i = NUM_CLIENTS - 1; i >= 0; i--)
        send_part(clients[i], 1 + i, IN_BYTES / 2, IN_BYTES);
    for (int i = 0; i < NUM_CLIENTS; i++)
        assert_receives_half(clients[i], 1 + i);
    assert_false(has_news(silent));

    close_relay(1);
    assert_closes_without_a_byte(silent);
    for (int i = 0; i < NUM_CLIENTS; i++)
        assert_closes_without_a_byte(clients[i]);
}

TEST(a_silent_connection_ends_at_its_deadline_while_another_is_served) {
    open_relay(SHORT_TIMEOUT_MS);
    int silent = connect_client(), live = connect_client();
    uint64_t seed = 1;
    for (uint64_t deadline = test_deadline(); !has_news(silent); seed++) {
        assert_false(test_is_past(deadline));
        assert_is_served(live, seed);
    }
    assert_true(seed > 1);
    assert_closes_without_a_byte(silent);
    assert_is_served(live, seed);
    assert_reports(1, "\"read\"", "timed out");
    close_relay(1);
}

TEST(a_client_that_never_reads_ends_at_the_deadline_of_the_write) {
    open_relay(SHORT_TIMEOUT_MS);
    int deaf = connect_client();
    while (send(deaf, frame, sizeof frame, MSG_NOSIGNAL) > 0)
        continue;
    assert_true(errno == ECONNRESET || errno == EPIPE);
    assert_reports(1, "\"write\"", "timed out");
    assert_is_served(connect_client(), 1);
    close_relay(1);
}

TEST(relay_reports_a_port_that_is_taken) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int listener = open_socket();
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    start_relay(WIDTH, LONG_TIMEOUT_MS, ntohs(address.sin_port));
    assert_ends(1, 1, "listen: address already in use");
}

TEST(relay_refuses_a_frame_too_small_to_halve) {
    start_relay(1, LONG_TIMEOUT_MS, 0);
    assert_ends(2, 1, "WIDTH must be 2 to");
}

TEST_MAIN(EXAMPLE(hello_prints_what_went_through_the_array),
          EXAMPLE(roots_answers_each_request_in_order),
          EXAMPLE(relay_answers_each_frame_halved_and_in_order),
          EXAMPLE(a_failed_and_a_silent_connection_disturb_no_other_and_get_no_bytes),
          EXAMPLE(a_silent_connection_ends_at_its_deadline_while_another_is_served),
          EXAMPLE(a_client_that_never_reads_ends_at_the_deadline_of_the_write),
          EXAMPLE(relay_reports_a_port_that_is_taken),
          EXAMPLE(relay_refuses_a_frame_too_small_to_halve))
