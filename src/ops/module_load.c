/*
 * Loading a module at a quiet moment. The driver's load waits for all running kernels, and holds up
 * every other thread's launches meanwhile. So on a busy device it is a job for a pause.
 */
#include <stdio.h>
#include <string.h>

#include "base/options.h"
#include "compile/compile.h"
#include "core/loop.h"
#include "ops/module.h"
#include "queue/deadlock.h"
#include "queue/pause.h"

#define GATE_CHECK_NS (100 * WEIR__MS)

typedef struct load {
    weir__quiet_job job;
    weir_module *module; /* Retained. */
    weir_module_options options;
    weir_status status;
    char detail[WEIR__ERROR_BYTES];

    /* For a module from source. */
    weir__job compilation;
    weir__source source;
    weir__code code;
    weir_kernels compiled;

    /* For a thread that waits. The schedule lock guards `is_done`. */
    pthread_cond_t wake;
    bool is_done;

    /* For a loop. */
    weir__mailbox *mailbox; /* Referenced. */
    weir__message message;
    weir_module_fn done;
    void *data;
    char path[];
} load;

static weir_status read_options(weir_module_options *options, const weir_module_options *given) {
    WEIR__TRY(WEIR__READ_OPTIONS(options, given));
    weir__name_label(options->label);
    WEIR__TRY(weir__check_reserved(options->reserved));
    if (!!options->kernels + !!options->source + !!options->image + !!options->path != 1)
        return weir__invalid("exactly one of kernels, source, image and path must be set");
    return WEIR_OK;
}

/* Afterwards the options name a bundle, of which only this device's half is read. */
static weir_status compile(load *self) {
    const weir__code *code = &self->code;
    WEIR__TRY(weir__compile(&self->source, &self->module->handle.context->info, &self->code));
    const char *listing = weir__bytes_text(&code->listing);
    self->compiled =
        (weir_kernels){WEIR_KERNELS_VERSION, code->image.data, NULL,   code->image.data,
                       code->image.size,     listing,          listing};
    self->options.kernels = &self->compiled;
    return WEIR_OK;
}

static void free_compiled(load *self) {
    weir__source_free(&self->source);
    weir__code_free(&self->code);
}

/* On the maintenance thread. The load may be gone once its end is known. */
static void run(weir__quiet_job *job) {
    load *self = WEIR__OUTER(job, load, job);
    const weir__call_name name = weir__this_call;
    weir__name_call(self->mailbox ? "weir_module_load" : "weir_module_create",
                    self->module->handle.label);
    self->status = weir__check_alive(self->module->handle.context);
    if (self->status == WEIR_OK)
        self->status = weir__module_load(self->module, &self->options);
    if (self->status != WEIR_OK)
        snprintf(self->detail, sizeof self->detail, "%s", weir_last_error());
    weir__this_call = name;
    if (self->mailbox) {
        weir__mailbox_post(self->mailbox, &self->message);
        return;
    }
    weir__schedule_lock();
    self->is_done = true;
    pthread_cond_signal(&self->wake);
    weir__schedule_unlock();
}

static void start(load *self) {
    self->job = (weir__quiet_job){run, weir__now()};
    weir__run_when_quiet(self->module->handle.context, &self->job);
}

static weir_status take_status(const load *self) {
    if (self->status != WEIR_OK)
        weir__restore_error(self->detail);
    return self->status;
}

/*
 * False if the job was taken back: no pause begins while a gate is closed, which may be always, and
 * no job runs once the process is exiting.
 */
static bool await(load *self) {
    weir_context *context = self->module->handle.context;
    weir__schedule_lock();
    while (!self->is_done) {
        const bool is_overdue = weir__now() - self->job.awaited_since > WEIR__PATIENCE_NS;
        if ((weir__is_exiting || (is_overdue && context->shared->gated.first)) &&
            weir__withdraw_quiet_job(context, &self->job))
            break;
        weir__schedule_wait(&self->wake, weir__now() + GATE_CHECK_NS);
    }
    const bool is_done = self->is_done;
    weir__schedule_unlock();
    return is_done;
}

static weir_status load_here(weir_module *module, const weir_module_options *options) {
    weir__scope scope;
    WEIR__TRY(weir__enter(module->handle.context, &scope));
    const weir_status status = weir__module_load(module, options);
    weir__leave(&scope);
    return status;
}

