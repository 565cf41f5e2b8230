/* What lowering needs of conditions. */
#ifndef WEIR_GRAPH_CONDITION_H
#define WEIR_GRAPH_CONDITION_H

#include <weir/condition.h>

#include "core/op.h"

weir_status weir__condition_define(weir__site *site, const weir_condition *condition,
                                   weir__symbol *out);

/* At the end of the outermost plan: the driver refuses a condition that no node reads. */
weir_status weir__conditions_finish(weir__site *site);

#endif
