weir_add_suite(chunks chunks.c CPU_ONLY)
foreach(name IN ITEMS steps loop_steps notify limits stress fault process)
    weir_add_suite(${name} ${name}.c)
endforeach()
