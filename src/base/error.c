#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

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
};

static _Thread_local struct {
    const char *function;
    const char *label;
    char text[WEIR__ERROR_BYTES];
} self;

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
    return self.text;
}

void weir_set_log(weir_log_fn log, void *data) {
    log_hook = log;
    log_data = data;
}

void weir__name_call(const char *function, const char *label) {
    self.function = function;
    self.label = label;
}

weir__call_name weir__get_call_name(void) {
    return (weir__call_name){self.function, self.label};
}

void weir__name_label(const char *label) {
    self.label = label;
}

void weir__report(weir_status status, const char *format, ...) {
    /* Not straight into self.text, which may be one of the arguments. */
    char message[WEIR__ERROR_BYTES - 128];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    const char *function = self.function ? self.function : "weir";
    if (self.label && self.label[0])
        snprintf(self.text, sizeof self.text, "%.48s \"%.64s\": %s", function, self.label, message);
    else
        snprintf(self.text, sizeof self.text, "%.48s: %s", function, message);
    if (log_hook)
        log_hook(status, self.text, log_data);
}

void weir__restore_error(const char *text) {
    snprintf(self.text, sizeof self.text, "%s", text);
}
