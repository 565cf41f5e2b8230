/*
 * A block's threads: their indices, the loop that runs them, barriers and shared memory.
 *
 * A host thread runs one block at a time. Its kernel threads run one after another, until the first
 * has to wait for others. Only then does the library give each of them a fiber.
 */
#ifndef WEIR_CPU_THREADS_HPP
#define WEIR_CPU_THREADS_HPP

#include <weir/kernel/abi.h>

/*
 * Nothing takes the address of these, so the compiler knows that a kernel's stores miss them. The
 * alignment avoids a fault of LeakSanitizer's, which misreads some less aligned blocks of TLS.
 */
alignas(64) static thread_local uint3 threadIdx;
static thread_local uint3 blockIdx;
static thread_local dim3 blockDim;
static thread_local dim3 gridDim;
static constexpr int warpSize = 32;

namespace weir {
namespace cpu {

static thread_local const weir_cpu_block *block;
static thread_local bool has_waited;
static thread_local bool is_at_end; /* Set at a kernel's closing brace, and not by a `return`. */

/* Keeps a parameter out of template deduction, so that its argument is converted. */
template <class T> using as = typename std::enable_if<true, T>::type;

template <class To, class From> inline To bits_as(From from) {
    To to{};
    memcpy((void *)&to, (const void *)&from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

static inline unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

static inline void report_end() {
    if (is_at_end)
        block->skip_barriers();
    is_at_end = false;
}

static inline const weir_cpu_votes &wait(weir_cpu_scope scope, unsigned which, uint64_t value = 0) {
    const uint3 own = threadIdx;
    report_end();
    has_waited = true;
    const weir_cpu_votes *votes = block->wait(scope, which, value, thread_rank());
    threadIdx = own;
    return *votes;
}

template <class Body, class... Params>
static inline void run_threads(const weir_cpu_block *b, Params... params) {
    const dim3 size(b->block_size[0], b->block_size[1], b->block_size[2]);
    uint3 at = {0, 0, 0};
    has_waited = b->has_waited;
    if (has_waited) {
        const unsigned row = b->first_thread / size.x;
        at = {b->first_thread % size.x, row % size.y, row / size.y};
    } else {
        block = b;
        blockIdx = {b->block_index[0], b->block_index[1], b->block_index[2]};
        blockDim = size;
        gridDim = dim3(b->grid_size[0], b->grid_size[1], b->grid_size[2]);
        is_at_end = false;
    }
    for (; at.z < size.z; at.z++, at.y = 0) {
        for (; at.y < size.y; at.y++, at.x = 0) {
            threadIdx = at;
            for (; at.x < size.x; at.x++) {
                threadIdx.x = at.x;
                Body::weir_run(params...);
                if (has_waited)
                    return report_end();
            }
        }
    }
}

/* An argument's bytes may be less aligned than its type. */
template <class T> struct argument {
    alignas(T) char bytes[sizeof(T)];
    explicit argument(const void *from) {
        memcpy(bytes, from, sizeof bytes);
    }
    T &get() {
        return *reinterpret_cast<T *>(bytes);
    }
};

/* What the library calls a kernel through. `Body::weir_run` is the kernel's code. */
template <class Body, class Function = decltype(&Body::weir_params)> struct kernel;
template <class Body, class... Params> struct kernel<Body, void (*)(Params...)> {
    static constexpr uint32_t sizes[] = {sizeof(Params)..., 0};

    template <size_t... I>
    static void unpack(const weir_cpu_block *b, void **args, std::index_sequence<I...>) {
        run_threads<Body>(b, argument<Params>(args[I]).get()...);
    }
    static void run(const weir_cpu_block *b, void **args) {
        unpack(b, args, std::index_sequence_for<Params...>());
    }
};

/* These take the arguments of __launch_bounds__ and __cluster_dims__. */
constexpr uint32_t most_threads(uint32_t threads, uint32_t = 0, uint32_t = 0) {
    return threads;
}
constexpr dim3 cluster_of(uint32_t x = 0, uint32_t y = 1, uint32_t z = 1) {
    return x ? dim3(x, y, z) : dim3(0, 0, 0);
}

template <class Body> constexpr weir_cpu_kernel describe(uint32_t threads, dim3 cluster) {
    return {nullptr,
            nullptr,
            kernel<Body>::run,
            kernel<Body>::sizes,
            nullptr,
            threads,
            {cluster.x, cluster.y, cluster.z}};
}

/* A constant lies in read-only memory, so a copy to it has to go to a duplicate. */
template <class T> constexpr weir_cpu_global describe_variable(T &variable, uint64_t index) {
    return {
        const_cast<const void *>(static_cast<const volatile void *>(__builtin_addressof(variable))),
        sizeof variable, std::is_const<T>::value ? index : WEIR_CPU_IN_PLACE};
}

/* Takes the place of each `asm` statement, so that only one that is compiled is an error. */
__attribute__((error("the CPU device cannot run inline PTX"))) void inline_ptx();

} // namespace cpu
} // namespace weir

extern "C" void weir_cpu_assert_fail(const char *text, const char *file, unsigned line,
                                     const char *) noexcept {
    weir::cpu::block->fail_assert(text, file, line);
    __builtin_unreachable();
}

WEIR_BUILTIN void __syncthreads(unsigned line = __builtin_LINE()) {
    weir::cpu::wait(WEIR_CPU_BLOCK, line);
}

WEIR_BUILTIN int __syncthreads_count(int predicate, unsigned line = __builtin_LINE()) {
    return (int)weir::cpu::wait(WEIR_CPU_BLOCK, line, predicate != 0).num_true;
}

WEIR_BUILTIN int __syncthreads_or(int predicate, unsigned line = __builtin_LINE()) {
    return __syncthreads_count(predicate, line) != 0;
}

WEIR_BUILTIN int __syncthreads_and(int predicate, unsigned line = __builtin_LINE()) {
    return __syncthreads_count(!predicate, line) == 0;
}

WEIR_BUILTIN void __nanosleep(unsigned nanoseconds) {
    weir::cpu::block->sleep_ns(nanoseconds < 1000000 ? nanoseconds : 1000000);
    weir::cpu::wait(WEIR_CPU_YIELD, 0);
}

/* The copy is made at once, so there is nothing to wait for. */
WEIR_BUILTIN void __pipeline_memcpy_async(void *to, const void *from, size_t size,
                                          size_t num_zeroes = 0) {
    memcpy(to, from, size - num_zeroes);
    memset((char *)to + size - num_zeroes, 0, num_zeroes);
}

WEIR_BUILTIN void __pipeline_commit() {
}

WEIR_BUILTIN void __pipeline_wait_prior(size_t) {
}

WEIR_BUILTIN void __trap() {
    weir::cpu::block->trap();
}

/* The clock ticks once in a nanosecond. clock() would give the process's CPU time. */
WEIR_BUILTIN long long clock64() {
    return (long long)weir::cpu::block->time_ns();
}

/* The handle is the value's address. */
WEIR_BUILTIN void cudaGraphSetConditional(cudaGraphConditionalHandle handle, unsigned value) {
    __atomic_store_n((uint32_t *)(uintptr_t)handle, value, __ATOMIC_RELAXED);
}

#endif
