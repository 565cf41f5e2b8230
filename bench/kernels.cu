#include <weir/kernel.h>

WEIR_KERNEL(tally, (uint32_t *, counter), (weir_tex, texture)) {
    *counter += weir_tex2d_u(texture, 0.5f, 0.5f).x;
}

/* `starts` is pinned memory, which the host watches. */
WEIR_KERNEL(busy, (uint32_t *, starts), (uint32_t, milliseconds)) {
    weir_atomic_add(starts, 1);
#ifdef __CUDACC__
    __threadfence_system();
#endif
    weir_sleep_ns(milliseconds * UINT64_C(1000000));
}
