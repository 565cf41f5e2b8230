/* weir-bench: the list of benchmarks, and the command line. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

enum { EXIT_USAGE = 2, MAX_COPY_THREADS = 1024 };

static const bench_entry entries[] = {
    {"tensor", bench_tensor, BENCH_FRAMES_PER_S, 3,
     "1080p NV12 on the device to a letterboxed, normalised, planar 640 x 640 f16 tensor, in "
     "batches of 32",
     "the fastest chain of NPP calls, in a graph"},
    {"tensor_pinned", bench_tensor_pinned, BENCH_FRAMES_PER_S, 0.95,
     "the same from memory that is pinned in place", "only copying the frames from pinned memory"},
    {"tensor_malloc", bench_tensor_malloc, BENCH_FRAMES_PER_S, 0.8, "the same from malloc memory",
     "only copying the frames from pinned memory"},
    {"launch", bench_launch, BENCH_US, 0.95,
     "enqueue a kernel with a buffer and a texture argument", "cuLaunchKernel"},
    {"graph_launch", bench_graph_launch, BENCH_US, 0.90, "launch a 10-node executable",
     "cuGraphLaunch"},
    {"replay", bench_replay, BENCH_US, 5, "enqueue a copy, 8 kernels and a copy, as an executable",
     "the same ten raw calls"},
    {"rebind", bench_rebind, BENCH_US, 8,
     "point a 1080p upload, sample and download graph at new host memory, and launch it",
     "a raw capture, an update or instantiation, and a launch"},
    {"graph_edges", bench_graph_edges, BENCH_US, 0.33,
     "add, read and destroy a node's edges, among 10,000 nodes", "the same among 1,000"},
    {"graph_import", bench_graph_import, BENCH_US, 0.33,
     "a node's share of ending a capture of 10,000, of which every other is a raw call",
     "the same among 1,000"},
    {"graph_lower", bench_graph_lower, BENCH_US, 0.33,
     "a node's share of instantiating and running a fan-in and a fan-out of 10,000",
     "the same among 1,000"},
    {"graph_bind", bench_graph_bind, BENCH_US, 0.5, "launch 10,000 kernels with one binding",
     "the same with 100 kernels"},
    {"graph_disable", bench_graph_disable, BENCH_US, 0.5,
     "disable one of an executable's 10,000 kernels", "the same with 100 kernels"},
    {"graph_edit", bench_graph_edit, BENCH_US, 0.5, "edit one of an executable's 10,000 kernels",
     "the same with 100 kernels"},
    {"array_churn", bench_array_churn, BENCH_US, 20, "create and release a 1080p array",
     "cuArray3DCreate and cuArrayDestroy"},
    {"array_copy", bench_array_copy, BENCH_GB_PER_S, 3.5, "256 MiB from a buffer to an RGBA8 array",
     "cuMemcpy3DAsync"},
    {"release_busy", bench_release_busy, BENCH_US, 1000,
     "release an array while a 100 ms kernel runs", "cuArrayDestroy"},
    {"frames", bench_frames, BENCH_FRAMES_PER_S, 5,
     "4K RGBA frames to 1080p, malloc to malloc, from one thread",
     "the same kernels, with the driver's pageable copies"},
    {"frames_tuned", bench_frames_tuned, BENCH_FRAMES_PER_S, 1, "the same frames",
     "uv_queue_work threads, pinned double buffers and NPP's resize, at their best setting"},
    {"frames_pinned", bench_frames_pinned, BENCH_FRAMES_PER_S, 1.1,
     "the same frames, aligned on both sides and pinned in place", "that of frames_tuned"},
    {"host_step", bench_host_step, BENCH_US, 2.8, "a kernel and an empty host step, in a graph",
     "a driver host node"},
    {"host_parallel", bench_host_parallel, BENCH_MS, 7, "8 streams with 10 host jobs of 1 ms each",
     "cuLaunchHostFunc"},
    {"notify", bench_notify, BENCH_US, 1.7, "from a launch to its callback on the loop",
     "cuLaunchHostFunc and uv_async_send"},
    {"upload", bench_upload, BENCH_GB_PER_S, 6, "256 MiB from malloc memory to an array",
     "the driver's pageable copy"},
    {"download", bench_download, BENCH_GB_PER_S, 3, "256 MiB from an array to malloc memory",
     "the driver's pageable copy"},
    {"copy_worst", bench_copy_worst, BENCH_US, 0.7,
     "the worst size from 64 B to 256 MiB, either way, with a sync", "the driver's pageable copy"},
    {"copy_call", bench_copy_call, BENCH_US, 500,
     "time inside the call, for 8 MiB behind a 100 ms kernel", "the driver's pageable copy"},
    {"array_churn_busy", bench_array_churn_busy, BENCH_US, 20,
     "create, fill and release an array of a new size while 10 ms kernels run",
     "cuArray3DCreate, cuMemcpy3DAsync and cuArrayDestroy"},
    {"mipgen", bench_mipgen, BENCH_US, 1.5, "the full mip chain of a 4K RGBA8 image",
     "one plain kernel for each level, in a graph"},
    {"mipgen_worst", bench_mipgen_worst, BENCH_US, 1.2,
     "the same for the worst of odd sizes, sRGB, unorm16, float16 and float32",
     "one plain kernel for each level, in a graph"},
    {"partition", bench_partition, BENCH_US, 5,
     "the p99 latency of a small job in its own partition, while long kernels fill the rest",
     "a stream of the highest priority, with no partition"},
    {"idle_wait", bench_idle_wait, BENCH_CORE_SHARE, 50,
     "CPU time while a loop waits for a 2 s kernel", "cuStreamSynchronize"},
    {"bystander", bench_bystander, BENCH_US, 0.5,
     "the latency of a small upload, kernel and download while 1,000 streams wait in steps",
     "the same with none waiting"},
    {"io_parallel", bench_io_parallel, BENCH_MS, 0.8,
     "1,000 requests on a stream each: a 50 ms timer as a step, then an upload, kernel and "
     "download",
     "the timer first, then raw calls from its callback"},
    {"loop_lag", bench_loop_lag, BENCH_MS, 100,
     "the longest call among 100 new streams, 100 new executables and 5,000 launches, beside "
     "300 ms kernels",
     "the raw driver"},
    {"stream_churn", bench_stream_churn, BENCH_US, 5,
     "create and release a stream, with 1,000 alive", "cuStreamCreate and cuStreamDestroy"},
    {"compile_cached", bench_compile_cached, BENCH_MS, 20,
     "make a module from source and find its kernel, in a new process, with a warm cache",
     "loading NVRTC, compiling, cuModuleLoadData and cuModuleGetFunction"},
    {"cpu_barrier", bench_cpu_barrier, BENCH_NS, 10,
     "a thread's share of a barrier in a block of 256, always on the CPU device", "swapcontext"},
};

static const char usage[] =
    "Usage: weir-bench [OPTION...] [NAME...]\n"
    "\n"
    "Measures weir and the raw driver in alternating rounds, and reports the medians.\n"
    "A speedup above 1 means that weir is better. Without a NAME, all benchmarks run.\n"
    "\n"
    "  --json            print JSON, not a table\n"
    "  --device DEVICE   auto, cpu or cuda:N (default: $WEIR_DEVICE, else auto)\n"
    "  --copy-threads N  threads that copy ordinary memory (default: the library's choice)\n"
    "  --list            list the benchmarks\n"
    "  --help            show this text\n";

typedef struct request {
    weir_context_options options;
    const char *child_side; /* Set by compile_cached for its own processes. */
    bool is_json, is_selective, is_selected[COUNT_OF(entries)];
} request;

