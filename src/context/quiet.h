/*
 * When a context makes its driver calls that wait for the device: loading modules, growing the
 * driver's pools, unpinning, destroying dead objects, and its own teardown.
 *
 * An idle device gets them one at a time. A busy one is drained by a pause (queue/pause.h), if they
 * are worth it: short pauses first, which give up, and a full one once those have failed for a
 * second, a limit is far passed, or held work cannot run without.
 *
 * For the maintenance thread, inside a scope.
 */
#ifndef WEIR_CONTEXT_QUIET_H
#define WEIR_CONTEXT_QUIET_H

#include "core/context.h"

typedef enum weir__quiet_state {
    WEIR__NOTHING_DUE,
    WEIR__AWAITING_QUIET, /* Something will be due without a request. */
    WEIR__IS_DRAINING,    /* Streams are held, so look again very soon. */
    WEIR__MADE_A_CALL,    /* On an idle device, which may be good for another. */
    WEIR__MAY_CLOSE       /* The device is quiet. Tear the context down, and end the pause. */
} weir__quiet_state;

/* `is_ending` says that nothing but its teardown is left of the context. */
weir__quiet_state weir__seek_quiet(weir_context *context, bool is_ending);

/* Ends the pause that it is in, if any, for a thread that cannot go on. It needs no scope. */
void weir__abandon_quiet(weir_context *context);

#endif
