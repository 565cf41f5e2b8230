#include <weir/kernel.h>

#include "map.h"

#define PI 3.14159265f
#define CLEAR weir_make_float4(0.0f, 0.0f, 0.0f, 0.0f)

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

WEIR_DEVICE weir_float4 blend_finish(blend sum, float opacity) {
    if (sum.alpha <= 0.0f)
        return CLEAR;
    float scale = 1.0f / sum.alpha;
    return weir_make_float4(sum.red * scale, sum.green * scale, sum.blue * scale,
                            opacity * sum.alpha / sum.weight);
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
WEIR_DEVICE weir_float4 sample_image(weir_tex source, const warp_map *map, float u, float v) {
    float width = (float)map->level_width, height = (float)map->level_height;
    /* From here on, texel (i, j) is centred on (i, j). */
    u += 0.5f * (width - 1.0f);
    v += 0.5f * (height - 1.0f);
    float opacity = 1.0f;
    if (map->has_outside)
        opacity = coverage(map->u, u + 0.5f, width) * coverage(map->v, v + 0.5f, height);
    if (opacity <= 0.0f)
        return CLEAR;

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
    return blend_finish(sum, opacity);
}

/*
 * A view's filter along one axis. While a pixel spans at most a texel, it is bilinear. As the span
 * grows it becomes a bell, as sharp as a tent of that size but with far less moire.
 */
typedef struct bell {
    float centre, reach;
    float per_span, per_reach, roundness;
} bell;

WEIR_DEVICE bell make_bell(float centre, float span) {
    span = fmaxf(span, 1.0f);
    float roundness = fminf(2.0f * (span - 1.0f), 1.0f);
    float reach = span * (1.0f + 0.3f * roundness);
    bell made = {centre, reach, 1.0f / span, 1.0f / reach, roundness};
    return made;
}

WEIR_DEVICE float weigh(bell filter, int texel) {
    float distance = fabsf((float)texel - filter.centre);
    float tent = fmaxf(1.0f - distance * filter.per_span, 0.0f);
    float ratio = distance * filter.per_reach, arch = fmaxf(1.0f - ratio * ratio, 0.0f);
    return tent + filter.roundness * (arch * arch * arch - tent);
}

/* How much of a pixel that is centred on the filter lies between the panorama's edges. */
WEIR_DEVICE float arc_coverage(warp_arc arc, bell filter) {
    float inside = clamp((arc.high - filter.centre) * filter.per_span, -0.5f, 0.5f);
    return inside + clamp((filter.centre - arc.low) * filter.per_span, -0.5f, 0.5f);
}

WEIR_DEVICE float to_texels(warp_arc arc, float pixels) {
    return (pixels + 0.5f) * arc.scale - 0.5f;
}

/*
 * As in ffmpeg's v360, the centres of the outermost pixels lie on the poles and on the 180th
 * meridian. That alone would put a step between the last column and the first, so the two pixels
 * on each side of it are stretched to meet half way.
 */
WEIR_DEVICE float find_column(const warp_map *map, float turns) {
    warp_arc arc = map->longitude;
    float last = arc.whole - 1.0f, u = (turns - floorf(turns)) * last;
    u += 0.25f * (clamp(u, 0.0f, 2.0f) - clamp(last - u, 0.0f, 2.0f)) - arc.start;
    /* A part can lie across that meridian, so take the lap that is nearest to it. */
    float middle = 0.5f * (float)map->level_width / arc.scale;
    return to_texels(arc, u - arc.whole * floorf((u - middle) / arc.whole + 0.5f));
}

WEIR_DEVICE weir_float4 sum_panorama(weir_tex source, const warp_map *map, bell across, bell down) {
    float opacity = arc_coverage(map->longitude, across) * arc_coverage(map->latitude, down);
    if (opacity <= 0.0f)
        return CLEAR;
    int width = map->level_width;
    float height = (float)map->level_height;
    int left = (int)floorf(fmaxf(across.centre - across.reach, map->longitude.low)) + 1;
    int right = (int)ceilf(fminf(across.centre + across.reach, map->longitude.high));
    int bottom = (int)ceilf(clamp(down.centre + down.reach, 0.0f, height));
    int first_column = (left % width + width) % width;

    blend sum = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    for (int y = (int)clamp(down.centre - down.reach + 1.0f, 0.0f, height); y < bottom; y++) {
        float row_weight = weigh(down, y);
        for (int x = left, column = first_column; x < right; x++) {
            blend_add(&sum, source, column, y, row_weight * weigh(across, x));
            column = column + 1 < width ? column + 1 : 0;
        }
    }
    return blend_finish(sum, opacity);
}

WEIR_DEVICE float length(float x, float y) {
    return sqrtf(x * x + y * y);
}

WEIR_DEVICE weir_float4 sample_panorama(weir_tex source, const warp_map *map, float right,
                                        float down) {
    float below = down * map->cos_pitch - map->sin_pitch;
    float ahead = down * map->sin_pitch + map->cos_pitch;
    float radius = fmaxf(length(right, ahead), 1e-9f); /* From the axis through the poles. */
    float u = find_column(map, atan2f(right, ahead) / (2.0f * PI) + map->yaw_turns + 0.5f);
    warp_arc rows = map->latitude;
    float v =
        to_texels(rows, (atan2f(below, radius) / PI + 0.5f) * (rows.whole - 1.0f) - rows.start);

    /*
     * The gradients of the two angles say how many texels a pixel spans. Near a pole, that is up to
     * a whole row. On the pole itself they vanish, so each has its least true value as a floor.
     */
    float square = radius * radius + below * below;
    float east = right / radius, north = ahead / radius;
    float per_longitude =
        fmaxf(length(north, east * map->sin_pitch), 1.0f / sqrtf(square)) / radius;
    float per_latitude =
        fmaxf(length(below * east, radius * map->cos_pitch - below * north * map->sin_pitch),
              1.0f) /
        square;
    float turns = fminf(map->pixel_size * per_longitude / (2.0f * PI), 0.5f);
    float half_turns = fminf(map->pixel_size * per_latitude / PI, 1.0f);
    return sum_panorama(source, map,
                        make_bell(u, turns * map->longitude.whole * map->longitude.scale),
                        make_bell(v, half_turns * rows.whole * rows.scale));
}

WEIR_DEVICE weir_float4 flatten(weir_float4 c, const float *background) {
    float rest = 1.0f - c.w;
    return weir_make_float4(c.x * c.w + background[0] * rest, c.y * c.w + background[1] * rest,
                            c.z * c.w + background[2] * rest, 1.0f);
}

/* `source` is RGBA: point-sampled, clamped, addressed in texels and read as normalized floats. */
WEIR_KERNEL(warp, (weir_tex, source), (uint32_t *, out), (warp_map, map)) {
    uint32_t column = weir_thread_x(), row = weir_thread_y();
    if (column >= map.width || row >= map.height)
        return;
    float x = (float)column - 0.5f * (float)(map.width - 1);
    float y = (float)row - 0.5f * (float)(map.height - 1);
    float u = evaluate(map.u, x, y), v = evaluate(map.v, x, y);
    weir_float4 c =
        map.is_view ? sample_panorama(source, &map, u, v) : sample_image(source, &map, u, v);
    if (map.is_flat)
        c = flatten(c, map.background);

    size_t at = (size_t)row * map.width + column;
    if (map.is_deep) {
        out[2 * at] = weir_to_unorm(c.x, 65535) | weir_to_unorm(c.y, 65535) << 16;
        out[2 * at + 1] = weir_to_unorm(c.z, 65535) | weir_to_unorm(c.w, 65535) << 16;
    } else {
        out[at] = weir_pack_rgba8(c);
    }
}
