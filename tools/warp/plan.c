/* Geometry: turns a request into the kernel's parameters. */
#include <math.h>
#include <string.h>

#include "warp.h"

/*
 * The filter still shrinks the sampled level at least this much. A mip level is made with a box,
 * and nearer to the output's size the box's own aliasing would show.
 */
#define MIN_SHRINK 4.0

typedef struct turn {
    double sin, cos; /* Exact for right angles. */
    bool is_right_angle;
    bool is_sideways; /* 90 or 270 degrees. */
} turn;

static double radians(double degrees) {
    return remainder(degrees, 360) * (M_PI / 180);
}

static turn make_turn(double degrees) {
    double sine = sin(radians(degrees)), cosine = cos(radians(degrees));
    if (fmod(degrees, 90) != 0)
        return (turn){sine, cosine, false, false};
    return (turn){round(sine), round(cosine), true, round(cosine) == 0};
}

static warp_linear make_linear(double across, double down) {
    return (warp_linear){(float)across, (float)down};
}

static warp_tent make_tent(double across, double down) {
    bool is_level = fabs(across) < 1e-12;
    return (warp_tent){.ramp = make_linear(across, down),
                       .lean = is_level ? 0 : (float)(-down / across),
                       .reach = is_level ? INFINITY : (float)(1 / fabs(across))};
}

static void set_level(warp_plan *plan, double shrink) {
    uint32_t shorter = (uint32_t)fmin(plan->source_width, plan->source_height);
    while (ldexp(MIN_SHRINK, (int)plan->level + 1) <= shrink && shorter >> plan->level > 1)
        plan->level++;
    plan->map.level_width = (int32_t)(plan->source_width >> plan->level);
    plan->map.level_height = (int32_t)(plan->source_height >> plan->level);
}

static warp_arc make_arc(double start, double extent, uint32_t pixels, int32_t texels) {
    double whole = pixels / extent;
    return (warp_arc){.whole = (float)whole,
                      .start = (float)(start * whole),
                      .scale = (float)texels / (float)pixels,
                      .low = -0.5F,
                      .high = (float)texels - 0.5F};
}

static void plan_view(warp_plan *plan, const warp_request *request, turn by) {
    warp_map *map = &plan->map;
    double step = 2 * tan(radians(request->fov / 2)) / (by.is_sideways ? map->height : map->width);
    map->u = make_linear(step * by.cos, step * by.sin);
    map->v = make_linear(-step * by.sin, step * by.cos);
    map->is_view = true;
    map->yaw_turns = (float)(remainder(request->yaw, 360) / 360);
    map->sin_pitch = (float)sin(radians(request->pitch));
    map->cos_pitch = (float)cos(radians(request->pitch));
    map->pixel_size = (float)step;

    /*
     * A pixel in the centre spans the widest angle. A wide view takes a finer level for the sake of
     * its corners, but only up to a point, as that costs more texels in the centre.
     */
    warp_part part = request->part.width > 0 ? request->part : (warp_part){0, 0, 1, 1};
    double centre =
        step * fmin(plan->source_width / part.width / 2, plan->source_height / part.height) / M_PI;
    double corner = centre / (1 + pow(step * hypot(map->width, map->height) / 2, 2));
    set_level(plan, fmax(fmin(centre, corner * MIN_SHRINK), centre / 4));

    map->longitude = make_arc(part.left, part.width, plan->source_width, map->level_width);
    map->latitude = make_arc(part.top, part.height, plan->source_height, map->level_height);
    if (part.width == 1) {
        map->longitude.low = -WARP_FAR;
        map->longitude.high = WARP_FAR;
    }
    if (map->latitude.start < 0.5F)
        map->latitude.low = -WARP_FAR;
    if (map->latitude.whole - map->latitude.start - (float)plan->source_height < 0.5F)
        map->latitude.high = WARP_FAR;
}

/* `shrink_x` and `shrink_y` are source pixels for each output pixel, along the output's axes. */
static void plan_image(warp_plan *plan, turn by, double shrink_x, double shrink_y) {
    warp_map *map = &plan->map;
    plan->shrink = fmin(shrink_x, shrink_y);
    set_level(plan, plan->shrink);
    double scale_u = (double)map->level_width / plan->source_width;
    double scale_v = (double)map->level_height / plan->source_height;
    map->u = make_linear(scale_u * shrink_x * by.cos, scale_u * shrink_y * by.sin);
    map->v = make_linear(-scale_v * shrink_x * by.sin, scale_v * shrink_y * by.cos);
    map->has_outside = !by.is_right_angle;

    /*
     * The tents lie along the output's axes, and reach one pixel of the output or of the source,
     * whichever is more. Where nothing shrinks they follow the source: that is plain bilinear.
     */
    double reach_x = fmax(shrink_x, 1), reach_y = fmax(shrink_y, 1);
    if (reach_x == 1 && reach_y == 1)
        by = make_turn(0);
    map->tents[0] = make_tent(by.cos / (scale_u * reach_x), -by.sin / (scale_v * reach_x));
    map->tents[1] = make_tent(by.sin / (scale_u * reach_y), by.cos / (scale_v * reach_y));
    map->row_reach = (float)(scale_v * (reach_x * fabs(by.sin) + reach_y * fabs(by.cos)));
}

