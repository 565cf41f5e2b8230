/* A kernel that checks itself takes `unsigned *result`: its latest line to fail, and a count of
 * checks. */
#ifndef WEIR_TESTS_KERNELS_CHECK_CUH
#define WEIR_TESTS_KERNELS_CHECK_CUH

#define CHECK(...) check(result, (__VA_ARGS__), __LINE__)

static __device__ void check(unsigned *result, bool is_true, unsigned line) {
    atomicMax(&result[0], is_true ? 0 : line);
    atomicAdd(&result[1], 1);
}

/* Keeps the compiler from working a result out itself. */
template <class T> __device__ T opaque(T value) {
    volatile T copy = value;
    return copy;
}

#endif