static _Noreturn void refuse(const char *problem, const char *word) {
    fprintf(stderr, "weir-bench: %s '%s'\n", problem, word);
    exit(EXIT_USAGE);
}

static _Noreturn void finish(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        bench_fail("could not write to stdout");
    exit(EXIT_SUCCESS);
}

static void list_entries(void) {
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        printf("%-14s %s; against %s\n", entries[i].name, entries[i].work, entries[i].baseline);
}

static uint32_t parse_threads(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_COPY_THREADS)
        refuse("--copy-threads takes 1 to 1024, not", text);
    return (uint32_t)count;
}

static size_t find_entry(const char *name) {
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (strcmp(entries[i].name, name) == 0)
            return i;
    refuse("--list shows no benchmark named", name);
}

static request parse_arguments(int argc, char **argv) {
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"copy-threads", required_argument, NULL, 't'},
                                          {"compile-child", required_argument, NULL, 'c'},
                                          {"list", no_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    request asked = {.options = WEIR_OPTIONS_INIT(weir_context_options)};
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'j': asked.is_json = true; break;
        case 'd': asked.options.device = optarg; break;
        case 't': asked.options.num_copy_threads = parse_threads(optarg); break;
        case 'c': asked.child_side = optarg; break;
        case 'l': list_entries(); finish();
        case 'h': fputs(usage, stdout); finish();
        default: exit(EXIT_USAGE); /* getopt has said why. */
        }
    }
    asked.is_selective = optind < argc;
    for (int i = optind; i < argc; i++)
        asked.is_selected[find_entry(argv[i])] = true;
    return asked;
}

int main(int argc, char **argv) {
    request asked = parse_arguments(argc, argv);
    weir_device_info device = WEIR_OPTIONS_INIT(weir_device_info);
    bench_open(&asked.options, &device);
    if (asked.child_side) {
        bench_compile_child(asked.child_side);
        bench_close();
        finish();
    }
    bench_load_kernels();
    bench.is_verbose = !asked.is_json;
    if (!asked.is_json)
        bench_print_heading(&device);

    bench_row rows[COUNT_OF(entries)] = {0};
    size_t num_rows = 0;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (asked.is_selective && !asked.is_selected[i])
            continue;
        bench_row *row = &rows[num_rows++];
        row->entry = &entries[i];
        bench_run(entries[i].name, entries[i].run, &row->result);
        if (!asked.is_json)
            bench_print_row(row);
    }
    if (asked.is_json)
        bench_print_json(&device, rows, num_rows);
    bench_close();
    finish();
}
