# Install rules. Installed files name each other by relative paths, so the prefix can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/weir")
set(generated "${PROJECT_BINARY_DIR}/package")

install(TARGETS weir weir_static weir-kernels EXPORT weir
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/weir TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.hpp)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/weir")

if(WEIR_BUILD_TOOLS)
    file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
    # One run path serves the install and the build folder. To make room for a second, CMake would
    # pad the first with empty entries, which the loader takes for the working directory.
    set_property(TARGET weir-warp APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}"
                                                                "$ORIGIN/../lib")
    set_target_properties(weir-warp PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                               INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS weir-warp)
endif()

install(EXPORT weir NAMESPACE weir:: FILE weir-targets.cmake DESTINATION "${package_dir}")
configure_file(cmake/weir-config.cmake.in "${generated}/weir-config.cmake" @ONLY)
# A program works with every later release.
write_basic_package_version_file("${generated}/weir-config-version.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(FILES "${generated}/weir-config.cmake" "${generated}/weir-config-version.cmake"
              cmake/WeirKernels.cmake
        DESTINATION "${package_dir}")

foreach(place IN ITEMS INSTALL_PREFIX INSTALL_FULL_LIBDIR INSTALL_FULL_INCLUDEDIR)
    cmake_path(RELATIVE_PATH CMAKE_${place} BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
               OUTPUT_VARIABLE pc_to_${place})
endforeach()
configure_file(cmake/weir.pc.in "${generated}/weir.pc" @ONLY)
install(FILES "${generated}/weir.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