/* Returns the image's size in bytes. */
static size_t lay_out(weir_image *out, warp_format format, uint32_t width, uint32_t height) {
    size_t pixels = (size_t)width * height, pairs = (width + 1) / 2;
    *out = (weir_image){.format = WEIR_IMAGE_RGBA, .width = width, .height = height};
    if (format == WARP_RGBA || format == WARP_RGBA64)
        return (format == WARP_RGBA ? 4 : 8) * pixels;
    out->format = format == WARP_NV12 ? WEIR_IMAGE_NV12 : WEIR_IMAGE_I420;
    if (format == WARP_NV12)
        out->plane_pitches[0] = 2 * pairs; /* With an odd width, a byte more than luma's. */
    return pixels + 2 * pairs * ((height + 1) / 2);
}

static void plan_formats(warp_plan *plan, const warp_request *request) {
    plan->source_bytes =
        lay_out(&plan->source, request->source_format, plan->source_width, plan->source_height);
    plan->result_bytes =
        lay_out(&plan->result, request->result_format, plan->map.width, plan->map.height);
    plan->map.is_deep = request->result_format == WARP_RGBA64;
    plan->map.is_flat = request->is_flat || plan->result.format != WEIR_IMAGE_RGBA;
    for (int c = 0; c < 3; c++)
        plan->map.background[c] = (float)request->background[c] / 255;

    /* weir would guess for each side by itself, and a resize could then change the matrix. */
    const weir_image *yuv = plan->source.format != WEIR_IMAGE_RGBA ? &plan->source : &plan->result;
    weir_color_matrix guess =
        yuv->width >= 1280 || yuv->height > 576 ? WEIR_MATRIX_BT709 : WEIR_MATRIX_BT601;
    plan->source.matrix = plan->result.matrix = request->matrix ? request->matrix : guess;
    plan->source.is_full_range = plan->result.is_full_range = request->is_full_range;
}

static bool fits_blit(const weir_image *of) {
    return of->width <= WEIR_MAX_IMAGE_SIDE && of->height <= WEIR_MAX_IMAGE_SIDE;
}

/*
 * A blit has the same filter as the warp kernel, but does not weight colour by alpha. Nor does it
 * read a mip level, without which a tiny output leaves a few threads to read the whole source.
 */
static bool can_blit(const warp_plan *plan, const warp_request *request, turn by) {
    return (request->is_opaque || plan->source.format != WEIR_IMAGE_RGBA) && !plan->map.is_deep &&
           !request->is_view && by.is_right_angle && plan->level == 0 && fits_blit(&plan->source) &&
           fits_blit(&plan->result);
}

static uint32_t choose_side(uint32_t given, uint32_t of_source, double scale) {
    return given ? given : (uint32_t)fmin(fmax(round(of_source * scale), 1), INT32_MAX);
}

warp_plan warp_make_plan(const warp_request *request, uint32_t source_width,
                         uint32_t source_height) {
    turn by = make_turn(request->rotate);
    uint32_t turned_width = by.is_sideways ? source_height : source_width;
    uint32_t turned_height = by.is_sideways ? source_width : source_height;
    double scale = request->width    ? (double)request->width / turned_width
                   : request->height ? (double)request->height / turned_height
                   : request->scale  ? request->scale
                                     : 1;
    warp_plan plan = {.source_width = source_width,
                      .source_height = source_height,
                      .map = {.width = choose_side(request->width, turned_width, scale),
                              .height = choose_side(request->height, turned_height, scale)}};
    if (request->is_view)
        plan_view(&plan, request, by);
    else
        plan_image(&plan, by, (double)turned_width / plan.map.width,
                   (double)turned_height / plan.map.height);
    plan_formats(&plan, request);
    plan.is_one_blit = can_blit(&plan, request, by);
    if (plan.is_one_blit)
        plan.source.quarter_turns = (uint32_t)(4 + remainder(request->rotate, 360) / 90) % 4;
    return plan;
}

bool warp_plans_match(const warp_plan *a, const warp_plan *b) {
    return a->source_width == b->source_width && a->source_height == b->source_height &&
           a->is_one_blit == b->is_one_blit &&
           /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): a map has no padding. */
           memcmp(&a->map, &b->map, sizeof a->map) == 0;
}
