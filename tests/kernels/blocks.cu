/* Threads that work together. */
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "check.cuh"

namespace cg = cooperative_groups;

__device__ unsigned own_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__shared__ unsigned of_the_file;

__device__ __noinline__ unsigned *of_a_function() {
    static __shared__ unsigned words[1024];
    return words;
}

/* Each kind of shared memory is its own, and belongs to one block. */
__global__ void shared_memory(unsigned *result) {
    extern __shared__ unsigned dynamic[];
    __shared__ unsigned first[1024], second[32][33];
    alignas(16) volatile __shared__ struct { unsigned words[1024]; } third;
    const unsigned rank = own_rank(), count = blockDim.x * blockDim.y * blockDim.z;
    const auto read = [=](unsigned i) { return first[i]; };
    for (unsigned round = 0; round < 3; round++) {
        const unsigned salt = 10000 * (blockIdx.x + round), other = count - 1 - rank;
        dynamic[rank] = salt + rank;
        first[rank] = salt + rank + 1;
        second[rank / 32][rank % 32] = salt + rank + 2;
        third.words[rank] = salt + rank + 3;
        of_a_function()[rank] = salt + rank + 4;
        if (rank == count - 1)
            of_the_file = salt;
        __syncthreads();
        CHECK(own_rank() == rank && of_the_file == salt && dynamic[other] == salt + other);
        CHECK(read(other) == salt + other + 1 &&
              second[other / 32][other % 32] == salt + other + 2);
        CHECK(third.words[other] == salt + other + 3 && of_a_function()[other] == salt + other + 4);
        __syncthreads();
    }
    CHECK(__syncthreads_count(rank % 2) == (int)count / 2);
    CHECK(__syncthreads_or(rank == count - 1) && !__syncthreads_or(0));
    CHECK(__syncthreads_and(1) && !__syncthreads_and(rank));
}

/* In blocks of 100. */
__global__ void early_return(unsigned *result) {
    __shared__ unsigned seen[100];
    if (threadIdx.x < 10 || threadIdx.x >= 70)
        return;
    seen[threadIdx.x] = threadIdx.x;
    __syncthreads();
    CHECK(seen[79 - threadIdx.x] == 79 - threadIdx.x);
}

/* In blocks of 80, whose last warp is half full. */
__global__ void warps(unsigned *result) {
    const unsigned me = threadIdx.x, lane = me % 32, all = me < 64 ? ~0U : 0xffff;
    CHECK(__shfl_sync(all, me, 3) == me - lane + 3 && __shfl_sync(all, me, 9, 8) == me / 8 * 8 + 1);
    CHECK(__shfl_up_sync(all, me, 2, 16) == (lane % 16 < 2 ? me : me - 2));
    CHECK(__shfl_down_sync(all, 0.5 * me, 5, 16) == 0.5 * (lane % 16 > 10 ? me : me + 5));
    CHECK(__shfl_xor_sync(all, (long long)me << 40, 4) == (long long)(me ^ 4) << 40);
    CHECK(__ballot_sync(all, lane % 4 == 1) == (0x22222222 & all));
    CHECK(__any_sync(all, lane == 5) && !__all_sync(all, lane) && __all_sync(all, 7));
    CHECK(__match_any_sync(all, lane / 4) == 0xfU << lane / 4 * 4);
    /* Two halves that take different paths, with different numbers of shuffles. */
    const unsigned half = (lane % 2 ? 0xaaaaaaaa : 0x55555555) & all;
    if (lane % 2) {
        CHECK(__shfl_sync(half, me, 1) == me - lane + 1);
        CHECK(__shfl_xor_sync(half, me, 2) == (me ^ 2));
    } else {
        CHECK(__ballot_sync(half, 1) == half);
    }
    __syncwarp(all);
    CHECK(__shfl_sync(all, me + 1, 0) == me - lane + 1);
}

struct totals {
    int sum, least, most;
    unsigned bits, ring, down, lock, guarded;
    unsigned long long wide;
    float single;
    double twice;
};

__global__ void atomics(totals *t) {
    const int id = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    atomicAdd(&t->sum, 3);
    atomicSub(&t->sum, 1);
    atomicMin(&t->least, -id);
    atomicMax_system(&t->most, id);
    atomicOr(&t->bits, 1U << id % 8);
    atomicInc(&t->ring, 6);
    atomicDec(&t->down, 6);
    atomicAdd(&t->wide, 1ULL << 32);
    atomicAdd(&t->single, 0.5f);
    atomicAdd(&t->twice, 0.25);
    if (threadIdx.x)
        return;
    while (atomicCAS(&t->lock, 0, 1) != 0)
        __nanosleep(100);
    __threadfence();
    *(volatile unsigned *)&t->guarded = *(volatile unsigned *)&t->guarded + 1;
    __threadfence();
    atomicExch(&t->lock, 0);
}

