/* The ways in which NPP's calls can turn a clip into its tensor. They write only the pictures. */
#ifndef WEIR_BENCH_NPP_CHAIN_H
#define WEIR_BENCH_NPP_CHAIN_H

#include "clip.h"

/* From NV12 to small planes of red, green and blue. NPP cannot resize pairs of U and V. */
typedef enum npp_head {
    NPP_CONVERT_FIRST, /* To RGB at full size, resize, and split the channels. */
    NPP_SPLIT_FIRST,   /* To I420, resize each plane, and convert. */
    NPP_UNPACK_FIRST,  /* The same, but calls for packed 4:2:2 part U from V, and copy no luma. */
    NPP_NUM_HEADS
} npp_head;

/* From those bytes to normalised halves, for which NPP has no single call. */
typedef enum npp_tail {
    NPP_BY_FLOATS, /* Scale to floats, and convert those. */
    NPP_BY_TABLE,  /* Widen to 16 bits, and look the halves up. */
    NPP_NUM_TAILS
} npp_tail;

/* The branches take groups in turn. Each reuses its scratch, which can so stay in the L2 cache. */
typedef struct npp_chain {
    npp_head head;
    npp_tail tail;
    uint32_t group; /* Frames in each call, where NPP allows several. */
    uint32_t num_branches;
} npp_chain;

/* Returns NULL, or else why NPP cannot be used. */
const char *npp_chains_open(const clip *c, CUdeviceptr frames, CUdeviceptr tensor);
void npp_chains_close(void);

/* A graph of the chain. NULL, with the reason on stderr, if NPP or the capture refuses it. */
CUgraphExec npp_chain_build(npp_chain chain);
void npp_chain_describe(npp_chain chain, char *text, size_t size);

#endif
