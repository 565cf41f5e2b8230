/* Integer intrinsics, conversions, and arithmetic in a given rounding mode. */
#ifndef WEIR_CPU_INTRINSICS_HPP
#define WEIR_CPU_INTRINSICS_HPP

#define WEIR_IS(head, ...)                                                                         \
    WEIR_BUILTIN head {                                                                            \
        return __VA_ARGS__;                                                                        \
    }

namespace weir {
namespace cpu {

using u64 = unsigned long long;

template <class T> inline T reverse_bits(T value) {
    T reversed = 0;
    for (size_t i = 0; i < 8 * sizeof value; i++, value >>= 1)
        reversed = reversed << 1 | (value & 1);
    return reversed;
}

inline int low_24(int value) {
    return (int)((unsigned)value << 8) >> 8;
}

inline u64 join(unsigned low, unsigned high) {
    return (u64)high << 32 | low;
}

template <class T> inline unsigned distance(T a, T b) {
    return a < b ? (unsigned)b - (unsigned)a : (unsigned)a - (unsigned)b;
}

/* `value` is whole. A GPU clamps, and turns NaN into 0, or for the wide types into the top bit. */
template <class To, class From> inline To saturate(From value) {
    using limits = std::numeric_limits<To>;
    if (value != value) /* NOLINT(misc-redundant-expression): true of NaN. */
        return sizeof(To) == 8 || sizeof(From) == 8 ? (To)((u64)1 << (8 * sizeof(To) - 1)) : 0;
    return value <= (From)limits::min()   ? limits::min()
           : value >= (From)limits::max() ? limits::max()
                                          : (To)value;
}

/* The volatile accesses keep the arithmetic between the two changes of the mode. */
template <class To, class From, class Work>
inline To rounded(int mode, Work work, From a, From b = 0, From c = 0) {
    const volatile From in[] = {a, b, c};
    if (mode != FE_TONEAREST)
        fesetround(mode);
    const volatile To out = (To)work(in[0], in[1], in[2]);
    if (mode != FE_TONEAREST)
        fesetround(FE_TONEAREST);
    return out;
}

/* Applies `work` to each byte or halfword of two words. */
template <class Part, class Work> inline unsigned each_part(unsigned a, unsigned b, Work work) {
    using Bits = std::make_unsigned_t<Part>;
    unsigned result = 0;
    for (unsigned at = 0; at < 32; at += 8 * sizeof(Part))
        result |= (unsigned)(Bits)work((int)(Part)(a >> at), (int)(Part)(b >> at)) << at;
    return result;
}

template <class Part, class Work> inline unsigned sum_parts(unsigned a, unsigned b, Work work) {
    unsigned sum = 0;
    for (unsigned at = 0; at < 32; at += 8 * sizeof(Part))
        sum += (unsigned)work((int)(Part)(a >> at), (int)(Part)(b >> at));
    return sum;
}

inline int product(int a, int b) {
    return a * b;
}

} // namespace cpu
} // namespace weir

WEIR_IS(int __popc(unsigned x), __builtin_popcount(x))
WEIR_IS(int __popcll(unsigned long long x), __builtin_popcountll(x))
WEIR_IS(int __clz(int x), x ? __builtin_clz((unsigned)x) : 32)
WEIR_IS(int __clzll(long long x), x ? __builtin_clzll((unsigned long long)x) : 64)
WEIR_IS(int __ffs(int x), __builtin_ffs(x))
WEIR_IS(int __ffsll(long long x), __builtin_ffsll(x))
WEIR_IS(unsigned __brev(unsigned x), weir::cpu::reverse_bits(x))
WEIR_IS(unsigned long long __brevll(unsigned long long x), weir::cpu::reverse_bits(x))
WEIR_IS(int __mul24(int a, int b), (int)((long long)weir::cpu::low_24(a) * weir::cpu::low_24(b)))
WEIR_IS(unsigned __umul24(unsigned a, unsigned b), (a & 0xffffff) * (b & 0xffffff))
WEIR_IS(int __mulhi(int a, int b), (int)((long long)a *b >> 32))
WEIR_IS(unsigned __umulhi(unsigned a, unsigned b), (unsigned)((unsigned long long)a *b >> 32))
WEIR_IS(long long __mul64hi(long long a, long long b), (long long)((__int128)a *b >> 64))
WEIR_IS(unsigned long long __umul64hi(unsigned long long a, unsigned long long b),
        (unsigned long long)((unsigned __int128)a *b >> 64))
