/*
 * The cache of compiled source. NVRTC needs no GPU, and is quick, so these compile for one. A
 * file with a new inode means that the source was compiled again.
 */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compile/compile.h"
#include "compile/disk_cache.h"
#include "compile/nvrtc.h"
#include "kernels/scratch.h"

static const weir_device_info hopper = {.compute_major = 9, .driver_version = 13000};
static const weir_device_info cpu = {.is_cpu = true};

static void begin(void) {
    void *library;
    scratch_reset();
    if (weir__nvrtc_open(hopper.driver_version, &library) != WEIR_OK)
        skip();
}

/* The kernel's name is in the listing, so a stale result shows there. */
static void expect_kernel(const weir_device_info *device, const weir_source *given,
                          const char *name) {
    weir__source source;
    weir__code code = {0};
    OK(weir__source_copy(given, &source));
    OK(weir__compile(&source, device, &code));
    assert_memory_equal(code.listing.data, name, strlen(name));
    assert_memory_equal(code.image.data, "\177ELF", 4);
    weir__source_free(&source);
    weir__code_free(&code);
}

#define KERNEL "extern \"C\" __global__ void NAME() {}\n"
static const weir_source simple = {sizeof simple, .text = "#define NAME simple\n" KERNEL};

/* Counts the files with code, and gives the path of one. The path of NVRTC takes a small file. */
static size_t list_cache(char path[512]) {
    DIR *folder = opendir(scratch_path("weir/kernels"));
    size_t count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat info;
        if (fstatat(dirfd(folder), entry->d_name, &info, 0) || !S_ISREG(info.st_mode) ||
            info.st_size < 1500)
            continue;
        snprintf(path, 512, "%s/%s", scratch_path("weir/kernels"), entry->d_name);
        count++;
    }
    if (folder)
        closedir(folder);
    return count;
}

/* Whether the one cached file is replaced. While it is open, no other can get its inode. */
static bool is_compiled_again(const weir_device_info *device) {
    char path[512];
    struct stat before, after;
    assert_int_equal(list_cache(path), 1);
    const int file = open(path, O_RDONLY);
    assert_int_equal(fstat(file, &before), 0);
    expect_kernel(device, &simple, "simple");
    assert_int_equal(stat(path, &after), 0);
    close(file);
    return before.st_ino != after.st_ino;
}

TEST(a_damaged_file_is_rebuilt) {
    char path[512];
    begin();
    expect_kernel(&hopper, &simple, "simple");
    assert_false(is_compiled_again(&hopper));
    list_cache(path);
    const int file = open(path, O_WRONLY);
    assert_int_equal(pwrite(file, "?", 1, 1400), 1);
    close(file);
    assert_true(is_compiled_again(&hopper));
    assert_int_equal(truncate(path, 1501), 0);
    assert_true(is_compiled_again(&hopper));
    assert_false(is_compiled_again(&hopper));
    weir__remove_folder(scratch_path("weir"));
    expect_kernel(&hopper, &simple, "simple");
}

TEST(what_others_can_write_is_not_trusted) {
    char path[512];
    begin();
    expect_kernel(&hopper, &simple, "simple");
    list_cache(path);
    assert_int_equal(chmod(path, 0620), 0);
    assert_true(is_compiled_again(&hopper));
    if (chown(path, geteuid() + 1, (gid_t)-1) == 0)
        assert_true(is_compiled_again(&hopper));
    weir__disk_cache cache;
    assert_int_equal(chmod(scratch_path("weir/kernels"), 0707), 0);
    OK(weir__disk_cache_open(&cache));
    assert_true(cache.folder < 0);
    expect_kernel(&hopper, &simple, "simple");
}

