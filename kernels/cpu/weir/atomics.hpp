/*
 * Atomics, fences and cached loads. A GPU's atomics are relaxed. These also order other accesses,
 * as ThreadSanitizer does not follow the fences that kernels use for that.
 */
#ifndef WEIR_CPU_ATOMICS_HPP
#define WEIR_CPU_ATOMICS_HPP

namespace weir {
namespace cpu {

template <size_t Bytes>
using word_of =
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>;

/* Returns the old value. */
template <class T, class Change> inline T update(T *address, Change change) {
    using Word = word_of<sizeof(T)>;
    static_assert(sizeof(Word) == sizeof(T), "the CPU device has atomics of 2, 4 and 8 bytes");
    Word *word = reinterpret_cast<Word *>(address);
    Word old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(word, &old, bits_as<Word, T>(change(bits_as<T>(old))), true,
                                        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    }
    return bits_as<T>(old);
}

template <class T> inline T fetch_add(T *address, T value) {
    if constexpr (std::is_integral<T>::value)
        return __atomic_fetch_add(address, value, __ATOMIC_ACQ_REL);
    else
        return update(address, [=](T old) { return old + value; });
}

} // namespace cpu
} // namespace weir

/* Each comes in three scopes, which are all the same here. */
#define WEIR_ATOMIC_IN(name, result, ...)                                                          \
    template <class T> inline T name(T *address, __VA_ARGS__) {                                    \
        return result;                                                                             \
    }
#define WEIR_ATOMIC(name, ...)                                                                     \
    WEIR_ATOMIC_IN(name, __VA_ARGS__)                                                              \
    WEIR_ATOMIC_IN(name##_block, __VA_ARGS__)                                                      \
    WEIR_ATOMIC_IN(name##_system, __VA_ARGS__)
#define WEIR_VALUE weir::cpu::as<T> value
#define WEIR_UPDATE(next) weir::cpu::update(address, [=](T old) { return (T)(next); })

WEIR_ATOMIC(atomicAdd, weir::cpu::fetch_add(address, value), WEIR_VALUE)
WEIR_ATOMIC(atomicSub, __atomic_fetch_sub(address, value, __ATOMIC_ACQ_REL), WEIR_VALUE)
WEIR_ATOMIC(atomicAnd, __atomic_fetch_and(address, value, __ATOMIC_ACQ_REL), WEIR_VALUE)
WEIR_ATOMIC(atomicOr, __atomic_fetch_or(address, value, __ATOMIC_ACQ_REL), WEIR_VALUE)
WEIR_ATOMIC(atomicXor, __atomic_fetch_xor(address, value, __ATOMIC_ACQ_REL), WEIR_VALUE)
WEIR_ATOMIC(atomicExch, WEIR_UPDATE(value), WEIR_VALUE)
WEIR_ATOMIC(atomicMin, WEIR_UPDATE(value < old ? value : old), WEIR_VALUE)
WEIR_ATOMIC(atomicMax, WEIR_UPDATE(value > old ? value : old), WEIR_VALUE)
WEIR_ATOMIC(atomicInc, WEIR_UPDATE(old >= value ? 0 : old + 1), WEIR_VALUE)
WEIR_ATOMIC(atomicDec, WEIR_UPDATE(old == 0 || old > value ? value : old - 1), WEIR_VALUE)
WEIR_ATOMIC(atomicCAS, WEIR_UPDATE(old == expected ? value : old), weir::cpu::as<T> expected,
            WEIR_VALUE)

WEIR_BUILTIN void __threadfence() {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

WEIR_BUILTIN void __threadfence_system() {
    __threadfence();
}

/* A block has one host thread. */
WEIR_BUILTIN void __threadfence_block() {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* These differ only in the caches that a GPU uses. */
#define WEIR_LOAD(name)                                                                            \
    template <class T> inline T name(const T *address) {                                           \
        return *address;                                                                           \
    }
#define WEIR_STORE(name)                                                                           \
    template <class T> inline void name(T *address, WEIR_VALUE) {                                  \
        *address = value;                                                                          \
    }
WEIR_LOAD(__ldg)
WEIR_LOAD(__ldca)
WEIR_LOAD(__ldcg)
WEIR_LOAD(__ldcs)
WEIR_LOAD(__ldlu)
WEIR_STORE(__stwb)
WEIR_STORE(__stcg)
WEIR_STORE(__stcs)
WEIR_STORE(__stwt)

template <class T> inline T __ldcv(const T *address) {
    __threadfence_block();
    return *address;
}

#endif