WEIR_IS(int __hadd(int a, int b), (int)(((long long)a + b) >> 1))
WEIR_IS(int __rhadd(int a, int b), (int)(((long long)a + b + 1) >> 1))
WEIR_IS(unsigned __uhadd(unsigned a, unsigned b), (unsigned)(((long long)a + b) >> 1))
WEIR_IS(unsigned __urhadd(unsigned a, unsigned b), (unsigned)(((long long)a + b + 1) >> 1))
WEIR_IS(unsigned __sad(int a, int b, unsigned c), weir::cpu::distance(a, b) + c)
WEIR_IS(unsigned __usad(unsigned a, unsigned b, unsigned c), weir::cpu::distance(a, b) + c)
WEIR_IS(unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by),
        (unsigned)(weir::cpu::join(low, high) >> (by < 32 ? by : 32)))
WEIR_IS(unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by),
        (unsigned)(weir::cpu::join(low, high) << (by < 32 ? by : 32) >> 32))
WEIR_IS(unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by),
        __funnelshift_rc(low, high, by % 32))
WEIR_IS(unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by),
        __funnelshift_lc(low, high, by % 32))
WEIR_IS(int __dp4a(int a, int b, int c),
        (int)(weir::cpu::sum_parts<int8_t>(a, b, weir::cpu::product) + (unsigned)c))
WEIR_IS(unsigned __dp4a(unsigned a, unsigned b, unsigned c),
        weir::cpu::sum_parts<uint8_t>(a, b, weir::cpu::product) + c)

WEIR_BUILTIN unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    unsigned result = 0;
    for (unsigned i = 0; i < 4; i++, selectors >>= 4)
        result |= (unsigned)(weir::cpu::join(low, high) >> selectors % 8 * 8 & 255) << 8 * i;
    return result;
}

/* The SIMD intrinsics. In `result`, `a` and `b` are one part of each operand, and `Part` its type.
 */
#define WEIR_SIMD_OF(name, Type, how, result)                                                      \
    WEIR_BUILTIN unsigned name(unsigned x, unsigned y) {                                           \
        using Part = Type;                                                                         \
        return weir::cpu::how<Part>(x, y, [](int a, int b) { return result; });                    \
    }
