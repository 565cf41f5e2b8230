/*
 * A row is a valid call whose arguments are probes. A probe stands for one good value and some bad
 * ones, and the row makes the call once for each bad value, with all other arguments good:
 *
 *   ROW(weir_buffer_slice, SELF(buffer), BAD("offset_bytes", 0, SIZE_MAX), 4, OUT);
 *
 * Each such call must fail with the probe's status, name the function and the argument, and change
 * nothing. Then the valid call must succeed, which proves that only the bad value was refused.
 */
#ifndef WEIR_TESTS_MISUSE_ROW_H
#define WEIR_TESTS_MISUSE_ROW_H

#include "world.h"

typedef enum row_mode {
    ROW_ALL,      /* The refusals, and the valid call. */
    ROW_REFUSALS, /* For while a capture is open, which the valid calls would add to or end. */
    ROW_NAMES     /* No call at all. */
} row_mode;

/* Runs every table, and gives the number of calls that went wrong, each of which it prints. */
unsigned rows_run(row_mode mode);
unsigned rows_run_table(void (*table)(void));
bool rows_have(const char *function);

void rows_core(void);
void rows_work(void);
void rows_texture(void);
void rows_blit(void);
void rows_graph(void);
void rows_interop(void);
/* Not among rows_run()'s, as its valid calls need a compiler. */
void rows_source(void);

#define EACH_CALL(function, ...)                                                                   \
    for (row_begin(#function, __LINE__), row_evaluate(0, __VA_ARGS__); row_next();)
#define ROW(function, ...) EACH_CALL(function, __VA_ARGS__) row_judge(function(__VA_ARGS__))

/* A function without a status. It gives `zero` for each bad value, and something else otherwise. */
#define GETTER(zero, function, ...)                                                                \
    EACH_CALL(function, __VA_ARGS__) row_judge_getter(function(__VA_ARGS__) == (zero))

/* A function whose arguments are checked by the row that takes its result. */
#define MADE(function, ...) (row_note(#function), function(__VA_ARGS__))

/* A function with nothing to get wrong. This stops compiling if it has a parameter. */
#define NO_INPUT(function) (row_note(#function), (void)sizeof((function(), 0)))

void row_note(const char *function);
void row_begin(const char *function, int line);
void row_evaluate(int unused, ...);
bool row_next(void);
void row_judge(weir_status status);
void row_judge_getter(bool is_zero);

/* For probes. Offers some bad values, and gives the index of the one for this call, or -1. */
int row_choose(size_t num_values, weir_status status, const char *argument);
bool row_is_valid_call(void);

/* Memory for a call's result, and what a refusal must leave there. */
typedef enum row_place {
    ROW_RESULT,   /* Anything. */
    ROW_KEPT,     /* What was there. */
    ROW_BORROWED, /* NULL. */
    ROW_HANDLES,  /* NULL. After a success the row releases them. */
    ROW_LIST      /* What was there. After a success the row releases them. */
} row_place;
void *row_take_place(row_place kind, uint32_t struct_size);

/* A destructor that fails the test, and the same for all calls but the valid one. */
void row_forbid(void *data);
weir_destroy_fn row_forbidden(void);

/* Handles: every other type, a pointer to no handle, and as the flags say NULL and a stranger. */
enum { PROBE_NULL = 1, PROBE_THEIRS = 2 };
void *probe_handle(const char *argument, void *good, void *stranger, unsigned flags);
#define HANDLE_AS(argument, field)                                                                 \
    probe_handle(argument, ours.field, theirs.field, PROBE_NULL | PROBE_THEIRS)
#define HANDLE(field) HANDLE_AS(#field, field)
#define SELF_AS(argument, field) probe_handle(argument, ours.field, NULL, PROBE_NULL)
#define SELF(field) SELF_AS(#field, field)
#define OPTIONAL(argument, field) probe_handle(argument, ours.field, theirs.field, PROBE_THEIRS)

/* Values: the good one, then the bad ones. */
#define PROBE_LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
uint64_t probe_number(weir_status status, const char *argument, const uint64_t *list, size_t count);
float probe_float(const char *argument, const float *list, size_t count);
void *probe_pointer(weir_status status, const char *argument, const void **list, size_t count);
#define BAD_AS(status, argument, ...)                                                              \
    probe_number(status, argument, PROBE_LIST(uint64_t, __VA_ARGS__))
#define BAD(argument, ...) BAD_AS(WEIR_ERR_INVALID_ARGUMENT, argument, __VA_ARGS__)
#define BAD_ENUM(argument, good, last) BAD(argument, good, (last) + 1, INT32_MAX, UINT32_MAX)
#define BAD_FLOAT(argument, ...) probe_float(argument, PROBE_LIST(float, __VA_ARGS__))
#define BAD_POINTER_AS(status, argument, ...)                                                      \
    probe_pointer(status, argument, PROBE_LIST(const void *, __VA_ARGS__))
#define BAD_POINTER(argument, ...) BAD_POINTER_AS(WEIR_ERR_INVALID_ARGUMENT, argument, __VA_ARGS__)
#define NOT_NULL(argument, ...) BAD_POINTER(argument, __VA_ARGS__, NULL)
#define FUNCTION(argument, good) (BAD(argument, 1, 0) ? (good) : NULL)
#define RESERVED BAD("reserved", 0, 1)

/* Sizes at which a sum, a product or a conversion wraps. */
#define HUGE_32 UINT32_MAX, UINT32_MAX - 3, UINT64_C(1) << 31
#define HUGE_64 UINT64_MAX, UINT64_MAX - 15, UINT64_C(1) << 63, (UINT64_C(1) << 63) - 16

/* Options: every wrong `struct_size`, and a field from a later version. */
void *probe_options(void *options, size_t size);
#define OPTIONS(name, ...)                                                                         \
    probe_options(WEIR_OPTIONS(weir_##name##_options, __VA_ARGS__), sizeof(weir_##name##_options))
/* The same where NULL options lack the field `required`. */
#define NEEDED(required, name, ...) NOT_NULL(required, OPTIONS(name, __VA_ARGS__))

/* Results: NULL, and for a struct every wrong `struct_size`. */
void *probe_info(const char *argument, size_t size);
#define INFO(argument, type) probe_info(argument, sizeof(type))
#define RESULT(argument) NOT_NULL(argument, row_take_place(ROW_RESULT, 0))
#define OUT NOT_NULL("out", row_take_place(ROW_HANDLES, 0))
#define OUT_BORROWED NOT_NULL("out", row_take_place(ROW_BORROWED, 0))

/* A region of the world's `array` or `layers`. */
#define REGION(argument, depth)                                                                    \
    (&(weir_region){BAD(argument, 4, SIDE, HUGE_32), BAD(argument, 4, SIDE, HUGE_32),              \
                    BAD(argument, 0, 2, HUGE_32), BAD(argument, 4, 5, HUGE_32),                    \
                    BAD(argument, 4, 5, HUGE_32), BAD(argument, depth, 3, HUGE_32)})

/* Spans: each field wrong in turn. `good` has at least 16 bytes, and is given an owner. */
weir_span probe_span(const char *argument, weir_span good);

#endif
