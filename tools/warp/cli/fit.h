/* Settles the sizes of a job, before any of its pixels are read. */
#ifndef WARP_FIT_H
#define WARP_FIT_H

#include "feed.h"

/*
 * Makes the plan of an open job. It may lower the size at which the image is read: where that is
 * quicker, or the device's textures are too small. Reports a failure.
 */
bool fit_job(job *j, const weir_device_info *device);

#endif
