#include <weir/kernel.h>

WEIR_DEVICE uint8_t to_byte(float value) {
    return (uint8_t)(value * 255.0f + 0.5f);
}

/* A linear fetch at the corner that four texels share is their mean. */
WEIR_KERNEL(halve, (weir_tex, frame), (uint8_t *, out), (uint32_t, width), (uint32_t, height)) {
    uint32_t x = weir_thread_x(), y = weir_thread_y();
    if (x >= width || y >= height)
        return;
    weir_float4 mean = weir_tex2d(frame, (float)(2 * x + 1), (float)(2 * y + 1));
    uint8_t *pixel = out + 4 * ((size_t)y * width + x);
    pixel[0] = to_byte(mean.x);
    pixel[1] = to_byte(mean.y);
    pixel[2] = to_byte(mean.z);
    pixel[3] = to_byte(mean.w);
}
