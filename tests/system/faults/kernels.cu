#include <weir/kernel.h>

WEIR_GLOBAL(uint32_t, primes, 3) = {2, 3, 5};

WEIR_KERNEL(add, (uint32_t *, word), (uint32_t, amount)) {
    if (weir_thread_x() == 0)
        *word += amount;
}

WEIR_KERNEL(count_down, (weir_cond, condition), (uint32_t *, left)) {
    weir_set_condition(condition, --*left);
}

WEIR_KERNEL(paint, (weir_surf, surface), (uint32_t, bits)) {
    weir_surf_write_u32(surface, weir_at2d(0, 0), bits);
}

WEIR_KERNEL(sample, (weir_tex, texture), (float *, out)) {
    *out = weir_tex2d(texture, 0.5f, 0.5f).x;
}

WEIR_KERNEL(crash) {
    weir_trap();
}

namespace deep {
template <class T, int N> __global__ void answer(T *out) {
    *out = N;
}
template __global__ void answer<uint32_t, 42>(uint32_t *);
} // namespace deep
