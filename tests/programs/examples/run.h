/* Runs an example, and connects to it. It takes its device from $WEIR_DEVICE, as the suite does. */
#ifndef WEIR_TESTS_RUN_H
#define WEIR_TESTS_RUN_H

#include <arpa/inet.h>
#include <sys/types.h>

#include "support/support.h"

enum { MAX_SOCKETS = 32 };

typedef struct run_state {
    pid_t pid;
    int output, port, sockets[MAX_SOCKETS], num_sockets;
    char text[4096]; /* Its stdout and stderr, as of the latest read_output(). */
} run_state;
extern run_state run;

int set_up(void **state);
/* Kills the example if it still runs, and closes the sockets. */
int tear_down(void **state);
#define EXAMPLE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

void start(char **argv);
const char *read_output(void);
/* Expects an exit status, and so many lines of output, which hold `text`. */
void assert_ends(int code, int num_lines, const char *text);

/* Waits for a server's first line, which is `greeting` and then its port. */
void await_port(const char *greeting);
struct sockaddr_in loopback(int port);
int open_socket(void);
int connect_client(void);
void assert_closes_without_a_byte(int client);
/* Whether bytes, or the end of the connection, have arrived. */
bool has_news(int client);

#endif