TEST(the_key_covers_options_headers_and_the_architecture) {
    char path[512];
    begin();
    const char *options[] = {"-DNAME=one", "-I", strdup(scratch_path("near")), "-I",
                             strdup(scratch_path("far"))};
    weir_header header = {"given.h", "#define NAME three\n"};
    weir_source source = {sizeof source, .text = KERNEL, .options = options, .num_options = 1};
    expect_kernel(&hopper, &source, "one");
    options[0] = "-DNAME=two";
    expect_kernel(&hopper, &source, "two");
    expect_kernel(&(weir_device_info){.compute_major = 8, .driver_version = 13000}, &source, "two");
    assert_int_equal(list_cache(path), 3);

    source = (weir_source){sizeof source,          .text = "#include \"given.h\"\n" KERNEL,
                           .options = options + 1, .num_options = 4,
                           .headers = &header,     .num_headers = 1};
    expect_kernel(&hopper, &source, "three");
    header.text = "#include <sub/outer.h>\n";
    scratch_write("far/sub/outer.h", " # include \"inner.h\"\n");
    scratch_write("far/sub/inner.h", "#define NAME four\n");
    expect_kernel(&hopper, &source, "four");
    scratch_write("far/sub/inner.h", "#define NAME five\n");
    expect_kernel(&hopper, &source, "five");
    scratch_write("near/sub/outer.h", "#define NAME six\n");
    expect_kernel(&hopper, &source, "six");
    assert_int_equal(list_cache(path), 7);

    header.text = "#define WHICH <sub/inner.h>\n#include WHICH\n";
    expect_kernel(&hopper, &source, "five");
    scratch_write("far/sub/inner.h", "#define NAME seven\n");
    expect_kernel(&hopper, &source, "seven");
    free((void *)options[2]);
    free((void *)options[4]);
}

TEST(the_key_covers_what_nvrtc_finds_from_the_working_directory) {
    const weir_header header = {"sub/given.h", "#include \"beside.h\"\n"};
    const weir_source direct = {sizeof direct, .text = "#include \"here.h\"\n" KERNEL};
    const weir_source nested = {sizeof nested, .text = "#include \"sub/given.h\"\n" KERNEL,
                                .headers = &header, .num_headers = 1};
    begin();
    const int home = open(".", O_PATH);
    assert_int_equal(chdir(scratch_path("")), 0);
    scratch_write("here.h", "#define NAME one\n");
    expect_kernel(&hopper, &direct, "one");
    scratch_write("here.h", "#define NAME two\n");
    expect_kernel(&hopper, &direct, "two");
    scratch_write("sub/given.h", "#error a given header comes first\n");
    scratch_write("sub/beside.h", "#define NAME three\n");
    expect_kernel(&hopper, &nested, "three");
    scratch_write("sub/beside.h", "#define NAME four\n");
    expect_kernel(&hopper, &nested, "four");
    assert_int_equal(fchdir(home), 0);
    close(home);
}

TEST(the_cpu_devices_code_is_cached_for_one_compiler) {
    char path[512];
    scratch_skip_without_compiler();
    scratch_write("compiler", "#!/bin/sh\nexec c++ \"$@\"\n");
    assert_int_equal(chmod(scratch_path("compiler"), 0700), 0);
    setenv("WEIR_CXX", scratch_path("compiler"), 1);
    expect_kernel(&cpu, &simple, "simple");
    assert_false(is_compiled_again(&cpu));
    scratch_write("compiler", "#!/bin/sh\nexec c++ -DNEWER \"$@\"\n");
    expect_kernel(&cpu, &simple, "simple");
    unsetenv("WEIR_CXX");
    assert_int_equal(list_cache(path), 2);
}

/* Stores or finds 300 KiB that start with `index`. */
static bool use_entry(char index, bool is_store) {
    static char image[300 << 10];
    weir__disk_cache cache;
    weir__code found = {0};
    const weir__bytes key = {&index, 1};
    memset(image, index, sizeof image);
    if (weir__disk_cache_open(&cache) != WEIR_OK)
        abort();
    if (is_store)
        weir__disk_cache_put(&cache, &key, &(weir__code){{image, sizeof image}});
    const bool is_found = !is_store && weir__disk_cache_get(&cache, &key, &found);
    if (is_found &&
        (found.image.size != sizeof image || memcmp(found.image.data, image, sizeof image) != 0))
        abort();
    weir__code_free(&found);
    weir__disk_cache_close(&cache);
    return is_found;
}

