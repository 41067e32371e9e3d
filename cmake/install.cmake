# `cmake --install`, `cpack` and find_package(belfry). Every path is relative to the prefix, and
# `belfry` finds its preload library relative to itself, so an installed tree can be moved.
include(CMakePackageConfigHelpers)

set(library_folder lib/belfry)
set(config_folder lib/cmake/belfry)

install(TARGETS belfry RUNTIME DESTINATION bin)
install(TARGETS belfry_preload LIBRARY DESTINATION ${library_folder})
install(DIRECTORY rtl DESTINATION share/belfry FILES_MATCHING REGEX "\\.(sv|svh|vlt|rdl|inc)$"
        PATTERN dv EXCLUDE PATTERN tools EXCLUDE)
install(DIRECTORY tb/guest/image/ DESTINATION share/belfry/guest USE_SOURCE_PERMISSIONS)
install(DIRECTORY sw/linux DESTINATION share/belfry)
install(FILES CHANGELOG.md CONTRIBUTING.md README.md DESTINATION share/doc/belfry)
install(DIRECTORY docs examples DESTINATION share/doc/belfry USE_SOURCE_PERMISSIONS PATTERN build EXCLUDE)

set(manual ${PROJECT_BINARY_DIR}/belfry.1)
add_custom_command(OUTPUT ${manual}
  COMMAND ${CMAKE_COMMAND} -DBELFRY=$<TARGET_FILE:belfry> -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${manual} -P cmake/write_manual.cmake
  DEPENDS belfry cmake/write_manual.cmake cmake/belfry.1.in
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Writing the manual page"
  VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual})
install(FILES ${manual} DESTINATION share/man/man1)
add_custom_target(installable DEPENDS manual belfry_preload)

# Exports a library and those of ours that it links. Their include paths are the build tree's.
function(belfry_export target)
  get_target_property(exported ${target} EXPORT_NAME)
  if(exported)
    return()
  endif()
  string(REGEX REPLACE "^belfry_" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  foreach(property IN ITEMS INTERFACE_INCLUDE_DIRECTORIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
    get_target_property(folders ${target} ${property})
    if(folders)
      list(TRANSFORM folders REPLACE "^(/.*)$" "$<BUILD_INTERFACE:\\1>")
      set_target_properties(${target} PROPERTIES ${property} "${folders}")
    endif()
  endforeach()
  target_compile_features(${target} INTERFACE cxx_std_20)
  install(TARGETS ${target} EXPORT belfry ARCHIVE DESTINATION ${library_folder}
          INCLUDES DESTINATION include/belfry)
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "belfry_[a-z0-9_]+" ours "${links}")
  foreach(link IN LISTS ours)
    if(TARGET ${link})
      belfry_export(${link})
    endif()
  endforeach()
endfunction()

belfry_export(belfry_simulation)
install(EXPORT belfry NAMESPACE belfry:: FILE belfry-targets.cmake DESTINATION ${config_folder})
install(SCRIPT cmake/install_headers.cmake)
# A bench that asks for 0.1 gets 0.2.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/belfry-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/belfry-config.cmake ${PROJECT_BINARY_DIR}/belfry-config-version.cmake
        DESTINATION ${config_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "Belfry maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "RDMA NIC and PCIe NTB switch, simulated from their RTL")
set(CPACK_PACKAGE_DESCRIPTION
"Runs unmodified verbs programs on synthesizable SystemVerilog, with no root,
kernel module or VM, and opens any cycle of a run in GTKWave. The suggested
development packages are needed for find_package(belfry).")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION electronics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gtkwave, ibverbs-utils, perftest, rdmacm-utils")
string(JOIN ", " CPACK_DEBIAN_PACKAGE_SUGGESTS cmake g++ libfmt-dev libibverbs-dev liblz4-dev liburing-dev
       libpcap-dev librdmacm-dev libtomlplusplus-dev libzstd-dev nlohmann-json3-dev
       zlib1g-dev tshark busybox-static iproute2 kmod make qemu-system-x86 xz-utils)
include(CPack)
