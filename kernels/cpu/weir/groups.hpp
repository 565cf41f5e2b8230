/* Cooperative groups: blocks, grids, tiles and coalesced groups. */
#ifndef WEIR_CPU_GROUPS_HPP
#define WEIR_CPU_GROUPS_HPP

namespace cooperative_groups {

/* Any group is the threads that one wait joins, and the caller's rank among them. */
class thread_group {
  public:
    thread_group(weir_cpu_scope scope, unsigned which, unsigned long long size,
                 unsigned long long rank)
        : scope_(scope), which_(which), size_(size), rank_(rank) {
    }
    void sync() const {
        weir::cpu::wait(scope_, which_);
    }
    unsigned long long size() const {
        return size_;
    }
    unsigned long long num_threads() const {
        return size_;
    }
    unsigned long long thread_rank() const {
        return rank_;
    }

    weir_cpu_scope scope_;
    unsigned which_;
    unsigned long long size_, rank_;
};

class thread_block : public thread_group {
  public:
    thread_block() : thread_group(WEIR_CPU_BLOCK, 0, size(), thread_rank()) {
    }
    static void sync() {
        weir::cpu::wait(WEIR_CPU_BLOCK, 0);
    }
    static unsigned size() {
        return blockDim.x * blockDim.y * blockDim.z;
    }
    static unsigned num_threads() {
        return size();
    }
    static unsigned thread_rank() {
        return weir::cpu::thread_rank();
    }
    static dim3 group_index() {
        return blockIdx;
    }
    static dim3 thread_index() {
        return threadIdx;
    }
    static dim3 group_dim() {
        return blockDim;
    }
    static dim3 dim_threads() {
        return blockDim;
    }
};

class grid_group : public thread_group {
  public:
    grid_group()
        : thread_group(WEIR_CPU_GRID, 0, num_blocks() * thread_block::size(),
                       block_rank() * thread_block::size() + thread_block::thread_rank()) {
    }
    static bool is_valid() {
        return weir::cpu::block->is_cooperative;
    }
    static unsigned long long num_blocks() {
        return (unsigned long long)gridDim.x * gridDim.y * gridDim.z;
    }
    static unsigned long long block_rank() {
        return ((unsigned long long)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    }
    static dim3 block_index() {
        return blockIdx;
    }
    static dim3 thread_index() {
        return dim3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                    blockIdx.z * blockDim.z + threadIdx.z);
    }
    static dim3 dim_threads() {
        return dim3(gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z);
    }
    static dim3 dim_blocks() {
        return gridDim;
    }
    static dim3 group_dim() {
        return gridDim;
    }
};

/* A group inside a block, which is one of several that its parent was split into. */
class block_part : public thread_group {
  public:
    /* Lanes of one warp. */
    explicit block_part(unsigned mask)
        : thread_group(WEIR_CPU_LANES, mask, __popc(mask),
                       __popc(mask & ((1U << weir::cpu::lane()) - 1))) {
    }
    /* The caller's run of `count` threads of `parent`. */
    block_part(const thread_group &parent, unsigned count)
        : block_part(count > 32 ? ~0U : take_lanes(parent, count)) {
        if (count > 32)
            *(thread_group *)this = {WEIR_CPU_TILE, count / 32, count, parent.rank_ % count};
        meta_rank_ = (unsigned)(parent.rank_ / count);
        meta_size_ = (unsigned)((parent.size_ + count - 1) / count);
    }

    unsigned size() const {
        return (unsigned)size_;
    }
    unsigned num_threads() const {
        return size();
    }
    unsigned thread_rank() const {
        return (unsigned)rank_;
    }
    unsigned meta_group_rank() const {
        return meta_rank_;
    }
    unsigned meta_group_size() const {
        return meta_size_;
    }

