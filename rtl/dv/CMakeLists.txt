# belfry_rtl_types gives benches "rtl_types/PACKAGE.h" for every package. See rtl/dv/ports.h.
set(folder ${PROJECT_BINARY_DIR}/generated/rtl_types)
file(GLOB_RECURSE included CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rtl/*.svh)
add_custom_target(rtl_type_headers)

foreach(part IN ITEMS nic ntb)
  belfry_rtl_arguments(arguments ${part})
  set(packages ${arguments})
  list(FILTER packages INCLUDE REGEX "^rtl/${part}/.*_pkg\\.sv$")
  list(TRANSFORM packages REPLACE "^.*/(.*)\\.sv$" "${folder}/\\1.h" OUTPUT_VARIABLE headers)
  list(TRANSFORM packages PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_command(OUTPUT ${folder}/${part}.stamp
    COMMAND ${PYTHON} -B rtl/dv/rtl_types.py ${folder} ${VERILATOR} ${arguments}
    COMMAND ${CMAKE_COMMAND} -E touch ${folder}/${part}.stamp
    BYPRODUCTS ${headers}
    DEPENDS rtl_types.py ${packages} ${included}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Reading the types of rtl/${part}"
    VERBATIM)
  add_custom_target(${part}_type_headers DEPENDS ${folder}/${part}.stamp)
  add_dependencies(rtl_type_headers ${part}_type_headers)
endforeach()
add_dependencies(model_headers rtl_type_headers)

add_library(belfry_rtl_types INTERFACE)
target_include_directories(belfry_rtl_types SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
add_dependencies(belfry_rtl_types rtl_type_headers)
