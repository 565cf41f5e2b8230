/* weir-warp. The calls to weir that matter are in pipeline.c and ../warp.c. */
#include <stdio.h>

#include "chart.h"
#include "output.h"
#include "pipeline.h"
#include "report.h"

static bool warp_all(const options *o, feed *source) {
    WEIR_AUTO weir_context *context = NULL;
    if (weir_context_create(
            WEIR_CONTEXT_OPTIONS(.device = o->device, .cache_limit_bytes = 256 << 20), &context) !=
        WEIR_OK)
        return o->device ? report("--device '%s': %s", o->device, weir_last_error())
                         : report("%s", weir_last_error());
    return pipeline_run(context, source);
}

static bool run(const options *o) {
    if (o->is_help || o->is_version) {
        int count =
            o->is_help ? fputs(options_help, stdout) : printf("weir-warp %s\n", weir_version());
        return (count >= 0 && fflush(stdout) == 0) || report_errno("stdout");
    }
    if (!o->raw_width)
        image_start();
    if (!output_handle_signals())
        return false;
    if (o->is_chart)
        return chart_write(o->output, &o->request);

    feed *source = o->raw_width ? feed_of_frames(o) : feed_of_files(o);
    bool is_ok = source && source->finish(source, warp_all(o, source));
    /* This keeps weir's threads out of the driver's exit handlers, and leak checkers quiet. */
    weir_wait_for_teardown();
    return is_ok;
}

int main(int argc, char **argv) {
    options o;
    if (!options_parse(argc, argv, &o))
        return 2;
    return run(&o) ? 0 : 1;
}
