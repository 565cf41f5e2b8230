/* Recorded digests depend on these inputs, so each is made by exact arithmetic, in a fixed order.
 */
#include "trial_sweep.h"

#include <stdlib.h>
#include <string.h>
#include <weir/kernel/vector.h>

#include "support/support.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define INTEGER CU_TRSF_READ_AS_INTEGER
#define SRGB CU_TRSF_SRGB
#define LINEAR CU_TR_FILTER_MODE_LINEAR

/* A format, and one way to read it. */
typedef struct reading {
    const char *name;
    CUarray_format id;
    unsigned num_channels;
    unsigned block_bytes;
    unsigned flags;
} reading;

#define ROW(name, channels, bytes, flags)                                                          \
    { #name, CU_AD_FORMAT_##name, channels, bytes, flags }
#define PLAIN(name, bytes, flags)                                                                  \
    ROW(name, 1, bytes, flags), ROW(name, 2, 2 * (bytes), flags), ROW(name, 4, 4 * (bytes), flags)
#define NORM(name, bytes, flags)                                                                   \
    ROW(name##X1, 1, bytes, flags), ROW(name##X2, 2, 2 * (bytes), flags),                          \
        ROW(name##X4, 4, 4 * (bytes), flags)
#define COLOUR(name, bytes) ROW(name##_UNORM, 4, bytes, 0), ROW(name##_UNORM_SRGB, 4, bytes, SRGB)

/* clang-format off */
static const reading readings[] = {
    PLAIN(UNSIGNED_INT8, 1, 0), PLAIN(UNSIGNED_INT8, 1, INTEGER), PLAIN(UNSIGNED_INT8, 1, SRGB),
    PLAIN(UNSIGNED_INT16, 2, 0), PLAIN(UNSIGNED_INT16, 2, INTEGER),
    PLAIN(SIGNED_INT8, 1, 0), PLAIN(SIGNED_INT8, 1, INTEGER),
    PLAIN(SIGNED_INT16, 2, 0), PLAIN(SIGNED_INT16, 2, INTEGER),
    PLAIN(UNSIGNED_INT32, 4, INTEGER), PLAIN(SIGNED_INT32, 4, INTEGER),
    PLAIN(HALF, 2, 0), PLAIN(FLOAT, 4, 0),
    NORM(UNORM_INT8, 1, 0), NORM(UNORM_INT8, 1, SRGB), NORM(UNORM_INT16, 2, 0),
    NORM(SNORM_INT8, 1, 0), NORM(SNORM_INT16, 2, 0), ROW(UNORM_INT_101010_2, 4, 4, 0),
    COLOUR(BC1, 8), COLOUR(BC2, 16), COLOUR(BC3, 16), COLOUR(BC7, 16),
    ROW(BC4_UNORM, 1, 8, 0), ROW(BC4_SNORM, 1, 8, 0),
    ROW(BC5_UNORM, 2, 16, 0), ROW(BC5_SNORM, 2, 16, 0),
    ROW(BC6H_UF16, 3, 16, 0), ROW(BC6H_SF16, 3, 16, 0),
};
/* clang-format on */

static const struct {
    size_t size[3];
    unsigned flags;
} shapes[] = {
    [WEIR_CPU_1D] = {{21, 0, 0}, 0},
    [WEIR_CPU_2D] = {{22, 13, 0}, 0},
    [WEIR_CPU_3D] = {{11, 6, 9}, 0},
    [WEIR_CPU_1D_LAYERED] = {{21, 0, 3}, CUDA_ARRAY3D_LAYERED},
    [WEIR_CPU_2D_LAYERED] = {{13, 10, 3}, CUDA_ARRAY3D_LAYERED},
    [WEIR_CPU_CUBE] = {{9, 9, 6}, CUDA_ARRAY3D_CUBEMAP},
    [WEIR_CPU_CUBE_LAYERED] = {{10, 10, 18}, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED},
};

enum { NUM_LEVELS = 4 };

#define EACH_READING(r) for (const reading *r = readings; r < readings + COUNT(readings); r++)
#define EACH_SHAPE(s, r)                                                                           \
    for (weir_cpu_shape s = 0; s < COUNT(shapes); s++)                                             \
        if (shapes[s].size[1] > 0 || !is_compressed(r))

static uint64_t seed;

static uint32_t pick(uint32_t count) {
    return (uint32_t)(test_random(&seed) % count);
}

static float between(double low, double high) {
    return (float)(low + (high - low) * pick(1U << 26) * 0x1p-26);
}

static bool is_compressed(const reading *r) {
    return r->name[0] == 'B';
}

static bool is_cube(const trial *what) {
    return what->array.Flags & CUDA_ARRAY3D_CUBEMAP;
}

/* A trial with clamping, point filters and a random border colour. */
static trial plan(const reading *r, weir_cpu_shape shape, unsigned num_levels) {
    const size_t *size = shapes[shape].size;
    trial what = {.array = {size[0], size[1], size[2], r->id, r->num_channels, shapes[shape].flags},
                  .options = {.flags = r->flags, .maxMipmapLevelClamp = NUM_LEVELS},
                  .shape = shape,
                  .mode = num_levels ? WEIR_CPU_FETCH_LOD : WEIR_CPU_FETCH_PLAIN,
                  .num_levels = num_levels,
                  .block_bytes = r->block_bytes,
                  .block_size = is_compressed(r) ? 4 : 1,
                  .is_integer = r->flags == INTEGER};
    if (num_levels || pick(2))
        what.options.flags |= CU_TRSF_NORMALIZED_COORDINATES;
    for (int i = 0; i < 4; i++)
        what.options.borderColor[i] = between(-0.5, 1.25);
    for (int axis = 0; axis < 3; axis++)
        what.options.addressMode[axis] = CU_TR_ADDRESS_MODE_CLAMP;
    return what;
}

/* Four values of `first` give every axis every mode. */
static void set_addressing(trial *what, unsigned first) {
    for (unsigned axis = 0; axis < 3; axis++)
        what->options.addressMode[axis] = (first + axis) % 4;
}

/* Floats lie between -1 and 1. Any bytes are valid in the other formats. */
static void *random_texels(const trial *what) {
    const size_t size = trial_bytes(what);
    void *bytes = malloc(size);
    assert_non_null(bytes);
    test_fill_random(bytes, size, test_random(&seed));
    for (size_t i = 0; what->array.Format == CU_AD_FORMAT_FLOAT && i < size / 4; i++)
        ((float *)bytes)[i] = between(-1, 1);
    for (size_t i = 0; what->array.Format == CU_AD_FORMAT_HALF && i < size / 2; i++)
        ((uint16_t *)bytes)[i] = weir_float_to_half(between(-1, 1));
    return bytes;
}

/* A GPU's division is approximate, so the longest component is a power of two. */
static void aim_at_cube(const trial *what, trial_probe *probe) {
    const float length = 0.25f * (float)(1U << pick(5));
    const bool has_gradients = what->mode == WEIR_CPU_FETCH_GRAD;
    for (int axis = 0; axis < 3; axis++) {
        probe->at[axis] = ((float)pick(8193) / 4096 - 1) * (has_gradients ? length / 4 : length);
        probe->ddx[axis] *= length;
        probe->ddy[axis] *= length;
    }
    const unsigned face = pick(6);
    probe->at[face / 2] = face % 2 ? -length : length;
}

static trial_probe random_probe(const trial *what) {
    const size_t scale = what->view.format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1 ? 4 : 1;
    const size_t size[3] = {what->array.Width * scale, what->array.Height * scale,
                            what->array.Depth};
    const bool is_normalized = what->options.flags & CU_TRSF_NORMALIZED_COORDINATES;
    const bool is_far = pick(4) == 0;
    const float reach = 0.25f / (float)(1U << pick(3));
    trial_probe probe = {0};
    probe.index = what->mode == WEIR_CPU_FETCH_GATHER ? (int32_t)pick(4) : (int32_t)pick(5) - 1;
    probe.lod = between(-1, NUM_LEVELS + 1);
    for (int axis = 0; axis < 3; axis++) {
        probe.at[axis] = is_far ? between(-2, 3) : between(-0.0625, 1.0625);
        probe.at[axis] *= is_normalized ? 1 : (float)size[axis];
        probe.ddx[axis] = between(-reach, reach);
        probe.ddy[axis] = between(-reach, reach);
    }
    if (is_cube(what))
        aim_at_cube(what, &probe);
    return probe;
}

static void offer(sweep_visitor visit, const reading *r, const trial *what, float tolerance) {
    static sweep_case next;
    void *bytes = random_texels(what);
    next = (sweep_case){.what = *what, .format = r->name, .bytes = bytes, .tolerance = tolerance};
    for (size_t i = 0; i < SWEEP_NUM_PROBES; i++)
        next.probes[i] = random_probe(what);
    visit(&next);
    free(bytes);
}

static bool is_bc6h(const reading *r) {
    return r->num_channels == 3;
}

/* Floats that blend slices or levels can differ by a step of their format, at the largest texel. */
static float filter_tolerance(const reading *r, const trial *what) {
    const bool blends_slices = what->shape == WEIR_CPU_3D && what->options.filterMode == LINEAR;
    if (!blends_slices && what->options.mipmapFilterMode != LINEAR)
        return 0;
    if (r->id == CU_AD_FORMAT_FLOAT)
        return 0x1p-23f;
    if (r->id == CU_AD_FORMAT_HALF || r->flags == SRGB)
        return 0x1p-10f;
    return is_bc6h(r) ? 65504 * 0x1p-10f : 0;
}

static void sweep_addressing(sweep_visitor visit, CUfilter_mode filter) {
    EACH_READING(r) EACH_SHAPE(shape, r) {
        for (unsigned mode = 0; mode < 4 && (filter != LINEAR || r->flags != INTEGER); mode++) {
            trial what = plan(r, shape, 0);
            what.options.filterMode = filter;
            set_addressing(&what, mode);
            offer(visit, r, &what, filter_tolerance(r, &what));
        }
    }
}

void sweep_points(sweep_visitor visit) {
    seed = 1;
    sweep_addressing(visit, CU_TR_FILTER_MODE_POINT);
}

void sweep_linear(sweep_visitor visit) {
    seed = 2;
    sweep_addressing(visit, LINEAR);
}

void sweep_levels(sweep_visitor visit) {
    seed = 3;
    EACH_READING(r) EACH_SHAPE(shape, r) {
        for (unsigned filters = 0; filters < (r->flags == INTEGER ? 1 : 4); filters++) {
            trial what = plan(r, shape, NUM_LEVELS);
            set_addressing(&what, pick(4));
            what.options.filterMode = filters % 2;
            what.options.mipmapFilterMode = filters / 2;
            what.mode = pick(8) ? WEIR_CPU_FETCH_LOD : WEIR_CPU_FETCH_PLAIN;
            if (pick(2)) {
                what.options.mipmapLevelBias = between(-2, 2);
                what.options.minMipmapLevelClamp = between(0, 1.5);
                what.options.maxMipmapLevelClamp = between(1.5, NUM_LEVELS);
            }
            offer(visit, r, &what, filter_tolerance(r, &what));
        }
    }
}

void sweep_gathers(sweep_visitor visit) {
    seed = 4;
    EACH_READING(r) {
        for (unsigned mode = 0; mode < 4; mode++) {
            trial what = plan(r, WEIR_CPU_2D, 0);
            what.array.Flags |= CUDA_ARRAY3D_TEXTURE_GATHER;
            what.mode = WEIR_CPU_FETCH_GATHER;
            set_addressing(&what, mode);
            offer(visit, r, &what, 0);
        }
    }
}

void sweep_seams(sweep_visitor visit) {
    seed = 5;
    EACH_READING(r) {
        for (unsigned i = 0; i < 4; i++) {
            trial what = plan(r, i % 2 ? WEIR_CPU_CUBE : WEIR_CPU_CUBE_LAYERED, i / 2 * NUM_LEVELS);
            what.options.flags |= CU_TRSF_SEAMLESS_CUBEMAP;
            what.options.filterMode = r->flags != INTEGER;
            what.options.mipmapFilterMode = what.options.filterMode && what.num_levels;
            offer(visit, r, &what, filter_tolerance(r, &what));
        }
    }
}

static unsigned view_bytes(CUresourceViewFormat format) {
    static const unsigned channel_bytes[] = {1, 1, 2, 2, 4, 4, 2, 4};
    if (format < CU_RES_VIEW_FORMAT_UNSIGNED_BC1)
        return channel_bytes[(format - 1) / 3] << (format - 1) % 3;
    const bool is_short = format == CU_RES_VIEW_FORMAT_UNSIGNED_BC1 ||
                          format == CU_RES_VIEW_FORMAT_UNSIGNED_BC4 ||
                          format == CU_RES_VIEW_FORMAT_SIGNED_BC4;
    return is_short ? 8 : 16;
}

/* Levels 1 and 2 and layers 1 and 2 of an integer array, as each format that a view can have. */
void sweep_views(sweep_visitor visit) {
    static const reading stored[] = {[1] = ROW(UNSIGNED_INT8, 1, 1, 0),
                                     [2] = ROW(UNSIGNED_INT16, 1, 2, 0),
                                     [4] = ROW(UNSIGNED_INT32, 1, 4, 0),
                                     [8] = ROW(UNSIGNED_INT32, 2, 8, 0),
                                     [16] = ROW(UNSIGNED_INT32, 4, 16, 0)};
    seed = 6;
    for (unsigned format = 1; format <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7; format++) {
        const reading *r = &stored[view_bytes(format)];
        const size_t scale = format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1 ? 4 : 1;
        for (weir_cpu_shape shape = 0; shape < COUNT(shapes); shape++) {
            if (scale > 1 && shapes[shape].size[1] == 0)
                continue;
            trial what = plan(r, shape, NUM_LEVELS);
            CUDA_ARRAY3D_DESCRIPTOR *array = &what.array;
            array->Width = 8;
            array->Height = array->Height ? 8 : 0;
            what.view = (CUDA_RESOURCE_VIEW_DESC){
                format, array->Width * scale, array->Height * scale, array->Depth, 1, 2};
            if (array->Flags & CUDA_ARRAY3D_LAYERED) {
                what.view.firstLayer = is_cube(&what) ? 6 : 1;
                what.view.lastLayer = what.view.firstLayer + 1;
            }
            offer(visit, r, &what, 0);
        }
    }
}

/* Enough random blocks to meet every mode and partition of BC6H and BC7. */
void sweep_blocks(sweep_visitor visit) {
    seed = 7;
    EACH_READING(r) {
        for (int i = 0; is_compressed(r) && i < 64; i++) {
            trial what = plan(r, WEIR_CPU_2D, 0);
            what.array.Width = what.array.Height = 64;
            offer(visit, r, &what, 0);
        }
    }
}

/* How many bits of a normalized coordinate count depends on the size. */
void sweep_long_axes(sweep_visitor visit) {
    static const reading r = ROW(UNSIGNED_INT16, 1, 2, 0);
    seed = 8;
    for (size_t size = 1024; size <= 65536; size *= 2) {
        for (unsigned i = 0; i < 12; i++) {
            trial what = plan(&r, WEIR_CPU_2D, 0);
            what.array.Width = i % 2 ? 3 : size - 1 + i / 4;
            what.array.Height = i % 2 ? size - 2 + i / 4 : 3;
            what.options.flags |= CU_TRSF_NORMALIZED_COORDINATES;
            what.options.filterMode = i / 2 % 2;
            set_addressing(&what, pick(4));
            offer(visit, &r, &what, 0);
        }
    }
}

/* These take unsigned texels, which span a range of 1. */
static void sweep_footprints(sweep_visitor visit, unsigned max_anisotropy, float tolerance) {
    static const reading r = ROW(UNSIGNED_INT16, 4, 8, 0);
    EACH_SHAPE(shape, &r) {
        for (unsigned mode = 0; mode < 8; mode++) {
            trial what = plan(&r, shape, NUM_LEVELS);
            what.mode = WEIR_CPU_FETCH_GRAD;
            what.options.filterMode = what.options.mipmapFilterMode = LINEAR;
            what.options.flags |= CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
            what.options.mipmapLevelBias = mode % 2 ? between(-1, 1) : 0;
            what.options.maxAnisotropy = max_anisotropy;
            set_addressing(&what, mode);
            offer(visit, &r, &what, tolerance);
        }
    }
}

void sweep_gradients(sweep_visitor visit) {
    seed = 9;
    sweep_footprints(visit, 0, 4.0f / 256);
}

void sweep_anisotropy(sweep_visitor visit) {
    seed = 10;
    for (unsigned most = 2; most <= 16; most *= 2)
        sweep_footprints(visit, most, 1.0f / 3);
}
