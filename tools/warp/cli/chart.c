/* Colour bars show which way is up, a grid shows the geometry, and rings show any aliasing. */
#include "chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "output.h"
#include "report.h"

static void paint(const image *chart, uint32_t x, uint32_t y, uint8_t *pixel) {
    static const uint8_t bars[8][3] = {{235, 235, 235}, {240, 200, 40}, {40, 200, 210},
                                       {50, 170, 80},   {200, 60, 180}, {220, 50, 50},
                                       {40, 80, 210},   {20, 20, 20}};
    double radius = 0.32 * fmin(chart->width, chart->height);
    double distance = hypot(x + 0.5 - chart->width / 2.0, y + 0.5 - chart->height / 2.0);
    uint32_t cell = chart->height / 16 + (chart->height < 16);
    if (distance < radius) {
        /* The rings narrow to a period of four pixels at the rim. */
        memset(pixel, (int)(127.5 + 127 * cos(M_PI * distance * distance / (4 * radius))), 3);
    } else if (y < 2 * cell) {
        memcpy(pixel, bars[(size_t)x * 8 / chart->width], 3);
    } else if (x % cell == 0 || y % cell == 0) {
        memset(pixel, 245, 3);
    } else {
        pixel[0] = (uint8_t)(30 + 160.0 * x / chart->width);
        pixel[1] = (uint8_t)(60 + 120.0 * y / chart->height);
        pixel[2] = 150;
    }
    pixel[3] = 255;
}

bool chart_write(const char *path, const warp_request *size) {
    warp_map map = warp_make_plan(size, 1600, 800).map;
    image chart = {.width = map.width, .height = map.height};
    if (!options_check_size(path, map.width, map.height, size) || !output_check_image_path(path))
        return false;
    chart.pixels = malloc(image_bytes(chart.width, chart.height));
    if (!chart.pixels)
        return report("%s: out of memory", path);
    uint8_t *pixel = chart.pixels;
    for (uint32_t y = 0; y < chart.height; y++)
        for (uint32_t x = 0; x < chart.width; x++, pixel += 4)
            paint(&chart, x, y, pixel);
    bool is_ok = output_image(path, &chart);
    image_free(&chart);
    return is_ok;
}