    template <class T> T shfl(T value, unsigned rank) const {
        if (scope_ == WEIR_CPU_LANES)
            return weir::cpu::shuffle(which_, value, nth_lane(which_, rank % size()));
        /* Warps swap values through memory, of which a host thread's one block needs one copy. */
        static thread_local auto *slots = (T *)weir::cpu::block->new_shared(1024 * sizeof(T));
        T *own = slots + weir::cpu::thread_rank();
        memcpy((void *)own, &value, sizeof value);
        sync();
        memcpy((void *)&value, own - rank_ + rank % size(), sizeof value);
        sync();
        return value;
    }
    template <class T> T shfl_up(T value, unsigned by) const {
        return shfl(value, thread_rank() >= by ? thread_rank() - by : thread_rank());
    }
    template <class T> T shfl_down(T value, unsigned by) const {
        return shfl(value, thread_rank() + by < size() ? thread_rank() + by : thread_rank());
    }
    template <class T> T shfl_xor(T value, unsigned bits) const {
        return shfl(value, (thread_rank() ^ bits) < size() ? thread_rank() ^ bits : thread_rank());
    }
    int any(int predicate) const {
        if (scope_ == WEIR_CPU_LANES)
            return __any_sync(which_, predicate);
        int found = __any_sync(~0U, predicate);
        for (unsigned by = 32; by < size(); by *= 2)
            found |= shfl_xor(found, by);
        return found;
    }
    int all(int predicate) const {
        return !any(!predicate);
    }
    unsigned ballot(int predicate) const {
        return to_ranks(__ballot_sync(which_, predicate));
    }
    template <class T> unsigned match_any(T value) const {
        return to_ranks(__match_any_sync(which_, value));
    }
    template <class T> unsigned match_all(T value, int &is_same) const {
        return to_ranks(__match_all_sync(which_, value, &is_same));
    }

    unsigned meta_rank_ = 0, meta_size_ = 1;

  private:
    /* `mask` without its lowest `count` lanes. */
    static unsigned skip_lanes(unsigned mask, unsigned count) {
        for (; count && mask; count--)
            mask &= mask - 1;
        return mask;
    }
    static unsigned nth_lane(unsigned mask, unsigned rank) {
        return mask == ~0U ? rank : __ffs((int)skip_lanes(mask, rank)) - 1;
    }
    static unsigned take_lanes(const thread_group &parent, unsigned count) {
        const bool is_in_warp = parent.scope_ == WEIR_CPU_LANES;
        const unsigned rank = is_in_warp ? (unsigned)parent.rank_ : weir::cpu::lane();
        const unsigned from = skip_lanes(is_in_warp ? parent.which_ : ~0U, rank / count * count);
        return from & ~skip_lanes(from, count);
    }
    unsigned to_ranks(unsigned lanes) const {
        unsigned ranks = 0;
        for (unsigned rest = which_, rank = 0; rest; rest &= rest - 1, rank++)
            ranks |= (unsigned)((lanes & rest & -rest) != 0) << rank;
        return ranks;
    }
};

class coalesced_group : public block_part {
  public:
    using block_part::block_part;
    coalesced_group(const block_part &part) : block_part(part) {
    }
};

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public block_part {
  public:
    explicit thread_block_tile(const thread_group &parent) : block_part(parent, Size) {
    }
    static constexpr unsigned size() {
        return Size;
    }
    static constexpr unsigned num_threads() {
        return Size;
    }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size> {
  public:
    using thread_block_tile<Size>::thread_block_tile;
};

/* What a GPU's tiles of several warps swap values through. */
template <unsigned MostThreads = 1024> struct block_tile_memory { char unused; };

inline thread_block this_thread_block() {
    return {};
}

template <unsigned MostThreads> thread_block this_thread_block(block_tile_memory<MostThreads> &) {
    return {};
}

inline grid_group this_grid() {
    return {};
}

inline thread_block_tile<1> this_thread() {
    return thread_block_tile<1>(thread_block());
}

inline coalesced_group coalesced_threads(unsigned line = __builtin_LINE()) {
    return coalesced_group(__activemask(line));
}

template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
    static_assert(Size && Size <= 1024 && !(Size & (Size - 1)), "a tile's size is a power of two");
    return thread_block_tile<Size, Parent>(parent);
}

inline coalesced_group tiled_partition(const thread_group &parent, unsigned size) {
    return {parent, size};
}

template <class Label> coalesced_group labeled_partition(const block_part &parent, Label label) {
    coalesced_group part(__match_any_sync(parent.which_, label));
    const unsigned leaders = __ballot_sync(parent.which_, part.thread_rank() == 0);
    part.meta_rank_ = __popc(leaders & ((part.which_ & -part.which_) - 1));
    part.meta_size_ = __popc(leaders);
    return part;
}

inline coalesced_group binary_partition(const block_part &parent, bool predicate) {
    coalesced_group part(__match_any_sync(parent.which_, predicate));
    const bool is_whole = part.which_ == parent.which_;
    part.meta_rank_ = is_whole ? 0 : predicate;
    part.meta_size_ = is_whole ? 1 : 2;
    return part;
}

template <class Group> void sync(const Group &group) {
    group.sync();
}

template <class Group> auto thread_rank(const Group &group) {
    return group.thread_rank();
}

template <class Group> auto group_size(const Group &group) {
    return group.size();
}

} // namespace cooperative_groups

#include "collectives.hpp"

#endif
