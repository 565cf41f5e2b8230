/* Texture and surface objects. An id is the address of the part that kernels call through. */
#include <stdlib.h>

#include "driver/cpu/memory.h"
#include "driver/cpu/sampler/sampler.h"

typedef struct texture {
    cpu_object object;
    cpu_sampler sampler;
} texture;

typedef struct surface {
    cpu_object object;
    weir_cpu_surface base;
    cpu_image image;
} surface;

static const cpu_type texture_type = {.destroy = free, .is_unsafe = true};
static const cpu_type surface_type = {.destroy = free, .is_unsafe = true};

static CUresult add_level(cpu_sampler *sampler, CUarray array, CUcontext context) {
    if (!weir__cpu_find_array(array) || array->object.context != context)
        return CUDA_ERROR_INVALID_HANDLE;
    sampler->shape = array->shape;
    /* A missing alpha is 1 only in an array that is itself compressed, and not in such a view. */
    sampler->blank.f[3] = array->image.format->is_compressed ? 1 : 0;
    sampler->levels[sampler->num_levels++] = array->image;
    return CUDA_SUCCESS;
}

static CUresult view_mipmap(cpu_sampler *sampler, CUmipmappedArray mipmap, CUcontext context) {
    if (!weir__cpu_find_mipmap(mipmap))
        return CUDA_ERROR_INVALID_HANDLE;
    for (unsigned i = 0; i < mipmap->num_levels; i++)
        CPU_TRY(add_level(sampler, mipmap->levels[i], context));
    return CUDA_SUCCESS;
}

/* Puts the sampler's one level, which has been laid out, at `address`. */
static CUresult view_memory(cpu_sampler *sampler, CUdeviceptr address, weir_cpu_shape shape) {
    cpu_image *image = &sampler->levels[0];
    const size_t size =
        (image->size[1] - 1) * image->row_bytes + image->size[0] * image->texel_bytes;
    cpu_place place;
    image->bytes = weir__cpu_pointer(address);
    CPU_TRY(weir__cpu_place_of(image->bytes, size, &place));
    CPU_REQUIRE(place != CPU_PAGEABLE && address % CPU_TEXTURE_ALIGNMENT == 0);
    CPU_REQUIRE(!image->format->is_compressed);
    sampler->shape = shape;
    sampler->num_levels = 1;
    return CUDA_SUCCESS;
}

