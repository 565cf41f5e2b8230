/* The requests that the `sample` kernel takes. */
#ifndef WEIR_TESTS_TEXTURE_PROBE_H
#define WEIR_TESTS_TEXTURE_PROBE_H

typedef enum fetch_kind {
    FETCH_1D,
    FETCH_2D,
    FETCH_3D,
    FETCH_2D_LOD,     /* `z` is the level. */
    FETCH_LAYER,      /* `z` is the layer. */
    FETCH_CUBE_LAYER, /* Looks along the x axis. `z` is the cube. */
    FETCH_2D_BITS,
    FETCH_INDEX_BITS,
} fetch_kind;

typedef struct probe {
    float x, y, z;
} probe;

#endif
