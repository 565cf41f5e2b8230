#include <weir/kernel.h>

WEIR_KERNEL(nothing) {
}

WEIR_KERNEL(add, (uint32_t *, values), (uint32_t, count), (uint32_t, amount)) {
    uint32_t i = weir_thread_x();
    if (i < count)
        values[i] += amount;
}

WEIR_KERNEL(sleep_ms, (uint32_t, milliseconds)) {
    weir_sleep_ns(milliseconds * UINT64_C(1000000));
}

/* Runs until the host sets a word of pinned memory, or gives up after 20 s. */
WEIR_KERNEL(await, (const uint32_t *, flag)) {
    for (int i = 0; i < 100000 && !weir_atomic_load(flag); i++)
        weir_sleep_ns(200000);
}

WEIR_KERNEL(fault) {
    weir_trap();
}

/* Writes each thread's three coordinates, a byte each. */
WEIR_KERNEL(locate, (uint32_t *, out), (uint32_t, width), (uint32_t, height), (uint32_t, depth)) {
    uint32_t x = weir_thread_x(), y = weir_thread_y(), z = weir_thread_z();
    if (x < width && y < height && z < depth)
        out[(z * height + y) * width + x] = x | y << 8 | z << 16;
}

typedef struct pair {
    uint8_t small;
    double large;
} pair;

WEIR_KERNEL(sum_args, (double *, out), (int32_t, a), (int64_t, b), (float, c), (double, d),
            (pair, e), (uint8_t, f)) {
    *out = (double)a + (double)b + c + d + e.small + e.large + f;
}

/* Copies the first channel of a 2D float texture to a buffer, after a sleep. */
WEIR_KERNEL(sample_late, (weir_tex, texture), (float *, out), (uint32_t, width), (uint32_t, height),
            (uint32_t, milliseconds)) {
    weir_sleep_ns(milliseconds * UINT64_C(1000000));
    for (uint32_t y = 0; y < height; y++)
        for (uint32_t x = 0; x < width; x++)
            out[y * width + x] = weir_tex2d(texture, (float)x + 0.5f, (float)y + 0.5f).x;
}
