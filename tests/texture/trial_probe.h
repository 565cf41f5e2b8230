/* One fetch of the `fetch_all` kernel. Each shape and mode reads the fields that it needs. */
#ifndef WEIR_TESTS_TEXTURE_TRIAL_PROBE_H
#define WEIR_TESTS_TEXTURE_TRIAL_PROBE_H

#include <stdint.h>

typedef struct trial_probe {
    float at[3];
    int32_t index; /* The layer, or the channel to gather. */
    float lod;
    float ddx[3];
    float ddy[3];
} trial_probe;

#endif
