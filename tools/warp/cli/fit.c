#include "fit.h"

#include <math.h>

#include "report.h"

static void make_plan(job *j) {
    j->plan = warp_make_plan(&j->request, j->image.width, j->image.height);
}

/* Only a file can be reduced, and only if the output has no use for the lost detail. */
static bool fit_device(job *j, const weir_device_info *device) {
    const uint32_t *limit = j->plan.level ? device->max_mipmap_2d : device->max_array_2d;
    image *source = &j->image;
    if (source->width <= limit[0] && source->height <= limit[1])
        return true;
    uint32_t side = source->width > limit[0] ? limit[0] : limit[1];
    if (!j->reader || j->request.width > side || j->request.height > side)
        return report("%s: %ux%u is above this device's limit of %ux%u%s", j->name, source->width,
                      source->height, limit[0], limit[1],
                      j->plan.level ? " for shrinking this much" : "");
    /* Only a turn by an odd angle needs square pixels. */
    if (j->plan.map.has_outside) {
        image_fit_within(source, limit[0], limit[1]);
    } else {
        source->width = (uint32_t)fmin(source->width, limit[0]);
        source->height = (uint32_t)fmin(source->height, limit[1]);
    }
    make_plan(j);
    return true;
}

bool fit_job(job *j, const weir_device_info *device) {
    make_plan(j);
    if (!options_check_size(j->name, j->plan.map.width, j->plan.map.height, &j->request))
        return false;
    /* From here on, the output's size must not follow the source's. */
    j->request.width = j->plan.map.width;
    j->request.height = j->plan.map.height;
    if (j->reader) {
        image_choose_quick_size(j->reader, j->plan.shrink, &j->image);
        make_plan(j);
    }
    return fit_device(j, device);
}