/* The first thread waits for the last. */
__global__ void spin(unsigned *result) {
    __shared__ unsigned flag;
    if (threadIdx.x == 0)
        flag = 0;
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1)
        atomicExch(&flag, 5);
    while (threadIdx.x == 0 && atomicAdd(&flag, 0) == 0)
        __nanosleep(100);
    CHECK(threadIdx.x != 0 || atomicAdd(&flag, 0) == 5);
}

__device__ int sum_in_memory(cg::thread_group group, int *slots, int value) {
    slots[group.thread_rank()] = value;
    group.sync();
    int sum = 0;
    for (unsigned i = 0; i < group.size(); i++)
        sum += slots[i];
    cg::sync(group);
    return sum;
}

/* In blocks of 16 x 16. */
__global__ void groups(unsigned *result) {
    __shared__ cg::block_tile_memory<256> scratch;
    __shared__ int slots[256];
    const cg::thread_block block = cg::this_thread_block(scratch);
    const int me = (int)block.thread_rank();
    CHECK(me == (int)own_rank() && block.size() == 256 && block.group_index().x == blockIdx.x);
    CHECK(sum_in_memory(block, slots, 2) == 512);
    CHECK(sum_in_memory(cg::tiled_partition(block, 16), slots + (me - me % 16), me % 16) == 120);

    const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    const auto quad = cg::tiled_partition<4>(warp);
    CHECK(warp.meta_group_rank() == me / 32 && warp.meta_group_size() == 8);
    CHECK(quad.meta_group_rank() == me % 32 / 4 && quad.thread_rank() == me % 4);
    CHECK(quad.shfl(make_float4(0, 0, 0, (float)me), 3).w == (float)(me | 3));
    CHECK(quad.ballot(me % 2) == 0xa && quad.any(me % 4 == 2) && !quad.all(me % 4));
    CHECK(warp.shfl_down(me, 1) == (me % 32 == 31 ? me : me + 1));
    CHECK(cg::reduce(warp, me % 32, cg::plus<int>()) == 496);
    CHECK(cg::reduce(quad, (float)me, cg::greater<float>()) == (float)(me | 3));
    CHECK(cg::inclusive_scan(quad, 2) == 2 * (me % 4 + 1));
    CHECK(cg::exclusive_scan(warp, 1, cg::plus<int>()) == me % 32);

    const auto wide = cg::tiled_partition<128>(block);
    CHECK(cg::reduce(wide, me % 128, cg::plus<int>()) == 8128);
    if (wide.meta_group_rank() == 1)
        CHECK(wide.shfl(me, 70) == 198 && wide.any(me == 255));

    const cg::coalesced_group third = cg::labeled_partition(warp, me % 32 % 3);
    CHECK(third.size() == (me % 32 % 3 == 2 ? 10 : 11) && third.thread_rank() == me % 32 / 3);
    CHECK(cg::reduce(third, 1, cg::plus<int>()) == (int)third.size());
    CHECK(third.shfl(me % 32, 1) == me % 32 % 3 + 3);
    if (me % 5 == 0) {
        /* How many lanes are together is the device's choice. */
        const cg::coalesced_group some = cg::coalesced_threads();
        CHECK(some.all(me % 5 == 0) && cg::reduce(some, 1, cg::plus<int>()) == (int)some.size());
    }
}

/* Each round, every thread takes its word from the other end of the grid. */
__global__ void whole_grid(unsigned *result, unsigned *words) {
    const cg::grid_group grid = cg::this_grid();
    const unsigned me = (unsigned)grid.thread_rank(), other = (unsigned)grid.size() - 1 - me;
    for (unsigned round = 0; round < 3; round++) {
        words[me] = me + round;
        grid.sync();
        CHECK(words[other] == other + round);
        cg::sync(grid);
    }
}

/* These are wrong. What a GPU does with them is undefined. */

__global__ void skipped_barrier(unsigned first, unsigned end) {
    if (threadIdx.x >= first && threadIdx.x < end)
        __syncthreads();
}

__global__ void two_barriers(unsigned *words) {
    if (threadIdx.x < 32) {
        __syncthreads();
    } else {
        words[0] = 1;
        __syncthreads();
    }
}

__global__ void skipped_shuffle(unsigned *words) {
    if (threadIdx.x >= 36 && threadIdx.x < 40)
        words[0] = __shfl_sync(~0U, threadIdx.x, 0);
    __syncthreads();
}

__global__ void skipped_grid_barrier(unsigned absent) {
    if (blockIdx.x != absent)
        cg::this_grid().sync();
}
