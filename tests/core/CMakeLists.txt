foreach(name IN ITEMS context stream buffer copy launch lifetime)
    weir_add_suite(${name} ${name}.c)
endforeach()
