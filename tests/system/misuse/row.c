/* Steps a row through its calls, and judges each. */
#include "row.h"

#include <ctype.h>
#include <stdatomic.h>
#include <string.h>

enum { MAX_NAMES = 512, MAX_PLACES = 4, PLACE_BYTES = 512, MAX_HANDLES = 2, POISON = 0xA5 };

typedef struct place {
    row_place kind;
    _Alignas(max_align_t) char bytes[PLACE_BYTES];
    char before[PLACE_BYTES];
} place;

/* What a refusal must not add to. Earlier calls' work can still take from it. */
typedef struct tally {
    uint64_t handles, work, nodes;
} tally;

static struct {
    const char *function;
    int line;
    size_t num_offered; /* Bad values that this call's probes have offered so far. */
    size_t num_bad;     /* Of the whole row. The call with this index is the valid one. */
    size_t index;
    weir_status status;
    const char *argument;
    int choice;
    tally before;
    place places[MAX_PLACES];
    size_t num_places;
} row;

static row_mode mode;
static unsigned num_wrong;
static atomic_uint num_forbidden_calls;
static const char *names[MAX_NAMES];

unsigned rows_run_table(void (*table)(void)) {
    mode = ROW_ALL;
    num_wrong = 0;
    table();
    return num_wrong + num_forbidden_calls;
}

unsigned rows_run(row_mode new_mode) {
    mode = new_mode;
    num_wrong = 0;
    rows_core();
    rows_work();
    rows_texture();
    rows_blit();
    rows_graph();
    rows_interop();
    return num_wrong + num_forbidden_calls;
}

static const char **find_name(const char *function) {
    size_t i = 0;
    while (names[i] && strcmp(names[i], function) != 0)
        assert_true(++i < MAX_NAMES);
    return &names[i];
}

bool rows_have(const char *function) {
    return *find_name(function) != NULL;
}

void row_note(const char *function) {
    *find_name(function) = function;
}

void row_begin(const char *function, int line) {
    row_note(function);
    row.function = function;
    row.line = line;
    row.num_offered = row.num_places = 0;
    row.index = row.num_bad = SIZE_MAX;
}

void row_evaluate(int unused, ...) {
    (void)unused;
    row.num_bad = row.num_offered;
    assert_true(row.num_bad > 0);
}

static tally count(void) {
    const weir_context_stats stats = test_stats();
    return (tally){stats.live_handles, stats.pending_work,
                   weir_graph_count_nodes(ours.graph) + weir_graph_count_nodes(ours.scratch)};
}

bool row_next(void) {
    row.index++;
    row.num_offered = row.num_places = 0;
    row.argument = "nothing";
    row.choice = 0;
    row.before = count();
    return mode != ROW_NAMES && row.index < row.num_bad + (mode == ROW_ALL);
}

bool row_is_valid_call(void) {
    return row.index == row.num_bad;
}

int row_choose(size_t num_values, weir_status status, const char *argument) {
    const size_t first = row.num_offered;
    row.num_offered += num_values;
    if (row.index < first || row.index >= row.num_offered)
        return -1;
    row.status = status;
    row.argument = argument;
    return row.choice = (int)(row.index - first);
}

void *row_take_place(row_place kind, uint32_t struct_size) {
    assert_true(row.num_places < MAX_PLACES);
    place *next = &row.places[row.num_places++];
    next->kind = kind;
    memset(next->bytes, POISON, PLACE_BYTES);
    if (kind == ROW_KEPT)
        memcpy(next->bytes, &struct_size, sizeof struct_size);
    memcpy(next->before, next->bytes, PLACE_BYTES);
    return next->bytes;
}

void row_forbid(void *data) {
    (void)data;
    print_error("a refused call ran its destructor\n");
    num_forbidden_calls++;
}

weir_destroy_fn row_forbidden(void) {
    return row_is_valid_call() ? NULL : row_forbid;
}

static void expect(bool is_right, const char *complaint, weir_status status) {
    if (is_right)
        return;
    num_wrong++;
    print_error("%s (line %d), bad %s #%d: %s; %s %s\n", row.function, row.line, row.argument,
                row.choice, complaint, weir_status_name(status), status ? weir_last_error() : "");
}

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

/* As a word of its own, and not as a type, as in "must be a stream". */
static bool names_argument(const char *detail) {
    const size_t length = strlen(row.argument);
    for (const char *at = strchr(detail, ':'); at && (at = strstr(at + 1, row.argument));)
        if (!is_word_byte(at[-1]) && !is_word_byte(at[length]) && strncmp(at - 3, " a ", 3) != 0 &&
            strncmp(at - 4, " an ", 4) != 0)
            return true;
    return false;
}

static void judge_refusal(weir_status status) {
    const char *detail = weir_last_error();
    const size_t length = strlen(row.function);
    expect(status == row.status, "wrong status", status);
    if (status == WEIR_OK)
        return;
    expect(strncmp(detail, row.function, length) == 0 && !is_word_byte(detail[length]),
           "the function is not named", status);
    expect(names_argument(detail), "the argument is not named", status);
    for (const place *p = row.places; p < row.places + row.num_places; p++) {
        /* Then the call was not told of the place. */
        const bool is_unseen = !strcmp(row.argument, "out") || !strcmp(row.argument, "mappings");
        if (p->kind == ROW_KEPT || p->kind == ROW_LIST)
            expect(memcmp(p->bytes, p->before, PLACE_BYTES) == 0, "a result was written", status);
        else if (p->kind != ROW_RESULT && !is_unseen)
            expect(memcmp(p->bytes, &(void *){NULL}, sizeof(void *)) == 0, "*out is not NULL",
                   status);
    }
    const tally now = count();
    expect(now.handles <= row.before.handles && now.work <= row.before.work &&
               now.nodes == row.before.nodes,
           "it left a handle, work or a node behind", status);
}

static void release_results(void) {
    for (place *p = row.places; p < row.places + row.num_places; p++)
        for (size_t at = 0; p->kind >= ROW_HANDLES && at < MAX_HANDLES * sizeof(void *);
             at += sizeof(void *))
            if (memcmp(p->bytes + at, p->before + at, sizeof(void *)) != 0)
                weir_clear(p->bytes + at);
    OK(weir_context_sync(t.context));
    weir_wait_for_teardown();
}

void row_judge(weir_status status) {
    if (row_is_valid_call())
        expect(status == WEIR_OK, "the valid call failed", status);
    else
        judge_refusal(status);
    if (status == WEIR_OK)
        release_results();
}

void row_judge_getter(bool is_zero) {
    expect(is_zero != row_is_valid_call(), "wrong result", WEIR_OK);
}