static CUresult view_linear(cpu_sampler *sampler, const CUDA_RESOURCE_DESC *resource) {
    const __typeof__(resource->res.linear) *linear = &resource->res.linear;
    cpu_image *image = &sampler->levels[0];
    CPU_TRY(weir__cpu_image_init(image, linear->format, linear->numChannels, (size_t[3]){1}));
    image->size[0] = linear->sizeInBytes / image->texel_bytes;
    CPU_REQUIRE(image->size[0] > 0 && image->size[0] <= CPU_LIMIT(MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
    return view_memory(sampler, linear->devPtr, WEIR_CPU_1D);
}

static CUresult view_pitched(cpu_sampler *sampler, const CUDA_RESOURCE_DESC *resource) {
    const __typeof__(resource->res.pitch2D) *pitched = &resource->res.pitch2D;
    const size_t size[3] = {pitched->width, pitched->height};
    const size_t pitch = pitched->pitchInBytes;
    cpu_image *image = &sampler->levels[0];
    CPU_REQUIRE(size[0] > 0 && size[0] <= CPU_LIMIT(MAXIMUM_TEXTURE2D_LINEAR_WIDTH));
    CPU_REQUIRE(size[1] > 0 && size[1] <= CPU_LIMIT(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT));
    CPU_TRY(weir__cpu_image_init(image, pitched->format, pitched->numChannels, size));
    CPU_REQUIRE(pitch >= image->row_bytes && pitch % CPU_PITCH_ALIGNMENT == 0);
    CPU_REQUIRE(pitch <= CPU_LIMIT(MAXIMUM_TEXTURE2D_LINEAR_PITCH));
    image->row_bytes = pitch;
    return view_memory(sampler, pitched->devPtr, WEIR_CPU_2D);
}

static CUresult view_resource(cpu_sampler *sampler, const CUDA_RESOURCE_DESC *resource,
                              CUDA_TEXTURE_DESC *options, CUcontext context) {
    switch (resource->resType) {
    case CU_RESOURCE_TYPE_ARRAY: return add_level(sampler, resource->res.array.hArray, context);
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        CPU_REQUIRE(options->flags & CU_TRSF_NORMALIZED_COORDINATES);
        return view_mipmap(sampler, resource->res.mipmap.hMipmappedArray, context);
    case CU_RESOURCE_TYPE_LINEAR:
        options->filterMode = CU_TR_FILTER_MODE_POINT;
        return view_linear(sampler, resource);
    case CU_RESOURCE_TYPE_PITCH2D: return view_pitched(sampler, resource);
    default: return CUDA_ERROR_INVALID_VALUE;
    }
}

/* An id means something only in its own context. */
static CUresult destroy_id(const cpu_type *type, CUdeviceptr address) {
    CUcontext current;
    CPU_TRY(weir__cpu_current(&current));
    const cpu_object *object = weir__cpu_find(type, weir__cpu_pointer(address));
    CPU_REQUIRE(object && object->context == current);
    return weir__cpu_destroy_handle(type, object);
}

CUresult weir__cpu_TexObjectCreate(CUtexObject *out, const CUDA_RESOURCE_DESC *resource,
                                   const CUDA_TEXTURE_DESC *options,
                                   const CUDA_RESOURCE_VIEW_DESC *view) {
    CPU_ENTER();
    CUcontext context;
    CPU_TRY(weir__cpu_current_for_create(&context));
    CPU_REQUIRE(out && resource && options && resource->flags == 0);
    CPU_REQUIRE(!view || resource->resType == CU_RESOURCE_TYPE_ARRAY ||
                resource->resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
    CUDA_TEXTURE_DESC effective = *options;
    cpu_sampler sampler = {0};
    CPU_TRY(view_resource(&sampler, resource, &effective, context));

    if (view)
        CPU_TRY(weir__cpu_sampler_view(&sampler, view));
    CPU_TRY(weir__cpu_sampler_init(&sampler, &effective));
    texture *made = weir__cpu_create(&texture_type, sizeof *made, context);
    if (!made)
        return CUDA_ERROR_OUT_OF_MEMORY;
    made->sampler = sampler;
    *out = (uintptr_t)&made->sampler.base;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_TexObjectDestroy(CUtexObject id) {
    CPU_ENTER();
    return destroy_id(&texture_type, id - offsetof(texture, sampler.base));
}

/* As on a GPU, a row is a run of bytes, whatever the size of its texels. */
static void *locate(const weir_cpu_surface *base, weir_cpu_shape shape, int32_t x, int32_t y,
                    int32_t z, uint32_t size) {
    const cpu_image *image = &WEIR__OUTER(base, surface, base)->image;
    const size_t offset = (size_t)(uint32_t)x * size;
    (void)shape;
    if (offset + size > image->row_bytes || (uint32_t)y >= image->size[1] ||
        (uint32_t)z >= image->size[2])
        return NULL;
    return weir__cpu_row(image, (size_t)y, (size_t)z) + offset;
}

CUresult weir__cpu_SurfObjectCreate(CUsurfObject *out, const CUDA_RESOURCE_DESC *resource) {
    CPU_ENTER();
    CUcontext context;
    CPU_TRY(weir__cpu_current_for_create(&context));
    CPU_REQUIRE(out && resource && resource->resType == CU_RESOURCE_TYPE_ARRAY && !resource->flags);
    CUarray array = weir__cpu_find_array(resource->res.array.hArray);
    if (!array || array->object.context != context)
        return CUDA_ERROR_INVALID_HANDLE;
    CPU_REQUIRE(array->flags & CUDA_ARRAY3D_SURFACE_LDST);
    surface *made = weir__cpu_create(&surface_type, sizeof *made, context);
    if (!made)
        return CUDA_ERROR_OUT_OF_MEMORY;
    const cpu_image *image = &array->image;
    made->base = (weir_cpu_surface){
        locate, {(uint32_t)image->row_bytes, (uint32_t)image->size[1], (uint32_t)image->size[2]}};
    made->image = *image;
    *out = (uintptr_t)&made->base;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_SurfObjectDestroy(CUsurfObject id) {
    CPU_ENTER();
    return destroy_id(&surface_type, id - offsetof(surface, base));
}
