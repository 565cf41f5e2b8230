/* Conditional nodes, and the values that they read. */
#ifndef WEIR_DRIVER_CPU_CONDITIONAL_H
#define WEIR_DRIVER_CPU_CONDITIONAL_H

#include "driver/cpu/graph.h"

/* The conditions of a graph and of all its bodies. Both calls take NULL. */
typedef struct cpu_conditions cpu_conditions;
cpu_conditions *weir__cpu_conditions_retain(cpu_conditions *conditions);
void weir__cpu_conditions_release(cpu_conditions *conditions);

/* Gives the graph's conditions the values that a launch starts with. */
void weir__cpu_conditions_reset(CUgraph graph);

/* A handle is the address of one value, so only one executable at a time can use it. */
void weir__cpu_conditions_set_in_use(CUgraph graph, bool is_in_use);

bool weir__cpu_has_conditionals(CUgraph graph);

/* Whether the graph's conditions and bodies allow it to be instantiated. */
CUresult weir__cpu_check_conditionals(CUgraph graph);

#endif
