/* What AddressSanitizer prints when a program that runs on the CPU device writes out of bounds. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

#define CULPRIT "weir: this error is in kernel \"store_from_last_block\", block (2, 1, 0)"

static char output[1 << 16];

/* Gives the exit status. */
static int run_writer(const char *what) {
    char path[PATH_MAX] = "";
    assert_true(readlink("/proc/self/exe", path, sizeof path - 32) > 0);
    snprintf(strrchr(path, '/'), 32, "/wild-writer");
    FILE *log = tmpfile();
    assert_non_null(log);
    const pid_t child = fork();
    if (child == 0) {
        dup2(fileno(log), STDERR_FILENO);
        /* Older sanitizer runtimes crash where the kernel randomizes addresses with many bits. */
        personality(ADDR_NO_RANDOMIZE);
        /* Without symbols, only weir can have named the kernel. */
        setenv("ASAN_OPTIONS", "symbolize=0", 1);
        execl(path, path, what, (char *)NULL);
        _exit(127);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    rewind(log);
    output[fread(output, 1, sizeof output - 1, log)] = '\0';
    fclose(log);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void expect(const char *words, bool is_printed) {
    if ((strstr(output, words) != NULL) != is_printed)
        fail_msg("\"%s\" is %s:\n%s", words, is_printed ? "missing from" : "in", output);
}

TEST(a_write_past_a_buffer_names_its_kernel) {
    assert_int_equal(run_writer("overrun"), 1);
    expect("heap-buffer-overflow", true);
    expect(CULPRIT, true);
}

TEST(a_write_past_static_shared_memory_names_its_kernel) {
    assert_int_equal(run_writer("overrun_static"), 1);
    expect("WRITE of size 4", true);
    expect("weir: this error is in kernel \"overrun_static\", block (2, 1, 0)", true);
}

TEST(a_write_past_dynamic_shared_memory_names_its_kernel) {
    assert_int_equal(run_writer("overrun_dynamic"), 1);
    expect("WRITE of size 4", true);
    expect("weir: this error is in kernel \"overrun_dynamic\", block (2, 1, 0)", true);
}

TEST(a_segfault_names_its_kernel) {
    assert_int_equal(run_writer("segfault"), 1);
    expect("SEGV", true);
    expect(CULPRIT, true);
}

TEST(a_kernel_that_has_ended_is_not_blamed) {
    assert_int_equal(run_writer("fill"), 1);
    expect("SEGV", true);
    expect("weir: ", false);
}

TEST(the_programs_own_callback_and_handler_stay) {
    assert_int_equal(run_writer("callback"), 1);
    expect("the program's callback", true);
    assert_int_equal(run_writer("handler"), 3);
}

/* Not TEST_MAIN: a child must not be forked beside the fixture's threads. */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_past_a_buffer_names_its_kernel),
        cmocka_unit_test(a_write_past_static_shared_memory_names_its_kernel),
        cmocka_unit_test(a_write_past_dynamic_shared_memory_names_its_kernel),
        cmocka_unit_test(a_segfault_names_its_kernel),
        cmocka_unit_test(a_kernel_that_has_ended_is_not_blamed),
        cmocka_unit_test(the_programs_own_callback_and_handler_stay)};
    if (!HAS_WRITER) {
        puts("skipped: this build cannot have AddressSanitizer");
        return 77;
    }
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
