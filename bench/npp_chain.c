#include "npp_chain.h"

#include <stdio.h>

#include "npp.h"

enum { LINEAR = 2, ROUND_TO_NEAREST = 0, NUM_COLOURS = 256, COLOUR_BITS = 8 };

/* NppiResizeBatchCXR. Here and below, an address on the device stands for NPP's pointer. */
typedef struct resize_job {
    CUdeviceptr src;
    int src_pitch;
    CUdeviceptr dst;
    int dst_pitch;
} resize_job;

typedef int resize_fn(CUdeviceptr, int, npp_size, npp_rect, CUdeviceptr, int, npp_size, npp_rect,
                      int, npp_context);
typedef int resize_batch_fn(npp_size, npp_rect, npp_size, npp_rect, int, CUdeviceptr, unsigned,
                            npp_context);
typedef int unpack_fn(CUdeviceptr, int, const CUdeviceptr *, int *, npp_size, npp_context);

static struct {
    int (*to_rgb)(const CUdeviceptr *, int, CUdeviceptr, int, npp_size, npp_context);
    int (*to_i420)(const CUdeviceptr *, int, const CUdeviceptr *, int *, npp_size, npp_context);
    unpack_fn *take_even, *take_odd;
    resize_fn *resize_plane, *resize_rgb;
    resize_batch_fn *resize_planes, *resize_rgbs;
    int (*to_planes)(CUdeviceptr, int, const CUdeviceptr *, int, npp_size, npp_context);
    int (*twist)(const CUdeviceptr *, int, npp_size, const float (*)[4], npp_context);
    int (*to_floats)(CUdeviceptr, int, CUdeviceptr, int, npp_size, float, float, npp_context);
    int (*to_halves)(CUdeviceptr, int, CUdeviceptr, int, npp_size, int, npp_context);
    int (*widen)(CUdeviceptr, int, CUdeviceptr, int, npp_size, npp_context);
    int (*look_up)(CUdeviceptr, int, CUdeviceptr, int, npp_size, CUdeviceptr, int, npp_context);
} npp;

static const struct {
    const char *library, *name;
    void *function;
} symbols[] = {
    {"nppicc", "nppiNV12ToRGB_709CSC_8u_P2C3R_Ctx", (void *)&npp.to_rgb},
    {"nppicc", "nppiNV12ToYUV420_8u_P2P3R_Ctx", (void *)&npp.to_i420},
    {"nppicc", "nppiYCbCr422_8u_C2P3R_Ctx", (void *)&npp.take_even},
    {"nppicc", "nppiCbYCr422ToYCbCr422_8u_C2P3R_Ctx", (void *)&npp.take_odd},
    {"nppig", "nppiResize_8u_C1R_Ctx", (void *)&npp.resize_plane},
    {"nppig", "nppiResize_8u_C3R_Ctx", (void *)&npp.resize_rgb},
    {"nppig", "nppiResizeBatch_8u_C1R_Ctx", (void *)&npp.resize_planes},
    {"nppig", "nppiResizeBatch_8u_C3R_Ctx", (void *)&npp.resize_rgbs},
    {"nppidei", "nppiCopy_8u_C3P3R_Ctx", (void *)&npp.to_planes},
    {"nppicc", "nppiColorTwist32f_8u_IP3R_Ctx", (void *)&npp.twist},
    {"nppidei", "nppiScale_8u32f_C1R_Ctx", (void *)&npp.to_floats},
    {"nppidei", "nppiConvert_32f16f_C1R_Ctx", (void *)&npp.to_halves},
    {"nppidei", "nppiConvert_8u16u_C1R_Ctx", (void *)&npp.widen},
    {"nppicc", "nppiLUTPalette_16u_C1R_Ctx", (void *)&npp.look_up},
};

/* Limited-range BT.709. */
static const float yuv_to_rgb[3][4] = {{1.164384F, 0, 1.792741F, -248.101F},
                                       {1.164384F, -0.213249F, -0.532909F, 76.878F},
                                       {1.164384F, 2.112402F, 0, -289.018F}};

