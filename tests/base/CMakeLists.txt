weir_add_suite(base base.c CPU_ONLY)
