#include <weir/kernel.h>

#include "map.h"

#define PI 3.14159265f

/* A running mean in which colour counts by its alpha, so that hidden colour does not bleed. */
typedef struct blend {
    float red, green, blue, alpha, weight;
} blend;

WEIR_DEVICE void blend_add(blend *sum, weir_tex source, int x, int y, float weight) {
    weir_float4 texel = weir_tex2d(source, (float)x + 0.5f, (float)y + 0.5f);
    /* The addend is too small to show, but keeps the colour where everything is transparent. */
    float share = weight * (texel.w + 1e-7f);
    sum->red += share * texel.x;
    sum->green += share * texel.y;
    sum->blue += share * texel.z;
    sum->alpha += share;
    sum->weight += weight;
}

WEIR_DEVICE uint32_t blend_finish(blend sum, const warp_map *map, float opacity) {
    if (sum.alpha <= 0.0f)
        return 0;
    float alpha = opacity * sum.alpha / sum.weight;
    float scale = (map->is_over_black ? alpha : 1.0f) / sum.alpha;
    return weir_pack_rgba8(
        weir_make_float4(sum.red * scale, sum.green * scale, sum.blue * scale, alpha));
}

WEIR_DEVICE float evaluate(warp_linear f, float x, float y) {
    return f.across * x + f.down * y;
}

WEIR_DEVICE float clamp(float value, float low, float high) {
    return value < low ? low : value > high ? high : value;
}

/* How much of an output pixel that is centred on `at` lies between 0 and `size`. */
WEIR_DEVICE float coverage(warp_linear axis, float at, float size) {
    float half = 0.5f * (fabsf(axis.across) + fabsf(axis.down));
    return (clamp(size - at, -half, half) + clamp(at, -half, half)) / (2.0f * half);
}

/* Sums the texels under the filter. At an edge, those that exist share the whole weight. */
WEIR_DEVICE uint32_t sample_image(weir_tex source, const warp_map *map, float u, float v) {
    float width = (float)map->level_width, height = (float)map->level_height;
    /* From here on, texel (i, j) is centred on (i, j). */
    u += 0.5f * (width - 1.0f);
    v += 0.5f * (height - 1.0f);
    float opacity = 1.0f;
    if (map->has_outside)
        opacity = coverage(map->u, u + 0.5f, width) * coverage(map->v, v + 0.5f, height);
    if (opacity <= 0.0f)
        return 0;

    blend sum = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    warp_tent a = map->tents[0], b = map->tents[1];
    int bottom = (int)ceilf(clamp(v + map->row_reach, 0.0f, height));
    for (int y = (int)clamp(v - map->row_reach + 1.0f, 0.0f, height); y < bottom; y++) {
        float dy = (float)y - v;
        float from = u + fmaxf(a.lean * dy - a.reach, b.lean * dy - b.reach);
        float to = u + fminf(a.lean * dy + a.reach, b.lean * dy + b.reach);
        int right = (int)ceilf(clamp(to, 0.0f, width));
        for (int x = (int)clamp(from + 1.0f, 0.0f, width); x < right; x++) {
            float dx = (float)x - u;
            float weight =
                (1.0f - fabsf(evaluate(a.ramp, dx, dy))) * (1.0f - fabsf(evaluate(b.ramp, dx, dy)));
            blend_add(&sum, source, x, y, fabsf(weight));
        }
    }
    return blend_finish(sum, map, opacity);
}

/*
 * As in ffmpeg's v360, the centres of the outermost texels lie on the poles and on the 180th
 * meridian. That alone would put a step between the last column and the first, so the two texels
 * on each side of it are stretched to meet half way.
 */
WEIR_DEVICE uint32_t sample_panorama(weir_tex source, const warp_map *map, float right,
                                     float down) {
    float below = down * map->cos_pitch - map->sin_pitch;
    float ahead = down * map->sin_pitch + map->cos_pitch;
    float turns = atan2f(right, ahead) / (2.0f * PI) + map->yaw_turns + 0.5f;
    float latitude = atan2f(below, sqrtf(right * right + ahead * ahead));

    int width = map->level_width;
    float last = (float)(width - 1);
    float u = (turns - floorf(turns)) * last;
    float v = (latitude / PI + 0.5f) * (float)(map->level_height - 1);
    u += 0.25f * (clamp(u, 0.0f, 2.0f) - clamp(last - u, 0.0f, 2.0f));

    int x = (int)floorf(u), y = (int)floorf(v);
    float dx = u - (float)x, dy = v - (float)y;
    int west = x < 0 ? width - 1 : x, east = x + 1 < width ? x + 1 : 0;
    blend sum = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    blend_add(&sum, source, west, y, (1.0f - dx) * (1.0f - dy));
    blend_add(&sum, source, east, y, dx * (1.0f - dy));
    blend_add(&sum, source, west, y + 1, (1.0f - dx) * dy);
    blend_add(&sum, source, east, y + 1, dx * dy);
    return blend_finish(sum, map, 1.0f);
}

/* `source` is RGBA8: point-sampled, clamped, addressed in texels and read as normalized floats. */
WEIR_KERNEL(warp, (weir_tex, source), (uint32_t *, out), (warp_map, map)) {
    uint32_t column = weir_thread_x(), row = weir_thread_y();
    if (column >= map.width || row >= map.height)
        return;
    float x = (float)column - 0.5f * (float)(map.width - 1);
    float y = (float)row - 0.5f * (float)(map.height - 1);
    float u = evaluate(map.u, x, y), v = evaluate(map.v, x, y);
    out[(size_t)row * map.width + column] =
        map.is_view ? sample_panorama(source, &map, u, v) : sample_image(source, &map, u, v);
}
