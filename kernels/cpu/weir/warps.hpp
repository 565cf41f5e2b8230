/* Shuffles, votes and reductions. In each, a warp's lanes wait for each other and swap values. */
#ifndef WEIR_CPU_WARPS_HPP
#define WEIR_CPU_WARPS_HPP

namespace weir {
namespace cpu {

static inline unsigned lane() {
    return thread_rank() % 32;
}

/*
 * Any plain type, eight bytes at a time. What a lane that is not there gives is undefined, but sums
 * over part of a warp commonly count on zero.
 */
template <class T> inline T shuffle(unsigned mask, T value, unsigned source) {
    for (size_t at = 0; at < sizeof value; at += 8) {
        const size_t size = sizeof value - at < 8 ? sizeof value - at : 8;
        uint64_t word = 0;
        memcpy(&word, (char *)&value + at, size);
        const weir_cpu_votes &votes = wait(WEIR_CPU_LANES, mask, word);
        word = (votes.lanes & mask) >> source & 1 ? votes.values[source] : 0;
        memcpy((char *)&value + at, &word, size);
    }
    return value;
}

/* The lanes of `mask` that have not exited, and those of them that brought `wanted`. */
struct poll {
    unsigned present, agreeing;
};

static inline poll count_votes(const weir_cpu_votes &votes, unsigned mask, uint64_t wanted) {
    poll result = {votes.lanes & mask, 0};
    for (unsigned i = 0; i < 32; i++)
        result.agreeing |= (unsigned)(votes.values[i] == wanted) << i;
    result.agreeing &= result.present;
    return result;
}

static inline poll vote(unsigned mask, uint64_t value, uint64_t wanted) {
    return count_votes(wait(WEIR_CPU_LANES, mask, value), mask, wanted);
}

template <class T, class Combine> inline T reduce_lanes(unsigned mask, T value, Combine combine) {
    const weir_cpu_votes &votes = wait(WEIR_CPU_LANES, mask, (uint32_t)value);
    for (unsigned rest = votes.lanes & mask & ~(1U << lane()); rest; rest &= rest - 1)
        value = combine(value, (T)votes.values[__builtin_ctz(rest)]);
    return value;
}

/* CUDA has no shuffles of types below int, so those are promoted. */
template <class T, bool = std::is_integral<T>::value> struct promoted { using type = T; };
template <class T> struct promoted<T, true> { using type = decltype(+T()); };
template <class T> using shuffled = typename promoted<T>::type;

} // namespace cpu
} // namespace weir

WEIR_BUILTIN void __syncwarp(unsigned mask = ~0U) {
    weir::cpu::wait(WEIR_CPU_LANES, mask);
}

/* The lanes that have come to the same line. */
WEIR_BUILTIN unsigned __activemask(unsigned line = __builtin_LINE()) {
    return weir::cpu::count_votes(weir::cpu::wait(WEIR_CPU_ACTIVE, 0, line), ~0U, line).agreeing;
}

#define WEIR_SHUFFLE(name, Operand, source)                                                        \
    template <class T>                                                                             \
    inline weir::cpu::shuffled<T> name(unsigned mask, T value, Operand operand, int width = 32) {  \
        const unsigned own = weir::cpu::lane(), by = (unsigned)operand % 32;                       \
        const unsigned first = own & ~(unsigned)(width - 1), end = first + (unsigned)width;        \
        return weir::cpu::shuffle<weir::cpu::shuffled<T>>(mask, value, source);                    \
    }
WEIR_SHUFFLE(__shfl_sync, int, first + by % (end - first))
WEIR_SHUFFLE(__shfl_up_sync, unsigned, own >= first + by ? own - by : own)
WEIR_SHUFFLE(__shfl_down_sync, unsigned, own + by < end ? own + by : own)
WEIR_SHUFFLE(__shfl_xor_sync, int, (own ^ by) < end ? own ^ by : own)

WEIR_BUILTIN unsigned __ballot_sync(unsigned mask, int predicate) {
    return weir::cpu::vote(mask, predicate != 0, 1).agreeing;
}

WEIR_BUILTIN int __any_sync(unsigned mask, int predicate) {
    return __ballot_sync(mask, predicate) != 0;
}

WEIR_BUILTIN int __all_sync(unsigned mask, int predicate) {
    return __ballot_sync(mask, !predicate) == 0;
}

template <class T> inline unsigned __match_any_sync(unsigned mask, T value) {
    const auto bits = weir::cpu::bits_as<uint64_t>(value);
    return weir::cpu::vote(mask, bits, bits).agreeing;
}

template <class T> inline unsigned __match_all_sync(unsigned mask, T value, int *is_same) {
    const auto bits = weir::cpu::bits_as<uint64_t>(value);
    const weir::cpu::poll result = weir::cpu::vote(mask, bits, bits);
    *is_same = result.agreeing == result.present;
    return *is_same ? result.present : 0;
}

WEIR_BUILTIN int __uni_sync(unsigned mask, int predicate) {
    int is_same;
    __match_all_sync(mask, predicate != 0, &is_same);
    return is_same;
}

#define WEIR_REDUCE(name, result)                                                                  \
    template <class T> inline T __reduce_##name##_sync(unsigned mask, T value) {                   \
        return weir::cpu::reduce_lanes(mask, value, [](T a, T b) { return (T)(result); });         \
    }
WEIR_REDUCE(add, (unsigned)a + (unsigned)b)
WEIR_REDUCE(min, a < b ? a : b)
WEIR_REDUCE(max, a < b ? b : a)
WEIR_REDUCE(and, (a & b))
WEIR_REDUCE(or, a | b)
WEIR_REDUCE(xor, a ^ b)

#endif
