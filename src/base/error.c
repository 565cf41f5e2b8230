#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define TEXT(x) #x
#define VERSION(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)
#define NAME(status) [status] = #status

static const char *const status_names[] = {
    NAME(WEIR_OK),
    NAME(WEIR_ERR_INVALID_ARGUMENT),
    NAME(WEIR_ERR_INVALID_STATE),
    NAME(WEIR_ERR_OUT_OF_MEMORY),
    NAME(WEIR_ERR_BUSY),
    NAME(WEIR_ERR_UNSUPPORTED),
    NAME(WEIR_ERR_NO_DEVICE),
    NAME(WEIR_ERR_NOT_FOUND),
    NAME(WEIR_ERR_CAPTURE),
    NAME(WEIR_ERR_WOULD_DEADLOCK),
    NAME(WEIR_ERR_TIMEOUT),
    NAME(WEIR_ERR_CANCELLED),
    NAME(WEIR_ERR_STEP_FAILED),
    NAME(WEIR_ERR_CONTEXT_LOST),
    NAME(WEIR_ERR_FORKED),
    NAME(WEIR_ERR_DRIVER),
    NAME(WEIR_ERR_COMPILE),
};

_Thread_local weir__call_name weir__this_call;
static _Thread_local char detail[WEIR__ERROR_BYTES];
static _Thread_local size_t reason_offset;

/* Set before any of weir's threads exists. */
static weir_log_fn log_hook;
static void *log_data;

const char *weir_version(void) {
    return VERSION(WEIR_VERSION_MAJOR, WEIR_VERSION_MINOR, WEIR_VERSION_PATCH);
}

const char *weir_status_name(weir_status status) {
    return (size_t)status < sizeof status_names / sizeof *status_names ? status_names[status]
                                                                       : "(not a weir_status)";
}

const char *weir_last_error(void) {
    return detail;
}

void weir_set_log(weir_log_fn log, void *data) {
    log_hook = log;
    log_data = data;
}

void weir__report(weir_status status, const char *format, ...) {
    /* Not straight into detail, which may be one of the arguments. */
    char message[WEIR__ERROR_BYTES - 128];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    const weir__call_name call = weir__this_call;
    const char *function = call.function ? call.function : "weir";
    if (call.label && call.label[0])
        snprintf(detail, sizeof detail, "%.48s \"%.64s\": %s", function, call.label, message);
    else
        snprintf(detail, sizeof detail, "%.48s: %s", function, message);
    reason_offset = strlen(detail) - strlen(message);
    if (log_hook)
        log_hook(status, detail, log_data);
}

const char *weir__last_reason(void) {
    return detail + reason_offset;
}

void weir__restore_error(const char *text) {
    reason_offset = 0;
    snprintf(detail, sizeof detail, "%s", text);
}
