/* Executables. */
#ifndef WEIR_GRAPH_EXEC_H
#define WEIR_GRAPH_EXEC_H

#include "graph/instance.h"

struct weir_graph_exec {
    weir__handle handle;
    bool is_low_latency;
    pthread_mutex_t
        lock; /* Guards all below, and is held for the whole of a launch or an update. */
    weir__plan *plan;
    weir__instance *instance;
    bool is_bound; /* The plan is known to have no unbound span. */
};

#endif
