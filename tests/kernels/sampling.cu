/* CUDA's own fetches and surface accesses. Each texel (x, y, z) holds x + 10 y + 100 z. */
#include "check.cuh"

/* On a layered array of 4 x 2 x 3 floats, without filtering. */
__global__ void fetch_layers(unsigned *result, cudaTextureObject_t texture) {
    float out;
    tex2DLayered(&out, texture, 1.5f, 0.5f, 1);
    CHECK(out == 101 && tex2DLayered<float>(texture, 3.5f, 1.5f, 2) == 213);
}

/* On 4 x 2 pairs of int16, negated in the second channel. */
__global__ void fetch_integers(unsigned *result, cudaTextureObject_t texture) {
    const short2 texel = tex2D<short2>(texture, 2.5f, 1.5f);
    CHECK(texel.x == 12 && texel.y == -12 && tex2D<short>(texture, 9, 9) == 13);
}

/* On 4 x 2 floats. Coordinates count bytes. */
__global__ void use_surface(unsigned *result, cudaSurfaceObject_t surface) {
    float out;
    surf2Dread(&out, surface, 8, 1);
    CHECK(out == 12 && surf2Dread<float>(surface, 16, 0, cudaBoundaryModeZero) == 0);
    CHECK(surf2Dread<float>(surface, 40, -3, cudaBoundaryModeClamp) == 3);
    surf2Dwrite(-1.0f, surface, 4, 0);
    surf2Dwrite(-2.0f, surface, 0, 2, cudaBoundaryModeZero);
}
