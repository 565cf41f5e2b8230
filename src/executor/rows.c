#include "executor/rows.h"

#include <string.h>

#include "base/memory.h"

#if defined(__has_feature)
#if __has_feature(thread_sanitizer) || __has_feature(address_sanitizer)
#define IS_SANITIZED
#endif
#endif

/* Sanitizers cannot see non-temporal stores, so under them every copy takes the portable path. */
#if defined(__x86_64__) && !defined(IS_SANITIZED) && !defined(__SANITIZE_THREAD__) &&              \
    !defined(__SANITIZE_ADDRESS__)
#include <immintrin.h>

enum { LINE = 64, SHORTEST_STREAM = 1024 };

__attribute__((target("avx512f"))) static void stream_avx512(char *dst, const char *src,
                                                             size_t size) {
    for (size_t i = 0; i < size; i += LINE)
        _mm512_stream_si512((void *)(dst + i), _mm512_loadu_si512(src + i));
}

__attribute__((target("avx2"))) static void stream_avx2(char *dst, const char *src, size_t size) {
    for (size_t i = 0; i < size; i += LINE) {
        __m256i low = _mm256_loadu_si256((const void *)(src + i));
        __m256i high = _mm256_loadu_si256((const void *)(src + i + LINE / 2));
        _mm256_stream_si256((void *)(dst + i), low);
        _mm256_stream_si256((void *)(dst + i + LINE / 2), high);
    }
}

/* Non-temporal stores of whole cache lines spare the read of each line before it is written. */
static void stream_bytes(char *dst, const char *src, size_t size) {
    if (size < SHORTEST_STREAM || !__builtin_cpu_supports("avx2")) {
        memcpy(dst, src, size);
        return;
    }
    size_t head = -(uintptr_t)dst % LINE;
    size_t body = (size - head) / LINE * LINE;
    memcpy(dst, src, head);
    (__builtin_cpu_supports("avx512f") ? stream_avx512 : stream_avx2)(dst + head, src + head, body);
    memcpy(dst + head + body, src + head + body, size - head - body);
}

/* Neither a lock nor a release store orders non-temporal stores. */
static void finish_streaming(void) {
    _mm_sfence();
}
#else
static void stream_bytes(char *dst, const char *src, size_t size) {
    memcpy(dst, src, size);
}

static void finish_streaming(void) {
}
#endif

static bool is_packed(const weir__rows *rows, weir_extent extent) {
    return (extent.num_rows == 1 || rows->pitch_bytes == extent.row_bytes) &&
           (extent.num_slices == 1 ||
            rows->slice_pitch_bytes == extent.row_bytes * extent.num_rows);
}

static char *locate(const weir__rows *rows, uint64_t x, uint64_t y, uint64_t z) {
    return rows->base + (z * rows->slice_pitch_bytes + y * rows->pitch_bytes + x - rows->origin);
}

void weir__copy_rows(const weir__rows *dst, const weir__rows *src, weir_extent extent,
                     uint64_t begin, uint64_t end, bool is_streaming) {
    if (is_packed(dst, extent) && is_packed(src, extent))
        extent = (weir_extent){weir__extent_bytes(extent), 1, 1};
    uint64_t x = begin % extent.row_bytes;
    uint64_t y = begin / extent.row_bytes % extent.num_rows;
    uint64_t z = begin / extent.row_bytes / extent.num_rows;
    while (begin < end) {
        size_t size = WEIR__MIN(extent.row_bytes - x, end - begin);
        if (is_streaming)
            stream_bytes(locate(dst, x, y, z), locate(src, x, y, z), size);
        else
            memcpy(locate(dst, x, y, z), locate(src, x, y, z), size);
        begin += size;
        x = 0;
        if (++y == extent.num_rows) {
            y = 0;
            z++;
        }
    }
    if (is_streaming)
        finish_streaming();
}
