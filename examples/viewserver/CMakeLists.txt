pkg_check_modules(weir_microhttpd IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.74)
if(NOT weir_microhttpd_FOUND)
    message(STATUS "example-viewserver is left out, as libmicrohttpd is missing")
    return()
endif()

# Objects, so that the tests can link the same code with a device that they can hold and fault.
add_library(viewserver OBJECT body.c conditions.c connections.c demo.c device.c encoder.c hangups.c
                              http.c lag.c linger.c listen.c main.c metrics.c nvjpeg.c offload.c
                              options.c page.c parse.c profile.c request.c routes.c scratch.c
                              store.c uploads.c views.c)
target_link_libraries(viewserver PUBLIC weir_image weir_warp weir::weir
                                        PkgConfig::weir_microhttpd m ${CMAKE_DL_LIBS})
set(page "${CMAKE_CURRENT_SOURCE_DIR}/page")
file(GLOB page_files CONFIGURE_DEPENDS "${page}/*")
set_source_files_properties(page.c PROPERTIES COMPILE_DEFINITIONS "PAGE_FOLDER=\"${page}\""
                                              OBJECT_DEPENDS "${page_files}")

add_executable(example-viewserver)
target_link_libraries(example-viewserver PRIVATE viewserver)
