/* CUDA's vector types and handles, for a machine without the Toolkit's headers. */
#ifndef WEIR_CPU_VECTORS_HPP
#define WEIR_CPU_VECTORS_HPP

/* clang-format off */
#define WEIR_VECTORS(name, T)                                                                      \
    struct name##1 { T x; };                                                                       \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct name##3 { T x, y, z; };                                                                 \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                  \
    inline name##1 make_##name##1(T x) { return {x}; }                                             \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                     \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                             \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
/* clang-format on */

WEIR_VECTORS(char, signed char)
WEIR_VECTORS(uchar, unsigned char)
WEIR_VECTORS(short, short)
WEIR_VECTORS(ushort, unsigned short)
WEIR_VECTORS(int, int)
WEIR_VECTORS(uint, unsigned)
WEIR_VECTORS(long, long)
WEIR_VECTORS(ulong, unsigned long)
WEIR_VECTORS(longlong, long long)
WEIR_VECTORS(ulonglong, unsigned long long)
WEIR_VECTORS(float, float)
WEIR_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned vx = 1, unsigned vy = 1, unsigned vz = 1) : x(vx), y(vy), z(vz) {
    }
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {
    }
    constexpr operator uint3() const {
        return {x, y, z};
    }
};

using cudaTextureObject_t = unsigned long long;
using cudaSurfaceObject_t = unsigned long long;
using cudaGraphConditionalHandle = unsigned long long;
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

#endif