static struct {
    const clip *clip;
    CUdeviceptr frames, tensor, scratch, tables;
    size_t area, small_area, scratch_per_frame;
    CUstream streams[CLIP_MAX_FRAMES];
    CUevent event;
    /* The batch calls read their jobs from the device, so each graph needs some of its own. */
    resize_job jobs[3 * CLIP_MAX_FRAMES];
    size_t num_jobs, num_chains;
    CUdeviceptr all_jobs;
    const char *refused; /* The first call of this chain that failed. */
    int status;
} s;

enum { MAX_CHAINS = 128 };

/* Some frames on their way through a branch. */
typedef struct group {
    size_t first, count;
    npp_context context;
    CUdeviceptr large;     /* 3 bytes for each pixel of the frames. */
    CUdeviceptr wide;      /* 4 bytes for each pixel of the pictures. */
    CUdeviceptr planes[3]; /* Each has one channel of all the pictures. */
} group;

static void note_status(int status, const char *call) {
    if (status >= 0 || s.refused) /* Positive ones are warnings. */
        return;
    s.refused = call;
    s.status = status;
}
#define NPP(g, call, ...) note_status(npp.call(__VA_ARGS__, (g)->context), #call)

static CUdeviceptr frame_of(const group *g, size_t index) {
    return s.frames + (g->first + index) * s.clip->frame_bytes;
}

/* `count` packed images, `src_step` bytes apart, to packed pictures. */
static void resize(const group *g, CUdeviceptr dst, CUdeviceptr src, size_t src_step, npp_size from,
                   int channels, size_t count) {
    const npp_size to = {(int)s.clip->side, (int)s.clip->rows};
    const npp_rect from_all = {0, 0, from.width, from.height}, to_all = {0, 0, to.width, to.height};
    const int src_pitch = from.width * channels, dst_pitch = to.width * channels;
    if (count == 1) {
        resize_fn *single = channels == 1 ? npp.resize_plane : npp.resize_rgb;
        note_status(
            single(src, src_pitch, from, from_all, dst, dst_pitch, to, to_all, LINEAR, g->context),
            "resize");
        return;
    }
    const CUdeviceptr jobs =
        s.all_jobs + s.num_chains * sizeof s.jobs + s.num_jobs * sizeof *s.jobs;
    for (size_t i = 0; i < count; i++)
        s.jobs[s.num_jobs++] = (resize_job){src + i * src_step, src_pitch,
                                            dst + i * s.small_area * (size_t)channels, dst_pitch};
    resize_batch_fn *batch = channels == 1 ? npp.resize_planes : npp.resize_rgbs;
    note_status(batch(from, from_all, to, to_all, LINEAR, jobs, (unsigned)count, g->context),
                "resize of a batch");
}

static npp_size stacked_pictures(const group *g) {
    return (npp_size){(int)s.clip->side, (int)(s.clip->rows * g->count)};
}

static void convert_first(const group *g) {
    const npp_size size = {(int)s.clip->width, (int)s.clip->height}, all = stacked_pictures(g);
    for (size_t i = 0; i < g->count; i++) {
        const CUdeviceptr nv12[2] = {frame_of(g, i), frame_of(g, i) + s.area};
        NPP(g, to_rgb, nv12, size.width, g->large + i * 3 * s.area, 3 * size.width, size);
    }
    resize(g, g->wide, g->large, 3 * s.area, size, 3, g->count);
    NPP(g, to_planes, g->wide, 3 * all.width, g->planes, all.width, all);
}