static weir_status load_and_wait(load *self) {
    weir_context *context = self->module->handle.context;
    if (weir__pause_if_idle(context->shared)) {
        const weir_status status = load_here(self->module, &self->options);
        weir__pause_end(context->shared);
        return status;
    }
    weir__cond_init(&self->wake);
    start(self);
    const bool is_done = await(self);
    pthread_cond_destroy(&self->wake);
    if (is_done)
        return take_status(self);
    WEIR__TRY(weir__check_can_wait(context));
    return load_here(self->module, &self->options);
}

static weir_status create(weir_module *module, const weir_module_options *options) {
    load self = {.module = module, .options = *options};
    weir_status status = WEIR_OK;
    if (options->source) {
        status = weir__source_copy(options->source, &self.source);
        if (status == WEIR_OK)
            status = compile(&self);
        weir__set_compiler_log(weir__bytes_text(&self.code.log));
    }
    if (status == WEIR_OK)
        status = load_and_wait(&self);
    free_compiled(&self);
    return status;
}

weir_status weir_module_create(weir_context *context, const weir_module_options *given,
                               weir_module **out) {
    WEIR__BEGIN_OUT(context, WEIR__CONTEXT, out);
    weir_module_options options;
    weir_module *module;
    WEIR__TRY(read_options(&options, given));
    WEIR__TRY(weir__check_can_wait(context));
    WEIR__TRY(weir__check_entry(context));
    WEIR__TRY(weir__module_new(context, &options, &module));
    return weir__return_handle(create(module, &options), module, out);
}

static void deliver(weir__message *message, bool is_dropped) {
    load *self = WEIR__OUTER(message, load, message);
    if (self->options.source && !is_dropped)
        weir__set_compiler_log(weir__bytes_text(&self->code.log));
    free_compiled(self);
    const load ended = *self;
    weir__free(self);
    if (!is_dropped)
        ended.done(take_status(&ended), ended.status == WEIR_OK ? ended.module : NULL, ended.data);
    if (is_dropped || ended.status != WEIR_OK)
        weir_release(ended.module);
    weir__mailbox_unref(ended.mailbox);
}

/* On a worker of the compile pool. */
static void run_compilation(weir__job *job) {
    load *self = WEIR__OUTER(job, load, compilation);
    weir__name_call("weir_module_load", self->module->handle.label);
    self->status = compile(self);
    weir__name_call(NULL, NULL);
    if (self->status == WEIR_OK) {
        start(self);
        return;
    }
    snprintf(self->detail, sizeof self->detail, "%s", weir_last_error());
    weir__mailbox_post(self->mailbox, &self->message);
}

/* Few contexts compile, so the pool starts with the first that does. */
static weir_status prepare_compilation(load *self) {
    weir__executor *executor = &self->module->handle.context->executor;
    WEIR__TRY(weir__source_copy(self->options.source, &self->source));
    self->compilation.run = run_compilation;
    return weir__executor_start_compiling(executor);
}

weir_status weir_module_load(weir_loop *loop, const weir_module_options *given, weir_module_fn done,
                             void *data) {
    WEIR__BEGIN(loop, WEIR__LOOP);
    weir_context *context = loop->handle.context;
    weir_module_options options;
    WEIR__TRY(read_options(&options, given));
    if (!done)
        return weir__invalid("done is NULL");
    WEIR__TRY(weir__check_entry(context));
    WEIR_AUTO weir_module *module = NULL;
    WEIR__TRY(weir__module_new(context, &options, &module));
    const size_t path_size = options.path ? strlen(options.path) + 1 : 0;
    load *self = weir__alloc(sizeof *self + path_size);
    if (!self)
        return WEIR_ERR_OUT_OF_MEMORY;
    *self = (load){.module = module,
                   .options = options,
                   .mailbox = weir__loop_mailbox(loop),
                   .message.deliver = deliver,
                   .done = done,
                   .data = data};
    if (options.path)
        self->options.path = memcpy(self->path, options.path, path_size);
    const weir_status status = options.source ? prepare_compilation(self) : WEIR_OK;
    if (status != WEIR_OK) {
        free_compiled(self);
        weir__free(self);
        return status;
    }
    weir_retain(module);
    weir__mailbox_ref(self->mailbox);
    if (options.source)
        weir__pool_submit(&context->executor.compile_pool, &self->compilation, 1);
    else
        start(self);
    return WEIR_OK;
}
