# What `cmake --install` gives: the library, its headers, and pmbip::pmbip for find_package.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(pmbip_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pmbip)

install(TARGETS pmbip EXPORT pmbipTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/pmbip TYPE INCLUDE)
install(EXPORT pmbipTargets NAMESPACE pmbip:: DESTINATION ${pmbip_package_dir})

configure_file(cmake/pmbipConfig.cmake.in pmbipConfig.cmake @ONLY)
write_basic_package_version_file(pmbipConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pmbipConfig.cmake ${PROJECT_BINARY_DIR}/pmbipConfigVersion.cmake
        DESTINATION ${pmbip_package_dir})
