/*
 * The Toolkit's cuda_fp16.h and cuda_bf16.h give a host compiler the types, the conversions and
 * most arithmetic. This adds what they keep for devices. It is read once after each of them.
 */
#ifndef WEIR_CPU_HALVES_HPP
#define WEIR_CPU_HALVES_HPP

#define WEIR_HALF_UNARY(H, H2, name, result)                                                       \
    WEIR_BUILTIN H h##name(H value) {                                                              \
        const float x = value;                                                                     \
        return H(result);                                                                          \
    }                                                                                              \
    WEIR_IS(H2 h2##name(H2 v), H2(h##name(v.x), h##name(v.y)))

/* A double holds the exact product, so in effect only the conversion to `H` rounds. */
#define WEIR_HALVES(H, H2)                                                                         \
    WEIR_IS(H __hfma(H a, H b, H c), H((double)(float)a *(float)b + (float)c))                     \
    WEIR_IS(H __hfma_sat(H a, H b, H c), H(__saturatef(__hfma(a, b, c))))                          \
    WEIR_IS(H __hfma_relu(H a, H b, H c), __hmax_nan(__hfma(a, b, c), H(0.0f)))                    \
    WEIR_IS(H2 __hfma2(H2 a, H2 b, H2 c), H2(__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)))        \
    WEIR_IS(H2 __hfma2_sat(H2 a, H2 b, H2 c),                                                      \
            H2(__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)))                              \
    WEIR_IS(H2 __hfma2_relu(H2 a, H2 b, H2 c),                                                     \
            H2(__hfma_relu(a.x, b.x, c.x), __hfma_relu(a.y, b.y, c.y)))                            \
    WEIR_HALF_UNARY(H, H2, sqrt, sqrtf(x))                                                         \
    WEIR_HALF_UNARY(H, H2, rsqrt, rsqrtf(x))                                                       \
    WEIR_HALF_UNARY(H, H2, rcp, 1 / x)                                                             \
    WEIR_HALF_UNARY(H, H2, exp, expf(x))                                                           \
    WEIR_HALF_UNARY(H, H2, exp2, exp2f(x))                                                         \
    WEIR_HALF_UNARY(H, H2, exp10, exp10f(x))                                                       \
    WEIR_HALF_UNARY(H, H2, log, logf(x))                                                           \
    WEIR_HALF_UNARY(H, H2, log2, log2f(x))                                                         \
    WEIR_HALF_UNARY(H, H2, log10, log10f(x))                                                       \
    WEIR_HALF_UNARY(H, H2, sin, sinf(x))                                                           \
    WEIR_HALF_UNARY(H, H2, cos, cosf(x))                                                           \
    WEIR_HALF_UNARY(H, H2, tanh, tanhf(x))                                                         \
    WEIR_HALF_UNARY(H, H2, ceil, ceilf(x))                                                         \
    WEIR_HALF_UNARY(H, H2, floor, floorf(x))                                                       \
    WEIR_HALF_UNARY(H, H2, trunc, truncf(x))                                                       \
    WEIR_HALF_UNARY(H, H2, rint, rintf(x))

#define WEIR_HALF_TO(H, from, to, T)                                                               \
    WEIR_IS(T __##from##2##to##_rn(H x), weir::cpu::saturate<T>(rintf(x)))                         \
    WEIR_IS(T __##from##2##to##_ru(H x), weir::cpu::saturate<T>(ceilf(x)))                         \
    WEIR_IS(T __##from##2##to##_rd(H x), weir::cpu::saturate<T>(floorf(x)))
#define WEIR_HALF_TO_INTEGERS(H, from)                                                             \
    WEIR_HALF_TO(H, from, short, short)                                                            \
    WEIR_HALF_TO(H, from, ushort, unsigned short)                                                  \
    WEIR_HALF_TO(H, from, int, int)                                                                \
    WEIR_HALF_TO(H, from, uint, unsigned)                                                          \
    WEIR_HALF_TO(H, from, ll, long long)                                                           \
    WEIR_HALF_TO(H, from, ull, unsigned long long)

#endif

#if defined(__CUDA_FP16_H__) && !defined(WEIR_CPU_HAS_FP16)
#define WEIR_CPU_HAS_FP16
WEIR_HALVES(__half, __half2)
WEIR_HALF_TO_INTEGERS(__half, half)
#endif

#if defined(__CUDA_BF16_H__) && !defined(WEIR_CPU_HAS_BF16)
#define WEIR_CPU_HAS_BF16
WEIR_HALVES(__nv_bfloat16, __nv_bfloat162)
WEIR_HALF_TO_INTEGERS(__nv_bfloat16, bfloat16)
#endif
