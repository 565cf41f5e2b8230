#include "core/fault.h"

#include <stdio.h>
#include <string.h>

#include "core/loop.h"

/*
 * With the context locked. Posts to the loops before it sets `fault`, so that a loop gets
 * on_context_lost ahead of the notifications that the loss fails.
 */
static void announce_loss(weir_context *context, CUresult fault) {
    WEIR__EACH (state, &context->loops, weir__loop_state, link) {
        if (!state->on_context_lost)
            continue;
        snprintf(state->loss_text, sizeof state->loss_text, "%s", context->fault_text);
        weir__mailbox_ref(&state->mailbox);
        weir__mailbox_post(&state->mailbox, &state->loss);
    }
    context->fault = fault;
    WEIR__EACH (state, &context->loops, weir__loop_state, link)
        state->is_loss_known = true;
}

weir_status weir__check_alive(weir_context *context) {
    CUresult fault = context->fault;
    if (fault == CUDA_SUCCESS)
        return WEIR_OK;
    return weir__fail(WEIR_ERR_CONTEXT_LOST, "%s", context->fault_text);
}

weir_status weir__require_driver(const weir_context *context, bool is_there, uint32_t version,
                                 const char *what) {
    uint32_t have = context->info.driver_version;
    if (is_there && have >= version)
        return WEIR_OK;
    return weir__fail(WEIR_ERR_UNSUPPORTED,
                      "%s needs a driver for CUDA %u.%u or later, and this one is for %u.%u%s",
                      what, version / 1000, version % 1000 / 10, have / 1000, have % 1000 / 10,
                      have >= version ? " but lacks an entry point" : "");
}

static void describe_loss(weir_context *context, CUresult fault, char out[WEIR__FAULT_BYTES]) {
    weir__text text = {out, WEIR__FAULT_BYTES};
    weir__print(&text, "the context was lost to %s (%d)",
                weir__driver_error_name(context->cu, fault), (int)fault);
    const char *cause =
        context->cu->CtxGetFaultText ? context->cu->CtxGetFaultText(context->native) : "";
    if (*cause)
        weir__print(&text, ", %s", cause);
    context->print_in_flight(context, &text);
    if (text.length >= text.size)
        memcpy(out + text.size - sizeof "...", "...", sizeof "...");
}

void weir__lose(weir_context *context, CUresult fault) {
    if (context->fault)
        return;
    char text[WEIR__FAULT_BYTES];
    describe_loss(context, fault, text);
    pthread_mutex_lock(&context->lock);
    bool is_first = context->fault == CUDA_SUCCESS;
    if (is_first) {
        snprintf(context->fault_text, sizeof context->fault_text, "%s", text);
        announce_loss(context, fault);
    }
    pthread_mutex_unlock(&context->lock);
    if (is_first)
        weir__maintenance_request(context);
}

weir_status weir__fail_result(weir_context *context, CUresult result, const char *entry_point) {
    if (!weir__driver_is_fault(result))
        return weir__driver_fail(context->cu, result, entry_point);
    weir__lose(context, result);
    return weir__fail(WEIR_ERR_CONTEXT_LOST, "cu%s failed, as %s", entry_point,
                      context->fault_text);
}

bool weir__log_result(weir_context *context, CUresult result, const char *entry_point) {
    /* Once the context is lost every call fails, and the loss has been reported. */
    if (result == CUDA_SUCCESS || context->fault)
        return result == CUDA_SUCCESS;
    char detail[WEIR__ERROR_BYTES];
    snprintf(detail, sizeof detail, "%s", weir_last_error());
    (void)weir__fail_result(context, result, entry_point);
    weir__restore_error(detail);
    return false;
}
