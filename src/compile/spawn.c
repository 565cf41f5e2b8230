#include "compile/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns an error number. weir's threads block signals, which the child must not inherit. */
static int start(const char **words, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    /* A compiler waits for its own children, which it could not if SIGCHLD stayed ignored. */
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!error)
        error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = posix_spawnp(child, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/*
 * A program that ignores SIGCHLD, or reaps every child, takes the exit status away. A compiler that
 * has said nothing has then succeeded.
 */
static bool has_succeeded(pid_t child, bool is_silent) {
    int result = 0;
    while (waitpid(child, &result, 0) < 0)
        if (errno != EINTR)
            return is_silent;
    return WIFEXITED(result) && WEXITSTATUS(result) == 0;
}

static weir_status run(const char **words, weir__bytes *log) {
    int ends[2];
    pid_t child;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return weir__fail_errno("make a pipe for", words[0]);
    const int error = start(words, ends[1], &child);
    close(ends[1]);
    const size_t old_size = log->size;
    if (!error)
        weir__bytes_read(log, ends[0]);
    close(ends[0]);
    if (error) {
        char reason[128];
        return weir__fail(WEIR_ERR_UNSUPPORTED, "cannot run the compiler \"%s\": %s", words[0],
                          strerror_r(error, reason, sizeof reason));
    }
    const bool is_done = has_succeeded(child, log->size == old_size);
    WEIR__TRY(weir__bytes_check(log));
    return is_done ? WEIR_OK : WEIR_ERR_COMPILE;
}

weir_status weir__spawn(const weir__bytes *command, weir__bytes *log) {
    size_t count;
    const char **words = weir__bytes_list_words(command, &count);
    const weir_status status = words ? run(words, log) : WEIR_ERR_OUT_OF_MEMORY;
    weir__free((void *)words);
    return status;
}
