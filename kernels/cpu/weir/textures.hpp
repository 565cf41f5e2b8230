/* Texture fetches and surface accesses. A handle is the address of the library's sampler. */
#ifndef WEIR_CPU_TEXTURES_HPP
#define WEIR_CPU_TEXTURES_HPP

namespace weir {
namespace cpu {

/* The type of a vector's fields, or of a scalar. */
template <class T, class = void> struct part_of { using type = T; };
template <class T> struct part_of<T, decltype((void)T().x)> { using type = decltype(T().x); };

/* The sampler gives four words, of which a narrow integer takes the low bits. */
template <class T> inline T fetch(cudaTextureObject_t handle, const weir_cpu_fetch &request) {
    using Part = typename part_of<T>::type;
    static_assert(sizeof(Part) <= 4, "a texture's channels have at most 32 bits");
    const auto *texture = (const weir_cpu_texture *)(uintptr_t)handle;
    struct {
        Part channels[4];
    } texel;
    uint32_t words[4];
    texture->fetch(texture, &request, words);
    for (int i = 0; i < 4; i++)
        texel.channels[i] = bits_as<Part>(words[i]);
    return bits_as<T>(texel);
}

inline weir_cpu_fetch at_level(weir_cpu_fetch request, float level) {
    request.mode = WEIR_CPU_FETCH_LOD;
    request.lod = level;
    return request;
}

/* A gradient is a float, a float2 or a float4. */
template <class G> inline weir_cpu_fetch with_gradients(weir_cpu_fetch request, G ddx, G ddy) {
    const size_t size = sizeof ddx < sizeof request.ddx ? sizeof ddx : sizeof request.ddx;
    request.mode = WEIR_CPU_FETCH_GRAD;
    memcpy(request.ddx, &ddx, size);
    memcpy(request.ddy, &ddy, size);
    return request;
}

inline int clamp_below(int value, uint32_t limit) {
    return value < 0 ? 0 : (uint32_t)value < limit ? value : (int)limit - 1;
}

/* `x` counts bytes. NULL for an access that does nothing. */
inline void *locate(cudaSurfaceObject_t handle, weir_cpu_shape shape, int x, int y, int z, int size,
                    cudaSurfaceBoundaryMode mode) {
    const auto *surface = (const weir_cpu_surface *)(uintptr_t)handle;
    if (x % size)
        __trap();
    x /= size;
    if (mode == cudaBoundaryModeClamp) {
        x = clamp_below(x, surface->extent[0] / size);
        y = clamp_below(y, surface->extent[1]);
        z = clamp_below(z, surface->extent[2]);
    }
    void *texel = surface->locate(surface, shape, x, y, z, size);
    if (!texel && mode != cudaBoundaryModeZero)
        __trap();
    return texel;
}

} // namespace cpu
} // namespace weir

#define WEIR_ALL(...) __VA_ARGS__

/* Each fetch either returns its texel, or takes the texel's address first. */
#define WEIR_TEX(name, params, ...)                                                                \
    template <class T> inline T name(cudaTextureObject_t texture, WEIR_ALL params) {               \
        return weir::cpu::fetch<T>(texture, __VA_ARGS__);                                          \
    }                                                                                              \
    template <class T> inline void name(T *out, cudaTextureObject_t texture, WEIR_ALL params) {    \
        *out = weir::cpu::fetch<T>(texture, __VA_ARGS__);                                          \
    }
/* The arguments after `shape` are the coordinates in braces, and any layer. */
#define WEIR_TEX_SHAPE(name, params, Gradient, shape, ...)                                         \
    WEIR_TEX(name, params, {shape, WEIR_CPU_FETCH_PLAIN, __VA_ARGS__})                             \
    WEIR_TEX(name##Lod, (WEIR_ALL params, float level),                                            \
             weir::cpu::at_level({shape, WEIR_CPU_FETCH_PLAIN, __VA_ARGS__}, level))               \
    WEIR_TEX(name##Grad, (WEIR_ALL params, Gradient ddx, Gradient ddy),                            \
             weir::cpu::with_gradients({shape, WEIR_CPU_FETCH_PLAIN, __VA_ARGS__}, ddx, ddy))

WEIR_TEX(tex1Dfetch, (int i), {WEIR_CPU_1D, WEIR_CPU_FETCH_INDEX, {}, i})
WEIR_TEX(tex2Dgather, (float x, float y, int channel = 0),
         {WEIR_CPU_2D, WEIR_CPU_FETCH_GATHER, {x, y}, channel})
WEIR_TEX_SHAPE(tex1D, (float x), float, WEIR_CPU_1D, {x})
WEIR_TEX_SHAPE(tex2D, (float x, float y), float2, WEIR_CPU_2D, {x, y})
WEIR_TEX_SHAPE(tex3D, (float x, float y, float z), float4, WEIR_CPU_3D, {x, y, z})
WEIR_TEX_SHAPE(texCubemap, (float x, float y, float z), float4, WEIR_CPU_CUBE, {x, y, z})
WEIR_TEX_SHAPE(tex1DLayered, (float x, int layer), float, WEIR_CPU_1D_LAYERED, {x}, layer)
WEIR_TEX_SHAPE(tex2DLayered, (float x, float y, int layer), float2, WEIR_CPU_2D_LAYERED, {x, y},
               layer)
WEIR_TEX_SHAPE(texCubemapLayered, (float x, float y, float z, int layer), float4,
               WEIR_CPU_CUBE_LAYERED, {x, y, z}, layer)

#define WEIR_BOUNDARY cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
/* The last arguments are the shape and the three coordinates. */
#define WEIR_SURF(name, params, ...)                                                               \
    template <class T>                                                                             \
    inline void name##read(T *out, cudaSurfaceObject_t surface, WEIR_ALL params, WEIR_BOUNDARY) {  \
        const void *texel = weir::cpu::locate(surface, __VA_ARGS__, sizeof(T), mode);              \
        texel ? memcpy(out, texel, sizeof(T)) : memset(out, 0, sizeof(T));                         \
    }                                                                                              \
    template <class T>                                                                             \
    inline T name##read(cudaSurfaceObject_t surface, WEIR_ALL params, WEIR_BOUNDARY) {             \
        T value{};                                                                                 \
        if (const void *texel = weir::cpu::locate(surface, __VA_ARGS__, sizeof(T), mode))          \
            memcpy(&value, texel, sizeof(T));                                                      \
        return value;                                                                              \
    }                                                                                              \
    template <class T>                                                                             \
    inline void name##write(T value, cudaSurfaceObject_t surface, WEIR_ALL params,                 \
                            WEIR_BOUNDARY) {                                                       \
        if (void *texel = weir::cpu::locate(surface, __VA_ARGS__, sizeof(T), mode))                \
            memcpy(texel, &value, sizeof(T));                                                      \
    }

WEIR_SURF(surf1D, (int x), WEIR_CPU_1D, x, 0, 0)
WEIR_SURF(surf2D, (int x, int y), WEIR_CPU_2D, x, y, 0)
WEIR_SURF(surf3D, (int x, int y, int z), WEIR_CPU_3D, x, y, z)
WEIR_SURF(surf1DLayered, (int x, int layer), WEIR_CPU_1D_LAYERED, x, 0, layer)
WEIR_SURF(surf2DLayered, (int x, int y, int layer), WEIR_CPU_2D_LAYERED, x, y, layer)
WEIR_SURF(surfCubemap, (int x, int y, int face), WEIR_CPU_CUBE, x, y, face)
WEIR_SURF(surfCubemapLayered, (int x, int y, int face), WEIR_CPU_CUBE_LAYERED, x, y, face)

#endif
