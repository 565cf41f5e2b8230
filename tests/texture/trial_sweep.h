/* Seeded trials that cover the texture unit, with the tolerances that docs/textures.md states. */
#ifndef WEIR_TESTS_TEXTURE_TRIAL_SWEEP_H
#define WEIR_TESTS_TEXTURE_TRIAL_SWEEP_H

#include "trial.h"

enum { SWEEP_NUM_PROBES = 256 };

typedef struct sweep_case {
    trial what;
    const char *format;
    const void *bytes;
    trial_probe probes[SWEEP_NUM_PROBES];
    float tolerance; /* For each channel. Zero asks for the same bits. */
} sweep_case;

typedef void (*sweep_visitor)(const sweep_case *next);
typedef void (*sweep_fn)(sweep_visitor visit);

/* Each format, read mode, shape and address mode. */
void sweep_points(sweep_visitor visit);
void sweep_linear(sweep_visitor visit);

/* Each format, read mode and shape, with random filters, bias and clamps. */
void sweep_levels(sweep_visitor visit);

void sweep_gathers(sweep_visitor visit);
void sweep_seams(sweep_visitor visit);
void sweep_views(sweep_visitor visit);
void sweep_blocks(sweep_visitor visit);
void sweep_long_axes(sweep_visitor visit);
void sweep_gradients(sweep_visitor visit);
void sweep_anisotropy(sweep_visitor visit);

#endif
