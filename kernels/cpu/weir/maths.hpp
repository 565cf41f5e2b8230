/* The maths functions that CUDA has and the C library lacks. */
#ifndef WEIR_CPU_MATHS_HPP
#define WEIR_CPU_MATHS_HPP

/* glibc declares these names, but does not export them. */
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf

namespace weir {
namespace cpu {

/* sin(pi * x + quarters * pi / 2), reduced first, so that it is exact at multiples of a half. */
inline double sine_of_turns(double x, int quarters) {
    int quotient = 0;
    const double rest = M_PI * remquo(x, 0.5, &quotient);
    const int quadrant = (quotient + quarters) & 3;
    const double value = quadrant % 2 ? cos(rest) : sin(rest);
    return quadrant < 2 ? value : -value;
}

/* Solves `forward(x) == y` for a monotonic function, by halving an interval of doubles. */
inline double invert(double (*forward)(double), double y, bool is_rising) {
    uint64_t low = 0;
    uint64_t high = bits_as<uint64_t>(28.0); /* erfc is zero from here on. */
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        const double value = forward(bits_as<double>(middle));
        if (is_rising ? value < y : value > y)
            low = middle + 1;
        else
            high = middle;
    }
    return bits_as<double>(low);
}

/* Each of erf and erfc is inverted only where it has digits to spare. */
inline double inverse_erfc(double y) {
    if (!(y >= 0 && y <= 2))
        return NAN;
    if (y > 1)
        return -inverse_erfc(2 - y);
    return y == 0 ? INFINITY : y < 0.5 ? invert(erfc, y, false) : invert(erf, 1 - y, true);
}

inline double inverse_erf(double y) {
    return copysign(fabs(y) < 0.5 ? invert(erf, fabs(y), true) : inverse_erfc(1 - fabs(y)), y);
}

inline double scaled_erfc(double x) {
    if (x < 100)
        return (double)(expl((long double)x * x) * erfcl(x));
    const double step = 0.5 / (x * x);
    return (1 - step * (1 - 3 * step * (1 - 5 * step))) / (x * sqrt(M_PI));
}

} // namespace cpu
} // namespace weir

/* `name` for doubles and for floats, and `namef`. */
#define WEIR_UNARY(name, result)                                                                   \
    WEIR_IS(double name(double x), result)                                                         \
    WEIR_IS(float name##f(float x), (float)name((double)x))                                        \
    template <class T, class = std::enable_if_t<std::is_same<T, float>::value>>                    \
    inline float name(T x) {                                                                       \
        return name##f(x);                                                                         \
    }
WEIR_UNARY(rsqrt, 1 / sqrt(x))
WEIR_UNARY(rcbrt, 1 / cbrt(x))
WEIR_UNARY(sinpi, weir::cpu::sine_of_turns(x, 0))
WEIR_UNARY(cospi, weir::cpu::sine_of_turns(x, 1))
WEIR_UNARY(erfinv, weir::cpu::inverse_erf(x))
WEIR_UNARY(erfcinv, weir::cpu::inverse_erfc(x))
WEIR_UNARY(erfcx, weir::cpu::scaled_erfc(x))
WEIR_UNARY(normcdf, erfc(-x *M_SQRT1_2) / 2)
WEIR_UNARY(normcdfinv, -M_SQRT2 *weir::cpu::inverse_erfc(2 * x))

#define WEIR_LENGTHS(T, f)                                                                         \
    WEIR_IS(T rhypot##f(T x, T y), 1 / hypot(x, y))                                                \
    WEIR_IS(T norm3d##f(T x, T y, T z), hypot(hypot(x, y), z))                                     \
    WEIR_IS(T rnorm3d##f(T x, T y, T z), 1 / norm3d##f(x, y, z))                                   \
    WEIR_IS(T norm4d##f(T x, T y, T z, T w), hypot(hypot(x, y), hypot(z, w)))                      \
    WEIR_IS(T rnorm4d##f(T x, T y, T z, T w), 1 / norm4d##f(x, y, z, w))                           \
    WEIR_BUILTIN void sincospi##f(T x, T *sine, T *cosine) {                                       \
        *sine = sinpi(x);                                                                          \
        *cosine = cospi(x);                                                                        \
    }
WEIR_LENGTHS(double, )
WEIR_LENGTHS(float, f)

WEIR_IS(void sincos(float x, float *sine, float *cosine), sincosf(x, sine, cosine))
WEIR_IS(float fdividef(float a, float b), a / b)
WEIR_IS(float __fdividef(float a, float b), a / b)
WEIR_IS(float __frsqrt_rn(float x), rsqrtf(x))
WEIR_IS(float __saturatef(float x), x > 0 ? (x < 1 ? x : 1) : 0)

/* For each pair of types that CUDA takes. Mixed signs give the unsigned type. */
#define WEIR_EXTREMES(T, A, B, prefix)                                                             \
    WEIR_IS(T prefix##min(A a, B b), (T)b < (T)a ? (T)b : (T)a)                                    \
    WEIR_IS(T prefix##max(A a, B b), (T)a < (T)b ? (T)b : (T)a)
#define WEIR_INTEGER_EXTREMES(T)                                                                   \
    WEIR_EXTREMES(T, T, T, )                                                                       \
    WEIR_EXTREMES(unsigned T, unsigned T, unsigned T, )                                            \
    WEIR_EXTREMES(unsigned T, T, unsigned T, )                                                     \
    WEIR_EXTREMES(unsigned T, unsigned T, T, )
#define WEIR_FLOAT_EXTREMES(T, A, B)                                                               \
    WEIR_IS(T min(A a, B b), fmin((T)a, (T)b))                                                     \
    WEIR_IS(T max(A a, B b), fmax((T)a, (T)b))
WEIR_INTEGER_EXTREMES(int)
WEIR_INTEGER_EXTREMES(long)
WEIR_INTEGER_EXTREMES(long long)
WEIR_EXTREMES(unsigned, unsigned, unsigned, u)
WEIR_EXTREMES(long long, long long, long long, ll)
WEIR_EXTREMES(unsigned long long, unsigned long long, unsigned long long, ull)
WEIR_FLOAT_EXTREMES(float, float, float)
WEIR_FLOAT_EXTREMES(double, double, double)
WEIR_FLOAT_EXTREMES(double, float, double)
WEIR_FLOAT_EXTREMES(double, double, float)

#endif
