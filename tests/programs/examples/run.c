#include "run.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

run_state run;

int set_up(void **state) {
    (void)state;
    memset(&run, 0, sizeof run);
    run.output = memfd_create("output", MFD_CLOEXEC);
    return run.output < 0;
}

int tear_down(void **state) {
    (void)state;
    if (run.pid && kill(run.pid, SIGKILL) == 0)
        waitpid(run.pid, NULL, 0);
    for (int i = 0; i < run.num_sockets; i++)
        close(run.sockets[i]);
    return close(run.output);
}

/* The examples lie beside this program, wherever that has been moved. */
void start(char **argv) {
    char self[PATH_MAX] = "", path[PATH_MAX + 32];
    assert_true(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    (void)snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(self, '/') - self), self, argv[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, run.output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, run.output, STDERR_FILENO);
    int error = posix_spawn(&run.pid, path, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(error, 0);
}

const char *read_output(void) {
    memset(run.text, 0, sizeof run.text);
    assert_true(pread(run.output, run.text, sizeof run.text - 1, 0) >= 0);
    return run.text;
}

static int count_lines(const char *text) {
    int count = 0;
    for (const char *at = text; *at; at++)
        count += *at == '\n' || !at[1];
    return count;
}

void assert_ends(int code, int num_lines, const char *text) {
    int status = 0;
    EVENTUALLY(waitpid(run.pid, &status, WNOHANG) == run.pid);
    run.pid = 0;
    read_output();
    if (!WIFEXITED(status) || WEXITSTATUS(status) != code || !strstr(run.text, text) ||
        count_lines(run.text) != num_lines)
        fail_msg("expected exit %d and '%s', but got %#x and:\n%s", code, text, status, run.text);
}

struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int open_socket(void) {
    const struct timeval limit = {.tv_sec = PATIENCE_SECONDS};
    assert_true(run.num_sockets < MAX_SOCKETS);
    int fd = run.sockets[run.num_sockets++] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit), 0);
    return fd;
}

int connect_client(void) {
    struct sockaddr_in address = loopback(run.port);
    int client = open_socket();
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    return client;
}

void assert_closes_without_a_byte(int client) {
    assert_int_equal(recv(client, &(char){0}, 1, 0), 0);
}

bool has_news(int client) {
    return poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, 0) != 0;
}

void await_port(const char *greeting) {
    EVENTUALLY(strchr(read_output(), '\n'));
    if (strncmp(run.text, greeting, strlen(greeting)) != 0)
        fail_msg("the server did not start:\n%s", run.text);
    run.port = (int)strtol(run.text + strlen(greeting), NULL, 10);
}
