belfry_add_library(belfry_guest
  SOURCES guest.cpp nic_function.cpp nt_function.cpp proxy.cpp qemu.cpp ram.cpp
  LIBRARIES belfry_tb)

# `belfry` finds these beside itself, here as in an installed tree.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/belfry)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/image ${PROJECT_BINARY_DIR}/share/belfry/guest SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sw/linux ${PROJECT_BINARY_DIR}/share/belfry/linux SYMBOLIC)