#define WEIR_SIMD(name, sign, ...)                                                                 \
    WEIR_SIMD_OF(name##2, sign short, __VA_ARGS__) WEIR_SIMD_OF(name##4, sign char, __VA_ARGS__)
#define WEIR_SIMD_PAIR(name, ...)                                                                  \
    WEIR_SIMD(name##s, signed, __VA_ARGS__) WEIR_SIMD(name##u, unsigned, __VA_ARGS__)
#define WEIR_SIMD_ORDER(name, test)                                                                \
    WEIR_SIMD_PAIR(__vcmp##name, each_part, -(test)) WEIR_SIMD_PAIR(__vset##name, each_part, test)
WEIR_SIMD(__vadd, unsigned, each_part, a + b)
WEIR_SIMD(__vsub, unsigned, each_part, a - b)
WEIR_SIMD(__vaddus, unsigned, each_part, weir::cpu::saturate<Part>(a + b))
WEIR_SIMD(__vaddss, signed, each_part, weir::cpu::saturate<Part>(a + b))
WEIR_SIMD(__vsubus, unsigned, each_part, weir::cpu::saturate<Part>(a - b))
WEIR_SIMD(__vsubss, signed, each_part, weir::cpu::saturate<Part>(a - b))
WEIR_SIMD(__vavgu, unsigned, each_part, (a + b + 1) / 2)
WEIR_SIMD(__vhaddu, unsigned, each_part, (a + b) / 2)
WEIR_SIMD(__vcmpeq, unsigned, each_part, -(a == b))
WEIR_SIMD(__vcmpne, unsigned, each_part, -(a != b))
WEIR_SIMD(__vseteq, unsigned, each_part, a == b)
WEIR_SIMD(__vsetne, unsigned, each_part, a != b)
WEIR_SIMD_PAIR(__vmin, each_part, a < b ? a : b)
WEIR_SIMD_PAIR(__vmax, each_part, a < b ? b : a)
WEIR_SIMD_PAIR(__vabsdiff, each_part, abs(a - b))
WEIR_SIMD_PAIR(__vsad, sum_parts, abs(a - b))
WEIR_SIMD_ORDER(lt, a < b)
WEIR_SIMD_ORDER(le, a <= b)
WEIR_SIMD_ORDER(gt, a > b)
WEIR_SIMD_ORDER(ge, a >= b)

WEIR_IS(int __float_as_int(float x), weir::cpu::bits_as<int>(x))
WEIR_IS(unsigned __float_as_uint(float x), weir::cpu::bits_as<unsigned>(x))
WEIR_IS(float __int_as_float(int x), weir::cpu::bits_as<float>(x))
WEIR_IS(float __uint_as_float(unsigned x), weir::cpu::bits_as<float>(x))
WEIR_IS(long long __double_as_longlong(double x), weir::cpu::bits_as<long long>(x))
WEIR_IS(double __longlong_as_double(long long x), weir::cpu::bits_as<double>(x))
WEIR_IS(int __double2hiint(double x), (int)(__double_as_longlong(x) >> 32))
WEIR_IS(int __double2loint(double x), (int)__double_as_longlong(x))
WEIR_IS(double __hiloint2double(int high, int low),
        weir::cpu::bits_as<double>(weir::cpu::join(low, high)))

/* One rounding mode of every operation and conversion. `whole` rounds to an integer in that mode.
 */
#define WEIR_ROUNDED(head, To, From, mode, result, ...)                                            \
    WEIR_IS(To head, weir::cpu::rounded<To, From>(                                                 \
                         mode, [](From a, From b, From c) { return result; }, __VA_ARGS__))
#define WEIR_ARITHMETIC(p, T, fused, suffix, mode)                                                 \
    WEIR_ROUNDED(p##add##suffix(T x, T y), T, T, mode, a + b, x, y)                                \
    WEIR_ROUNDED(p##sub##suffix(T x, T y), T, T, mode, a - b, x, y)                                \
    WEIR_ROUNDED(p##mul##suffix(T x, T y), T, T, mode, (a * b), x, y)                              \
    WEIR_ROUNDED(p##div##suffix(T x, T y), T, T, mode, a / b, x, y)                                \
    WEIR_ROUNDED(p##rcp##suffix(T x), T, T, mode, 1 / a, x)                                        \
    WEIR_ROUNDED(p##sqrt##suffix(T x), T, T, mode, sqrt(a), x)                                     \
    WEIR_ROUNDED(fused##suffix(T x, T y, T z), T, T, mode, fma(a, b, c), x, y, z)
#define WEIR_CONVERSIONS(name, T, suffix, mode, whole)                                             \
    WEIR_IS(T __float2##name##suffix(float x), weir::cpu::saturate<T>(whole(x)))                   \
    WEIR_IS(T __double2##name##suffix(double x), weir::cpu::saturate<T>(whole(x)))                 \
    WEIR_ROUNDED(__##name##2float##suffix(T x), float, T, mode, a, x)                              \
    WEIR_ROUNDED(__##name##2double##suffix(T x), double, T, mode, a, x)
#define WEIR_MODE(suffix, mode, whole)                                                             \
    WEIR_ARITHMETIC(__f, float, __fmaf, suffix, mode)                                              \
    WEIR_ARITHMETIC(__d, double, __fma, suffix, mode)                                              \
    WEIR_CONVERSIONS(int, int, suffix, mode, whole)                                                \
    WEIR_CONVERSIONS(uint, unsigned, suffix, mode, whole)                                          \
    WEIR_CONVERSIONS(ll, long long, suffix, mode, whole)                                           \
    WEIR_CONVERSIONS(ull, unsigned long long, suffix, mode, whole)                                 \
    WEIR_ROUNDED(__double2float##suffix(double x), float, double, mode, a, x)
WEIR_MODE(_rn, FE_TONEAREST, rint)
WEIR_MODE(_rz, FE_TOWARDZERO, trunc)
WEIR_MODE(_ru, FE_UPWARD, ceil)
WEIR_MODE(_rd, FE_DOWNWARD, floor)

#endif
