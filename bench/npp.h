/* NPP, loaded at run time so that building needs no NPP. */
#ifndef WEIR_BENCH_NPP_H
#define WEIR_BENCH_NPP_H

#include "bench.h"

/* The layouts of NppiSize, NppiRect and NppStreamContext. */
typedef struct npp_size {
    int width, height;
} npp_size;

typedef struct npp_rect {
    int x, y, width, height;
} npp_rect;

typedef struct npp_context {
    CUstream stream;
    int device, num_sms, threads_per_sm, threads_per_block;
    size_t shared_bytes;
    int major, minor;
    unsigned stream_flags;
    int reserved;
} npp_context;

/* Comes first. False if it is not installed. */
bool bench_npp_load(void);

/* Sets the function pointer at `function`, from a library such as "nppig". False if it is NULL. */
bool bench_npp_find(const char *library, const char *name, void *function);
npp_context bench_npp_context(CUstream stream);

/* Halves packed RGBA8 pixels with NPP's super-sampling, which takes the mean of each 2 x 2. */
void bench_npp_halve(CUstream stream, CUdeviceptr dst, CUdeviceptr src, int dst_width,
                     int dst_height);

#endif
