foreach(name IN ITEMS capture replay)
    weir_add_suite(${name} ${name}.c)
endforeach()
