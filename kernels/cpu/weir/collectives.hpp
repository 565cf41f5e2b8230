/* What cooperative groups compute together: reductions, scans and copies. */
#ifndef WEIR_CPU_COLLECTIVES_HPP
#define WEIR_CPU_COLLECTIVES_HPP

namespace cooperative_groups {

#define WEIR_OPERATOR(name, result)                                                                \
    template <class T> struct name {                                                               \
        T operator()(T a, T b) const {                                                             \
            return result;                                                                         \
        }                                                                                          \
    };
WEIR_OPERATOR(plus, a + b)
WEIR_OPERATOR(less, b < a ? b : a)
WEIR_OPERATOR(greater, a < b ? b : a)
WEIR_OPERATOR(bit_and, (a & b))
WEIR_OPERATOR(bit_or, a | b)
WEIR_OPERATOR(bit_xor, a ^ b)

template <class T, class Combine = plus<T>>
T inclusive_scan(const block_part &group, T value, Combine combine = {}) {
    for (unsigned by = 1; by < group.size(); by *= 2) {
        const T before = group.shfl_up(value, by);
        if (group.thread_rank() >= by)
            value = combine(value, before);
    }
    return value;
}

template <class T, class Combine = plus<T>>
T exclusive_scan(const block_part &group, T value, Combine combine = {}) {
    const T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() ? before : T{};
}

template <class T, class Combine> auto reduce(const block_part &group, T given, Combine combine) {
    decltype(combine(given, given)) value = given;
    const unsigned size = group.size();
    if (size & (size - 1))
        return group.shfl(inclusive_scan(group, value, combine), size - 1);
    /* Within each warp first, in a GPU's order, on which a sum of floats depends. */
    for (unsigned by = (size < 32 ? size : 32) / 2; by; by /= 2)
        value = combine(value, group.shfl_xor(value, by));
    for (unsigned by = size / 2; by >= 32; by /= 2)
        value = combine(value, group.shfl_xor(value, by));
    return value;
}

template <class Function, class... Args>
void invoke_one(const thread_group &group, Function &&function, Args &&...args) {
    if (group.thread_rank() == 0)
        function(std::forward<Args>(args)...);
}

template <class Function, class... Args>
auto invoke_one_broadcast(const block_part &group, Function &&function, Args &&...args) {
    decltype(function(std::forward<Args>(args)...)) result{};
    if (group.thread_rank() == 0)
        result = function(std::forward<Args>(args)...);
    return group.shfl(result, 0);
}

/* Each thread copies its share at once, so a wait has only to join the group. */
inline void memcpy_async(const thread_group &group, void *to, const void *from, size_t size) {
    const size_t start = size * group.thread_rank() / group.size();
    const size_t end = size * (group.thread_rank() + 1) / group.size();
    memcpy((char *)to + start, (const char *)from + start, end - start);
}

template <class T>
void memcpy_async(const thread_group &group, T *to, size_t room, const T *from, size_t count) {
    memcpy_async(group, to, from, (room < count ? room : count) * sizeof(T));
}

inline void wait(const thread_group &group) {
    group.sync();
}

template <unsigned Stages> void wait_prior(const thread_group &group) {
    group.sync();
}

} // namespace cooperative_groups

#endif
