/* Ordinary CUDA C++, with nothing of weir's in it. */
/* It mixes int and unsigned as ordinary CUDA does. */
/* NOLINTBEGIN(bugprone-narrowing-conversions,bugprone-implicit-widening-*) */
#include <cassert>
#include <cstdio>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <vector>

#include "check.cuh"

__device__ unsigned total;
__constant__ float gains[3] = {1, 2, 4}, bias = 0.5f;
__device__ const int fixed[2] = {7, 9};

namespace maths {
__device__ int offsets[2] = {10, 20};

template <class T> struct scratch {
    __device__ T *get() {
        extern __shared__ __align__(8) unsigned char bytes[];
        return reinterpret_cast<T *>(bytes);
    }
};

template <typename T, unsigned Threads>
__global__ void __launch_bounds__(Threads) sum(const T *__restrict__ in, T *out, int count = 0) {
    T *parts = scratch<T>().get();
    const unsigned i = blockIdx.x * Threads + threadIdx.x;
    parts[threadIdx.x] = (int)i < count ? in[i] : T(0);
    for (unsigned half = Threads / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        atomicAdd(out, parts[0]);
}

template __global__ void sum<float, 128>(const float *, float *, int);
} // namespace maths

/* Host code, which makes two more instances. */
template <class T> static void launch_sum(const std::vector<T> &values, T *out) {
    T *copy;
    const dim3 blockDim(64), gridDim((unsigned)(values.size() + 63) / 64);
    cudaMalloc(&copy, values.size() * sizeof(T));
    cudaMemcpyToSymbol(total, &blockDim.x, sizeof blockDim.x);
    maths::sum<T, 64><<<gridDim, blockDim, 64 * sizeof(T)>>>(copy, out, (int)values.size());
}

int main() {
    launch_sum<unsigned>({1, 2}, nullptr);
    launch_sum<double>({1, 2}, nullptr);
    puts(R"(__global__ void in_a_string() { asm("x"); })");
}

__global__ void store(float *out, float value) {
    *out = value;
}

__global__ void store(int *out, int value) {
    *out = -value;
}

enum class mode { first, second };
template <mode Mode, bool IsDouble, class T> __global__ void choose(int *out) {
    *out = IsDouble ? 2 : 1;
}
template <> __global__ void choose<mode::second, true, const char *>(int *out) {
    *out = 3;
}
template __global__ void choose<mode::first, false, unsigned long long>(int *);

namespace {
__global__ void hidden(int *out) {
    *out = 4;
}
} // namespace

static __global__ void local(int *out) {
    *out = sizeof __func__;
}

void launch_others() {
    hidden<<<1, 1>>>(nullptr);
    local<<<1, 1>>>(nullptr);
}

extern "C" __global__ void plain(float *out, unsigned count, float step, double start) {
    *out = (float)start + (float)count * step;
}

struct shape {
    char tag;
    double2 corner;
    short sides[3];
    __host__ __device__ double measure() const {
        return tag + corner.x * corner.y + sides[2];
    }
};

__global__ void measure(double *out, char, const __grid_constant__ shape given, __half extra) {
    *out = given.measure() + (float)extra;
}

__global__ void use_variables(float *out) {
    atomicAdd(&total, 1);
    *out = gains[2] * bias + (float)(maths::offsets[1] + fixed[opaque(1)]);
}

__global__ void greet(int number) {
    printf("thread %u has %d and %.1f\n", threadIdx.x, number, 1.5f);
}

__global__ void insist(int number) {
    __syncthreads();
    assert(threadIdx.x != 40 || number > 0);
    __syncthreads();
}

__global__ void vectors(unsigned *result) {
    const uchar4 pixel = make_uchar4(1, 2, 3, 4);
    CHECK(*reinterpret_cast<const unsigned *>(&pixel) == 0x04030201);
    CHECK(sizeof(float3) == 12 && alignof(float4) == 16 && alignof(short2) == 4);
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 750
    CHECK(warpSize == 32 && dim3(3).y == 1);
#else
    CHECK(false);
#endif
}

__global__ void halves(unsigned *result) {
    __shared__ __half sum;
    const __half third = __float2half(opaque(1.0f / 3));
    const __half2 pair = __floats2half2_rn(opaque(1.5f), -2);
    CHECK(__half_as_ushort(third) == 0x3555);
    CHECK(__half_as_ushort(third * third + __half(1.0f)) == 0x3c72);
    CHECK(__high2float(__hfma2(pair, pair, __hmul2(pair, pair))) == 8);
    CHECK(__half2float(hsqrt(__half(opaque(6.25f)))) == 2.5f && __half2int_rn(pair.x) == 2);
    CHECK(__low2float(__shfl_xor_sync(~0U, __half2half2(__int2half_rn(threadIdx.x)), 1)) ==
          (float)(threadIdx.x ^ 1));
    CHECK(__bfloat162float(__float2bfloat16(opaque(1.01f))) == 1.0078125f);
    if (threadIdx.x == 0)
        sum = 0.0f;
    __syncthreads();
    atomicAdd(&sum, __half(0.25f));
    __syncthreads();
    CHECK((float)sum == (float)blockDim.x / 4);
}

__device__ bool is_near(double value, double expected, double tolerance = 1e-5) {
    return fabs(value - expected) <= tolerance * fabs(expected);
}

__global__ void functions(unsigned *result) {
    const float half = opaque(0.5f);
    float sine, cosine;
    __sincosf(half, &sine, &cosine);
    CHECK(is_near(sine, 0.479425539) && is_near(cosine, 0.877582562));
    CHECK(is_near(__expf(half), 1.648721271) && is_near(__powf(half, 3), 0.125));
    CHECK(is_near(rsqrtf(half), 1.414213562) && sizeof rsqrt(half) == 4);
    CHECK(sinpif(half) == 1 && cospif(half) == 0 && is_near(sinpi(opaque(-1.25)), 0.707106781));
    CHECK(is_near(erfinv(opaque(0.5)), 0.4769362762044699, 1e-14));
    CHECK(is_near(erfcinv(opaque(1e-20)), 6.601580622355143, 1e-14));
    CHECK(is_near(normcdfinvf(opaque(0.975f)), 1.959964) && is_near(normcdff(half), 0.691462461));
    CHECK(is_near(erfcx(opaque(200.0)), 0.002820912657212046, 1e-12));
    CHECK(is_near(norm3df(half, 1, 1), 1.5) && __saturatef(opaque(NAN)) == 0);
    CHECK(min(opaque(-1), 2U) == 2 && max(half, NAN) == half && min(opaque(3), 4) == 3);
    CHECK(__float2int_rn(opaque(2.5f)) == 2 && __float2int_ru(opaque(2.1f)) == 3);
    CHECK(__float2uint_rz(opaque(-3.0f)) == 0 && __float2int_rd(opaque(1e20f)) == 0x7fffffff);
    CHECK(__fadd_ru(opaque(1.0f), 1e-9f) > 1 && __fadd_rz(opaque(1.0f), 1e-9f) == 1);
    CHECK(__int2float_rz(opaque(0x7fffffff)) == 2147483520.0f);
    CHECK(__brev(opaque(6U)) == 0x60000000 && __clz(opaque(0)) == 32 && __ffs(opaque(8)) == 4);
    CHECK(__byte_perm(opaque(0x33221100U), 0x77665544, 0x0752) == 0x00775522);
    CHECK(__mul24(opaque(0x1ffffff), 2) == -2 && __umulhi(opaque(1U << 31), 6) == 3);
    CHECK(__dp4a(opaque(0x01ff0203), 0x02020202, 1) == 11);
    CHECK(__vaddus4(opaque(0xf0010203U), 0x20010101) == 0xff020304);
}

/* Writes 64 words for each thread, from its three. The two devices must agree on every bit. */
__global__ void intrinsics(const unsigned *in, unsigned *out) {
    const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned a = in[3 * id], b = in[3 * id + 1], c = in[3 * id + 2];
    const float x = (float)(int)a / (float)(1U << c % 32), y = (float)(int)b * 0x1p-20f;
    const float any = __uint_as_float(a);
    const unsigned words[64] = {
        __brev(a),
        (unsigned)__clz(a >> c % 32),
        (unsigned)__popc(a),
        (unsigned)__mul24(a, b),
        __umul24(a, b),
        (unsigned)__mulhi(a, b),
        __umulhi(a, b),
        (unsigned)__hadd((int)a, (int)b),
        (unsigned)__rhadd(a, b),
        __uhadd(a, b),
        __urhadd(a, b),
        __sad(a, b, c),
        __usad(a, b, c),
        __byte_perm(a, b, c),
        __funnelshift_l(a, b, c),
        __funnelshift_r(a, b, c),
        __funnelshift_lc(a, b, c % 64),
        __funnelshift_rc(a, b, c % 64),
        __dp4a(a, b, c),
        (unsigned)__dp4a((int)a, (int)b, (int)c),
        __vadd2(a, b),
        __vsub4(a, b),
        __vaddss4(a, b),
        __vsubus2(a, b),
        __vsubss2(a, b),
        __vavgu4(a, b),
        __vhaddu2(a, b),
        __vcmpgts4(a, b),
        __vsetleu2(a, b),
        __vmins2(a, b),
        __vmaxu4(a, b),
        __vabsdiffs4(a, b),
        __vsadu4(a, b),
        __vsads2(a, b),
        (unsigned)__float2int_rn(any),
        __float2uint_ru(any),
        (unsigned)(__float2ll_rd(any) >> 32),
        (unsigned)(__float2ull_rz(any) >> 32),
        (unsigned)__double2int_rn(any),
        __double2uint_rz(any),
        __float_as_uint(__int2float_rd(a)),
        __float_as_uint(__uint2float_ru(a)),
        __float_as_uint(__fadd_rd(x, y)),
        __float_as_uint(__fmul_ru(x, y)),
        __float_as_uint(__fdiv_rz(x, y)),
        __float_as_uint(__fmaf_rn(x, y, y)),
        __float_as_uint(__fmaf_rz(x, y, x)),
        __float_as_uint(__fsqrt_ru(fabsf(x))),
        __float_as_uint(__frcp_rd(y)),
        __float_as_uint(__double2float_rz(__dmul_rn(x, y))),
        __half_as_ushort(__hfma(__float2half(y), __float2half(0.01f), __float2half(-y))),
        (unsigned)__half2int_rd(__float2half(y)),
        __shfl_sync(~0U, a, b, 8),
        __shfl_up_sync(~0U, a, b % 32, 16),
        __shfl_down_sync(~0U, a, b % 32, 4),
        __shfl_xor_sync(~0U, a, b % 32, 8),
        __shfl_sync(~0U, a, b),
        __ballot_sync(~0U, a & 1),
        __match_any_sync(~0U, a % 3),
        (unsigned)__syncthreads_count(a & 2),
        (unsigned)__umul64hi((unsigned long long)a << 32 | b, ~0ULL - c),
        min((int)a, b),
        __float_as_uint(__saturatef(any)),
        (unsigned)__ffs(a & b & c)};
    for (int i = 0; i < 64; i++)
        out[64 * id + i] = words[i];
}
/* NOLINTEND(bugprone-narrowing-conversions,bugprone-implicit-widening-*) */