/* Leaves the frames' planes of U at the start of `large`, and then those of V. */
static void part_chroma(const group *g, npp_head head) {
    const size_t plane = s.area / 4, all = plane * g->count;
    const CUdeviceptr u = g->large, v = u + all, waste = v + all;
    if (head == NPP_UNPACK_FIRST) {
        /* A frame's whole chroma is one row. */
        const npp_size size = {(int)plane, (int)g->count};
        int pitches[3] = {size.width, size.width / 2, size.width / 2};
        const CUdeviceptr src = frame_of(g, 0) + s.area;
        const CUdeviceptr even[3] = {u, waste, waste + all / 2}, odd[3] = {v, even[1], even[2]};
        NPP(g, take_even, src, (int)s.clip->frame_bytes, even, pitches, size);
        NPP(g, take_odd, src, (int)s.clip->frame_bytes, odd, pitches, size);
        return;
    }
    const npp_size size = {(int)s.clip->width, (int)s.clip->height};
    int pitches[3] = {size.width, size.width / 2, size.width / 2};
    for (size_t i = 0; i < g->count; i++) {
        const CUdeviceptr nv12[2] = {frame_of(g, i), frame_of(g, i) + s.area};
        const CUdeviceptr i420[3] = {waste, u + i * plane, v + i * plane};
        NPP(g, to_i420, nv12, size.width, i420, pitches, size);
    }
}

static void resize_first(const group *g, npp_head head) {
    const npp_size size = {(int)s.clip->width, (int)s.clip->height}, all = stacked_pictures(g);
    part_chroma(g, head);
    resize(g, g->planes[1], g->large, s.area / 4, (npp_size){size.width / 2, size.height / 2}, 1,
           2 * g->count);
    resize(g, g->planes[0], frame_of(g, 0), s.clip->frame_bytes, size, 1, g->count);
    NPP(g, twist, g->planes, all.width, all, yuv_to_rgb);
}

/* A picture is contiguous in the tensor, so it counts as one row, and a call serves the group. */
static void normalise(const group *g, npp_tail tail, size_t channel) {
    const size_t row_bytes = sizeof(uint16_t) * s.clip->side,
                 plane_bytes = row_bytes * s.clip->side;
    const CUdeviceptr dst =
        s.tensor + (3 * g->first + channel) * plane_bytes + s.clip->top * row_bytes;
    const npp_size size = {(int)s.small_area, (int)g->count};
    const int dst_pitch = (int)(3 * plane_bytes);
    if (tail == NPP_BY_FLOATS) {
        NPP(g, to_floats, g->planes[channel], size.width, g->wide, 4 * size.width, size,
            clip_normalise(0, channel), clip_normalise(255, channel));
        NPP(g, to_halves, g->wide, 4 * size.width, dst, dst_pitch, size, ROUND_TO_NEAREST);
    } else {
        NPP(g, widen, g->planes[channel], size.width, g->wide, 2 * size.width, size);
        NPP(g, look_up, g->wide, 2 * size.width, dst, dst_pitch, size,
            s.tables + channel * NUM_COLOURS * sizeof(uint16_t), COLOUR_BITS);
    }
}

static void enqueue_group(npp_chain chain, size_t index) {
    const size_t branch = index % chain.num_branches, count = chain.group;
    group g = {index * count, count, bench_npp_context(s.streams[branch]),
               .large = s.scratch + branch * count * s.scratch_per_frame};
    g.wide = g.large + count * 3 * s.area;
    for (size_t i = 0; i < 3; i++)
        g.planes[i] = g.wide + count * (4 + i) * s.small_area;
    if (chain.head == NPP_CONVERT_FIRST)
        convert_first(&g);
    else
        resize_first(&g, chain.head);
    for (size_t channel = 0; channel < 3; channel++)
        normalise(&g, chain.tail, channel);
}

/* A failure here comes of a broken capture, whose end reports it. */
static void order(CUstream earlier, CUstream later) {
    if (bench.cu->EventRecordWithFlags(s.event, earlier, 0) == CUDA_SUCCESS)
        bench.cu->StreamWaitEvent(later, s.event, 0);
}

