#include <weir/kernel.h>

/* nvJPEG takes no alpha, so this lays RGBA over a grey `background`, and packs it as RGB. */
WEIR_KERNEL(flatten, (const uint32_t *, rgba), (uint8_t *, rgb), (uint32_t, num_pixels),
            (uint32_t, background)) {
    uint32_t i = weir_thread_x();
    if (i >= num_pixels)
        return;
    uint32_t pixel = rgba[i], alpha = pixel >> 24;
    for (uint32_t channel = 0; channel < 3; channel++) {
        uint32_t value = (pixel >> (8 * channel)) & 255;
        rgb[3 * i + channel] = (uint8_t)((value * alpha + background * (255 - alpha) + 127) / 255);
    }
}
