#include "context/quiet.h"

#include "context/reclaim.h"
#include "memory/registration.h"
#include "queue/channel.h"
#include "queue/pause.h"

/* A short pause gives the device this long to drain, and its calls as long again. */
#define SHORT_PAUSE_NS (3 * WEIR__MS)
#define AFTER_SUCCESS_NS (20 * WEIR__MS)
#define AFTER_FAILURE_NS (200 * WEIR__MS)
/*
 * A kernel may run until the program tells it to stop, which it may do only after other work. So a
 * full pause gives up too, unless held work needs it. The next comes much later, and lasts twice as
 * long.
 */
#define FIRST_FULL_PAUSE_NS (4000 * WEIR__MS)
enum { FULL_PAUSE_SPACING = 8 };

static weir__need need_to_end(weir__maintenance *maintenance, uint64_t now) {
    if (!maintenance->ending_since)
        maintenance->ending_since = now;
    return now - maintenance->ending_since > WEIR__PATIENCE_NS ? WEIR__NOW : WEIR__SOON;
}

static weir__need need_of_calls(weir_context *context) {
    const weir__maintenance *maintenance = &context->maintenance;
    const weir__need needs[] = {weir__quiet_jobs_need(context), weir__cache_need(context),
                                weir__quarantine_need(context), weir__unpin_need(context),
                                weir__channels_are_low(context) ? WEIR__SOON : WEIR__NOT_NEEDED};
    weir__need most = needs[0] && maintenance->wants_pause ? WEIR__SOON : WEIR__NOT_NEEDED;
    for (size_t i = 0; i < WEIR__COUNT(needs); i++)
        most = WEIR__MAX(most, needs[i]);
    return maintenance->needs_pause ? WEIR__NOW : most;
}

/* False if none was due. */
static bool make_call(weir_context *context, weir__eviction eviction) {
    if (weir__run_quiet_job(context) || weir__unpin_one(context))
        return true;
    if (weir__quarantine_need(context) && weir__end_quarantine(context))
        return true;
    if (weir__cache_destroy_one(context, eviction))
        return true;
    const bool is_low = weir__channels_are_low(context);
    if (is_low)
        weir__channels_refill_one(context);
    return is_low;
}

/*
 * Says whether it has made all. A full pause goes on while they are worth one, but not for ever, as
 * a thread that releases without end would keep the streams held.
 */
static bool make_calls(weir_context *context, bool is_full, bool is_ending) {
    const uint64_t start = weir__now();
    while (make_call(context, WEIR__BELOW_LIMIT)) {
        const uint64_t spent = weir__now() - start;
        if (spent > (is_full ? WEIR__PATIENCE_NS : SHORT_PAUSE_NS) ||
            (spent > SHORT_PAUSE_NS && !is_ending && need_of_calls(context) < WEIR__SOON))
            return false;
    }
    return true;
}

static bool outlasts_full_pause(weir__maintenance *maintenance, uint64_t now) {
    const uint64_t limit = FIRST_FULL_PAUSE_NS << maintenance->num_failed_pauses;
    if (maintenance->needs_pause || now < maintenance->pause_until + limit)
        return false;
    maintenance->num_failed_pauses++;
    maintenance->next_full_pause = now + FULL_PAUSE_SPACING * limit;
    return true;
}

static weir__quiet_state advance_pause(weir_context *context, weir__need need, bool is_ending) {
    weir__maintenance *maintenance = &context->maintenance;
    const bool is_full = need == WEIR__NOW;
    const uint64_t now = weir__now();
    const bool is_late = now >= maintenance->pause_until;
    const weir__drain drain = weir__pause_poll(context->shared, is_full);
    if (drain == WEIR__STILL_BUSY && (is_full ? !outlasts_full_pause(maintenance, now) : !is_late))
        return WEIR__IS_DRAINING;
    maintenance->pause_until = 0;
    context->full_pauses += is_late && is_full;
    if (drain == WEIR__DRAINED) {
        maintenance->num_failed_pauses = 0;
        maintenance->next_full_pause = 0;
        if (make_calls(context, is_full, is_ending) && is_ending)
            return WEIR__MAY_CLOSE;
    }
    /* Work that still needs one asks again. */
    maintenance->needs_pause = maintenance->wants_pause = false;
    maintenance->next_pause =
        weir__now() + (drain == WEIR__DRAINED ? AFTER_SUCCESS_NS : AFTER_FAILURE_NS);
    weir__pause_end(context->shared);
    return WEIR__AWAITING_QUIET;
}

/*
 * Joining another context's pause costs the streams no second wait for the device to drain. But
 * each joins one only once, or two could take turns at keeping it going.
 */
static bool is_pause_due(weir_context *context, weir__need need, uint64_t now) {
    const weir__device *device = context->shared;
    if (need != WEIR__SOON)
        return need == WEIR__NOW;
    return device->pause == WEIR__DRAINING ? device->num_drains != context->maintenance.last_drain
                                           : now >= context->maintenance.next_pause;
}

void weir__abandon_quiet(weir_context *context) {
    if (context->maintenance.pause_until)
        weir__pause_end(context->shared);
    context->maintenance.pause_until = 0;
}

weir__quiet_state weir__seek_quiet(weir_context *context, bool is_ending) {
    weir__maintenance *maintenance = &context->maintenance;
    const uint64_t now = weir__now();
    weir__need need = is_ending ? need_to_end(maintenance, now) : need_of_calls(context);
    if (now < maintenance->next_full_pause && !maintenance->needs_pause)
        need = WEIR__MIN(need, WEIR__SOON);
    maintenance->is_awaiting_quiet = need >= WEIR__SOON;
    if (maintenance->pause_until)
        return advance_pause(context, need, is_ending);
    if (!need)
        return weir__has_quarantine(context) ? WEIR__AWAITING_QUIET : WEIR__NOTHING_DUE;
    if (!maintenance->needs_pause && weir__pause_if_idle(context->shared)) {
        /* Only one, as a stream that gets work meanwhile has to hold it. */
        const bool has_called = make_call(context, WEIR__TO_LIMIT);
        if (!has_called && is_ending)
            return WEIR__MAY_CLOSE;
        weir__pause_end(context->shared);
        return has_called ? WEIR__MADE_A_CALL : WEIR__AWAITING_QUIET;
    }
    if (!is_pause_due(context, need, now) || !weir__pause_begin(context->shared))
        return WEIR__AWAITING_QUIET;
    maintenance->last_drain = context->shared->num_drains;
    maintenance->pause_until = now + SHORT_PAUSE_NS;
    return advance_pause(context, need, is_ending);
}
