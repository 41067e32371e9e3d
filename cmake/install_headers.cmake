# Installs the headers that a bench starts from, and those that they include.
cmake_minimum_required(VERSION 3.25)

set(pending sw/cli/simulation.h sw/driver/local_connection.h sw/driver/nic_regs.h sw/ntb/driver.h
            sw/verbs/provider.h sw/workloads/kit.h sw/workloads/workload.h tb/regress/registry.h)
set(installed "")
while(pending)
  list(POP_FRONT pending header)
  if(header IN_LIST installed)
    continue()
  endif()
  list(APPEND installed ${header})
  set(source "${CMAKE_CURRENT_LIST_DIR}/../${header}")
  cmake_path(GET header PARENT_PATH folder)
  file(INSTALL "${source}" DESTINATION "${CMAKE_INSTALL_PREFIX}/include/belfry/${folder}")
  file(STRINGS "${source}" includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  list(APPEND pending ${includes})
endwhile()
