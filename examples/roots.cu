#include <weir/kernel.h>

/* One step of Newton's method, from above. Asks for another while the guess still falls. */
WEIR_KERNEL(refine, (const double *, square), (double *, guess), (weir_cond, is_falling)) {
    const double next = (*guess + *square / *guess) / 2;
    weir_set_condition(is_falling, next < *guess);
    if (next < *guess)
        *guess = next;
}

WEIR_KERNEL(start, (const double *, square), (double *, guess)) {
    *guess = *square + 1;
}