static void upload(CUdeviceptr dst, const void *src, size_t size) {
    CU(MemcpyAsync, dst, (CUdeviceptr)(uintptr_t)src, size, bench.raw);
    CU(StreamSynchronize, bench.raw);
}

CUgraphExec npp_chain_build(npp_chain chain) {
    if (s.num_chains == MAX_CHAINS || chain.num_branches == 0)
        bench_fail("a chain of NPP calls needs a branch, and there can be %d", MAX_CHAINS);
    s.refused = NULL;
    s.num_jobs = 0;
    CU(StreamBeginCapture, bench.raw, CU_STREAM_CAPTURE_MODE_RELAXED);
    for (size_t i = 0; i < chain.num_branches; i++)
        order(bench.raw, s.streams[i]);
    for (size_t i = 0; i < s.clip->num_frames / chain.group; i++)
        enqueue_group(chain, i);
    for (size_t i = 0; i < chain.num_branches; i++)
        order(s.streams[i], bench.raw);
    CUgraph graph = NULL;
    const CUresult ended = bench.cu->StreamEndCapture(bench.raw, &graph);
    if (ended != CUDA_SUCCESS)
        note_status(-(int)ended, "capture");
    upload(s.all_jobs + s.num_chains++ * sizeof s.jobs, s.jobs, sizeof s.jobs);

    CUgraphExec exec = NULL;
    if (s.refused) {
        char name[96];
        npp_chain_describe(chain, name, sizeof name);
        fprintf(stderr, "weir-bench: %s: its %s failed with %d\n", name, s.refused, s.status);
    } else {
        CU(GraphInstantiateWithFlags, &exec, graph, 0);
    }
    if (ended == CUDA_SUCCESS)
        CU(GraphDestroy, graph);
    return exec;
}

void npp_chain_describe(npp_chain chain, char *text, size_t size) {
    static const char *const heads[] = {"convert, resize", "split, resize planes, convert",
                                        "unpack, resize planes, convert"};
    snprintf(text, size, "NPP: %s, %s; groups of %u, %u at once", heads[chain.head],
             chain.tail == NPP_BY_FLOATS ? "scale" : "look up", chain.group, chain.num_branches);
}

const char *npp_chains_open(const clip *c, CUdeviceptr frames, CUdeviceptr tensor) {
    static char lack[96];
    if (!bench_npp_load())
        return "libnppig was not found";
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (!bench_npp_find(symbols[i].library, symbols[i].name, symbols[i].function)) {
            snprintf(lack, sizeof lack, "%s was not found in lib%s", symbols[i].name,
                     symbols[i].library);
            return lack;
        }
    s.clip = c;
    s.frames = frames;
    s.tensor = tensor;
    s.num_chains = 0;
    s.area = (size_t)c->width * c->height;
    s.small_area = (size_t)c->side * c->rows;
    s.scratch_per_frame = 3 * s.area + 7 * s.small_area;
    CU(MemAlloc, &s.scratch, c->num_frames * s.scratch_per_frame);
    CU(MemAlloc, &s.all_jobs, MAX_CHAINS * sizeof s.jobs);
    CU(EventCreate, &s.event, CU_EVENT_DISABLE_TIMING);
    for (size_t i = 0; i < COUNT_OF(s.streams); i++)
        s.streams[i] = bench_raw_stream();

    uint16_t tables[3][NUM_COLOURS];
    for (size_t channel = 0; channel < 3; channel++)
        for (size_t i = 0; i < NUM_COLOURS; i++)
            tables[channel][i] = clip_to_half(clip_normalise((float)i, channel));
    CU(MemAlloc, &s.tables, sizeof tables);
    upload(s.tables, tables, sizeof tables);
    return NULL;
}

void npp_chains_close(void) {
    for (size_t i = 0; i < COUNT_OF(s.streams); i++)
        CU(StreamDestroy, s.streams[i]);
    CU(EventDestroy, s.event);
    CU(MemFree, s.tables);
    CU(MemFree, s.all_jobs);
    CU(MemFree, s.scratch);
}
