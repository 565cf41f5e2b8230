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
#include <cpuid.h>
#include <immintrin.h>
#include <pthread.h>

enum { LINE = 64, PAGE = 4096, STRIDE = 4 * PAGE, SHORTEST_STREAM = 1024 };

/*
 * The hardware's prefetcher follows each page alone and stops at its end, so one core reads faster
 * from four pages in turn, with the next four asked for early.
 */
#define STREAM(name, instructions, copy_line)                                                      \
    __attribute__((target(instructions))) static void name(char *dst, const char *src,             \
                                                           size_t size) {                          \
        size_t done = 0, ahead = 0;                                                                \
        for (; done + STRIDE <= size; done += STRIDE) {                                            \
            ahead = done + 2 * (size_t)STRIDE <= size ? STRIDE : 0;                                \
            for (size_t line = done; line < done + PAGE; line += LINE) {                           \
                for (size_t i = line; i < line + STRIDE; i += PAGE) {                              \
                    _mm_prefetch(src + i + ahead, _MM_HINT_T1);                                    \
                    copy_line(dst + i, src + i);                                                   \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        for (; done < size; done += LINE)                                                          \
            copy_line(dst + done, src + done);                                                     \
    }

#define LINE_AVX512(to, from) _mm512_stream_si512((void *)(to), _mm512_loadu_si512(from))
#define HALF_AVX2(to, from)                                                                        \
    _mm256_stream_si256((void *)(to), _mm256_loadu_si256((const void *)(from)))
#define LINE_AVX2(to, from) (HALF_AVX2(to, from), HALF_AVX2((to) + LINE / 2, (from) + LINE / 2))
STREAM(stream_avx512, "avx512f", LINE_AVX512)
STREAM(stream_avx2, "avx2", LINE_AVX2)

#define LINE_CACHED(to, from) _mm512_store_si512((void *)(to), _mm512_loadu_si512(from))
#define LINE_DEMOTED(to, from) (LINE_CACHED(to, from), _cldemote(to))
#define LINE_FETCHED(to, from) (LINE_CACHED(to, from), _mm_prefetch((to) + ahead, _MM_HINT_T1))
STREAM(store_demoted, "avx512f,cldemote", LINE_DEMOTED)
STREAM(store_fetched, "avx512f", LINE_FETCHED)

typedef void (*line_copier)(char *dst, const char *src, size_t size);

/* Written once, under `once`. NULL means memcpy. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static line_copier copiers[WEIR__DEVICE_IN_TURN + 1];

/*
 * Non-temporal stores of whole lines spare the read of each line before it is written, and suit the
 * device too, which reads a core's own cache slowly. But on the Xeons that have CLDEMOTE it reads
 * the shared cache faster still than memory. Lines get there by eviction, or sooner by demotion,
 * which costs the core more.
 */
static void choose_copiers(void) {
    unsigned words[4];
    const bool is_wide = __builtin_cpu_supports("avx512f");
    const bool can_demote = is_wide &&
                            __get_cpuid_count(7, 0, &words[0], &words[1], &words[2], &words[3]) &&
                            words[2] & bit_CLDEMOTE;
    line_copier stream = is_wide                          ? stream_avx512
                         : __builtin_cpu_supports("avx2") ? stream_avx2
                                                          : NULL;
    copiers[WEIR__NOBODY_SOON] = stream;
    copiers[WEIR__DEVICE_AT_ONCE] = can_demote ? store_demoted : stream;
    copiers[WEIR__DEVICE_IN_TURN] = can_demote ? store_fetched : stream;
}

static void stream_bytes(char *dst, const char *src, size_t size, weir__reader reader) {
    pthread_once(&once, choose_copiers);
    if (size < SHORTEST_STREAM || !copiers[reader]) {
        memcpy(dst, src, size);
        return;
    }
    size_t head = -(uintptr_t)dst % LINE;
    size_t body = (size - head) / LINE * LINE;
    memcpy(dst, src, head);
    copiers[reader](dst + head, src + head, body);
    memcpy(dst + head + body, src + head + body, size - head - body);
}

/* Neither a lock nor a release store orders non-temporal stores. */
static void finish_streaming(void) {
    _mm_sfence();
}
#else
static void stream_bytes(char *dst, const char *src, size_t size, weir__reader reader) {
    (void)reader;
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

static void copy_pitched(const weir__rows *dst, const weir__rows *src, weir_extent extent,
                         uint64_t begin, uint64_t end, weir__reader reader) {
    const bool is_streaming = reader != WEIR__CPU_SOON;
    if (is_packed(dst, extent) && is_packed(src, extent))
        extent = (weir_extent){weir__extent_bytes(extent), 1, 1};
    uint64_t x = begin % extent.row_bytes;
    uint64_t y = begin / extent.row_bytes % extent.num_rows;
    uint64_t z = begin / extent.row_bytes / extent.num_rows;
    while (begin < end) {
        size_t size = WEIR__MIN(extent.row_bytes - x, end - begin);
        if (is_streaming)
            stream_bytes(locate(dst, x, y, z), locate(src, x, y, z), size, reader);
        else
            memcpy(locate(dst, x, y, z), locate(src, x, y, z), size);
        begin += size;
        x = 0;
        if (++y == extent.num_rows) {
            y = 0;
            z++;
        }
    }
}

static void copy_gathered(const weir__rows *dst, const weir__rows *src, uint64_t begin,
                          uint64_t end, weir__reader reader) {
    const weir__gather *gather = src->gather;
    const uint64_t start = src->gather_start;
    for (const weir__gathered *part = gather->parts; part < gather->parts + gather->count; part++) {
        const weir_extent extent = {part->row_bytes, part->num_rows, 1};
        const uint64_t first = WEIR__MAX(start + begin, part->position);
        const uint64_t last = WEIR__MIN(start + end, part->position + weir__extent_bytes(extent));
        if (first >= last)
            continue;
        const weir__rows from = {part->base, 0, part->pitch_bytes,
                                 part->pitch_bytes * part->num_rows};
        const weir__rows to =
            weir__packed_rows(locate(dst, first - start, 0, 0), first - part->position, extent);
        copy_pitched(&to, &from, extent, first - part->position, last - part->position, reader);
    }
}

void weir__copy_rows(const weir__rows *dst, const weir__rows *src, weir_extent extent,
                     uint64_t begin, uint64_t end, weir__reader reader) {
    if (src->gather)
        copy_gathered(dst, src, begin, end, reader);
    else
        copy_pitched(dst, src, extent, begin, end, reader);
    if (reader != WEIR__CPU_SOON)
        finish_streaming();
}