/* Files' times move in steps of some milliseconds. */
static void let_time_pass(void) {
    usleep(20000);
}

TEST(the_files_that_were_used_longest_ago_make_room) {
    char path[512];
    scratch_reset();
    setenv("WEIR_CACHE_MIB", "1", 1);
    for (char i = 0; i < 3; i++, let_time_pass())
        use_entry(i, true);
    scratch_write("weir/kernels/notes", "not weir's");
    assert_true(use_entry(0, false));
    let_time_pass();
    use_entry(3, true);
    assert_int_equal(list_cache(path), 3);
    assert_true(use_entry(0, false) && !use_entry(1, false) && use_entry(2, false));
    assert_int_equal(access(scratch_path("weir/kernels/notes"), F_OK), 0);
    setenv("WEIR_CACHE_MIB", "0", 1);
    assert_false(use_entry(0, false));
}

static int churn(uint64_t seed) {
    int num_found = 0;
    for (int i = 0; i < 100; i++)
        num_found += use_entry((char)(test_random(&seed) % 5), test_random(&seed) % 2);
    return num_found;
}

TEST(processes_share_the_cache) {
    scratch_reset();
    setenv("WEIR_CACHE_MIB", "1", 1);
    for (uint64_t seed = 1; seed <= 3; seed++)
        if (fork() == 0)
            _exit(churn(seed) == 0);
    for (int i = 0, result; i < 3; i++) {
        assert_true(wait(&result) > 0);
        assert_int_equal(result, 0);
    }
    char path[512];
    assert_in_range(list_cache(path), 1, 3);
}

static void *compile_until_refused(void *device) {
    for (weir_status status = WEIR_OK; status == WEIR_OK;) {
        weir__source source;
        weir__code code = {0};
        weir__source_copy(&simple, &source);
        status = weir__compile(&source, device, &code);
        weir__source_free(&source);
        weir__code_free(&code);
    }
    /* LeakSanitizer takes the thread-specific data of a thread that is just ending for a leak. */
    pause();
    return NULL;
}

/* Each process is a new run of this program, as the first use of NVRTC is the most fragile. */
__attribute__((constructor(65535))) static void exit_while_compiling(void) {
    const char *delay = getenv("TEST_EXIT_AFTER_MS");
    pthread_t thread;
    if (!delay)
        return;
    pthread_create(&thread, NULL, compile_until_refused, (void *)&hopper);
    pthread_detach(thread);
    usleep((useconds_t)strtoul(delay, NULL, 10) * 1000);
    exit(0);
}

TEST(a_process_can_exit_during_a_compilation) {
    begin();
    for (int delay = 5; delay < 400; delay += delay / 2) {
        char text[16];
        int result;
        snprintf(text, sizeof text, "%d", delay);
        setenv("TEST_EXIT_AFTER_MS", text, 1);
        setenv("WEIR_CACHE_MIB", "0", 1);
        const pid_t child = fork();
        if (child == 0)
            _exit(execl("/proc/self/exe", "exiting", NULL));
        unsetenv("TEST_EXIT_AFTER_MS");
        assert_int_equal(waitpid(child, &result, 0), child);
        assert_int_equal(result, 0);
    }
}

TEST_MAIN(CASE(a_process_can_exit_during_a_compilation), CASE(a_damaged_file_is_rebuilt),
          CASE(what_others_can_write_is_not_trusted),
          CASE(the_key_covers_options_headers_and_the_architecture),
          CASE(the_key_covers_what_nvrtc_finds_from_the_working_directory),
          CASE(the_cpu_devices_code_is_cached_for_one_compiler),
          CASE(the_files_that_were_used_longest_ago_make_room), CASE(processes_share_the_cache))
