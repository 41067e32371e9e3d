# Verilated models. Verilator's own verilate() runs at configure time and compiles each generated
# file alone; here a model is made only when it is needed, and compiled as a few large files.
find_program(VERILATOR verilator REQUIRED)
find_program(PYTHON python3 HINTS /usr/bin REQUIRED)
execute_process(COMMAND ${VERILATOR} --getenv VERILATOR_ROOT OUTPUT_VARIABLE verilator_root
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# The macros that choose the sizes in nic_pkg and ntb_pkg. The benches keep the default sizes.
set(BELFRY_DEFINES_small -DBELFRY_SMALL)
set(BELFRY_DEFINES_default "")
set(BELFRY_DEFINES_large -DBELFRY_LARGE)
if(NOT DEFINED BELFRY_DEFINES_${BELFRY_CONFIG})
  message(FATAL_ERROR "BELFRY_CONFIG takes small, default or large, not '${BELFRY_CONFIG}'")
endif()

file(GLOB_RECURSE BELFRY_RTL CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} rtl/*.sv)
list(FILTER BELFRY_RTL EXCLUDE REGEX "/dv/")

add_library(belfry_verilated STATIC
  ${verilator_root}/include/verilated.cpp
  ${verilator_root}/include/verilated_dpi.cpp
  ${verilator_root}/include/verilated_fst_c.cpp
  ${verilator_root}/include/verilated_save.cpp
  ${verilator_root}/include/verilated_threads.cpp
  tb/core/assertion.cpp)
target_include_directories(belfry_verilated SYSTEM PUBLIC
  ${verilator_root}/include ${verilator_root}/include/vltstd)
target_include_directories(belfry_verilated PUBLIC ${PROJECT_SOURCE_DIR})
# tb/core/assertion.cpp takes over Verilator's messages, and its abort on a failed assertion.
target_compile_definitions(belfry_verilated PRIVATE VL_USER_STOP VL_USER_FATAL
                           VL_PRINTF=belfry::tb::RtlPrintf)
target_compile_options(belfry_verilated PRIVATE -w "SHELL:-include tb/core/assertion.h"
                                                "SHELL:-include tb/core/fst_writer.h")
target_link_libraries(belfry_verilated PUBLIC Threads::Threads ZLIB::ZLIB)
find_library(LZ4 lz4)  # for the FST writer of newer Verilators
if(LZ4)
  target_link_libraries(belfry_verilated PUBLIC ${LZ4})
endif()
belfry_optimize(belfry_verilated -O1)
if(BELFRY_SANITIZE)
  # GTKWave's FST writer, which Verilator ships, stores words at unaligned addresses on purpose.
  set_source_files_properties(${verilator_root}/include/verilated_fst_c.cpp
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=alignment)
endif()

if(BELFRY_COVERAGE)
  target_sources(belfry_verilated PRIVATE ${verilator_root}/include/verilated_cov.cpp tb/core/coverage.cpp)
endif()

# Appends a package to the list `packages`, after those that it uses.
function(belfry_append_package file)
  if(file IN_LIST packages)
    return()
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX MATCHALL "[a-z0-9_]+_pkg::" uses "${text}")
  list(REMOVE_DUPLICATES uses)
  foreach(use IN LISTS uses)
    string(REPLACE "::" "" use ${use})
    set(used ${BELFRY_RTL})
    list(FILTER used INCLUDE REGEX "/${use}\\.sv$")
    if(used AND NOT used STREQUAL file)
      belfry_append_package(${used})
    endif()
  endforeach()
  set(packages ${packages} ${file} PARENT_SCOPE)
endfunction()

# Verilator's arguments for finding the modules under some folders: a search path, then packages.
function(belfry_rtl_arguments result)
  set(packages "")
  foreach(part IN ITEMS prim ${ARGN})
    set(files ${BELFRY_RTL})
    list(FILTER files INCLUDE REGEX "^rtl/${part}/")
    foreach(file IN LISTS files)
      cmake_path(GET file PARENT_PATH folder)
      list(APPEND folders -I${folder})
      if(file MATCHES "_pkg\\.sv$")
        belfry_append_package(${file})
      endif()
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(${result} ${folders} ${packages} PARENT_SCOPE)
endfunction()

add_custom_target(model_headers)

belfry_rtl_arguments(nic_inputs nic)
belfry_rtl_arguments(ntb_inputs ntb)
add_custom_target(lint_rtl)
foreach(config IN ITEMS small default large)
  set(lint ${VERILATOR} --lint-only -Wall --assert ${BELFRY_DEFINES_${config}} rtl/lint.vlt)
  add_custom_target(lint_rtl_${config}
    COMMAND ${lint} ${nic_inputs} rtl/nic/belfry_nic.sv tb/core/nic_probe.sv
            tb/core/payload_probe.sv tb/core/stage_probe.sv --top-module belfry_nic
    COMMAND ${lint} ${ntb_inputs} rtl/ntb/belfry_switch.sv --top-module belfry_switch
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Linting the configuration ${config}")
  add_dependencies(lint_rtl lint_rtl_${config})
endforeach()

# belfry_add_model(NAME TOP module [SOURCES file...] [ARGS argument...] [PARTS n] [DIRECT_CYCLE])
# A library with the class V<module>. The module is in <module>.sv under rtl/, or in SOURCES.
# PARTS optimises the code that runs each cycle, and compiles it as n files. It also adds the
# function of cmake/list_registers.py.
# DIRECT_CYCLE adds the function of cmake/direct_cycle.py.
function(belfry_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg DIRECT_CYCLE "TOP;PARTS" "SOURCES;ARGS")
  set(top_file ${BELFRY_RTL})
  list(FILTER top_file INCLUDE REGEX "/${arg_TOP}\\.sv$")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
             OUTPUT_VARIABLE here)
  string(REGEX MATCH "rtl/(nic|ntb)/" part "${top_file} ${here}")
  belfry_rtl_arguments(inputs ${CMAKE_MATCH_1})
  list(APPEND inputs ${top_file})
  # Relative paths keep the checkout's location out of the model and its messages.
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    list(APPEND inputs ${source})
  endforeach()

  set(folder ${PROJECT_BINARY_DIR}/models/${name})
  set(slow_parts 1)
  set(fast_files "")
  if(arg_PARTS)
    math(EXPR slow_parts "(${arg_PARTS} + 1) / 2")
    set(fast_files ${folder}/trace1.cpp)
    foreach(index RANGE 1 ${arg_PARTS})
      list(APPEND fast_files ${folder}/fast${index}.cpp)
    endforeach()
  endif()
  set(slow_files "")
  foreach(index RANGE 1 ${slow_parts})
    list(APPEND slow_files ${folder}/slow${index}.cpp)
  endforeach()
  set(outputs ${slow_files} ${fast_files})
  if(NOT BELFRY_DIRECT_CYCLE)
    set(arg_DIRECT_CYCLE OFF)
  endif()
  # Verilator takes a failed check of a parameter for a mere warning.
  set(arguments --cc --assert -Wno-fatal -Wno-lint -Wno-style -Werror-USERERROR
                --x-assign fast --x-initial unique
                --top-module ${arg_TOP} ${arg_ARGS} ${inputs})
  if(NOT "--trace-fst" IN_LIST arguments)
    list(APPEND arguments --trace-fst --trace-structs --no-trace-params --timescale 1ns/1ns)
  endif()
  set(scripts cmake/run_verilator.cmake cmake/direct_cycle.py cmake/list_registers.py)
  if(BELFRY_COVERAGE)
    list(APPEND scripts tests/coverage/lighten.py tests/coverage/mark_returns.py)
    list(APPEND arguments --coverage-${BELFRY_COVERAGE} --coverage-user --trace-depth 1)
  endif()
  if(BELFRY_COVERAGE STREQUAL "line")
    # Splitting a block can move a counter behind the assignment that its condition reads.
    list(APPEND arguments --pipe-filter tests/coverage/mark_returns.py -fno-split)
    # A random power-on state would run lines that no test reaches.
    list(APPEND arguments --x-initial 0)
  endif()
  list(TRANSFORM scripts PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_command(OUTPUT ${outputs}
    COMMAND ${CMAKE_COMMAND} -DVERILATOR=${VERILATOR} "-DARGUMENTS=${arguments}" -DFOLDER=${folder}
            -DPREFIX=V${arg_TOP} -DPARTS=${arg_PARTS} -DSLOW_PARTS=${slow_parts}
            -DDIRECT_CYCLE=${arg_DIRECT_CYCLE} -DPYTHON=${PYTHON} -P cmake/run_verilator.cmake
    DEPENDS ${scripts}
    BYPRODUCTS ${folder}/V${arg_TOP}.h ${folder}/V${arg_TOP}_fingerprint.h
    DEPFILE ${folder}/inputs.d
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Verilating ${arg_TOP}"
    VERBATIM)

  add_custom_target(${name}_headers DEPENDS ${outputs})
  add_dependencies(model_headers ${name}_headers)

  add_library(${name} STATIC EXCLUDE_FROM_ALL ${slow_files})
  add_dependencies(${name} ${name}_headers)
  target_include_directories(${name} SYSTEM PUBLIC ${folder})
  belfry_compile_as(model ${name} -O0)
  if(NOT fast_files)
    return()
  endif()

  add_library(${name}_fast OBJECT EXCLUDE_FROM_ALL ${fast_files})
  add_dependencies(${name}_fast ${name}_headers)
  target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_fast>)
  # The code that compares signals for the waves takes no longer to compile with -Og than with -O0.
  set_source_files_properties(${folder}/trace1.cpp PROPERTIES
                              COMPILE_OPTIONS -Og SKIP_PRECOMPILE_HEADERS ON)
  if(BELFRY_COVERAGE STREQUAL "toggle")
    belfry_compile_as(model ${name}_fast -Og)
  elseif(BELFRY_COVERAGE)
    belfry_compile_as(model ${name}_fast -O1)
  else()
    belfry_compile_as(model ${name}_fast -O2)
    target_compile_options(${name}_fast PRIVATE -falign-functions=1 -falign-jumps=1 -falign-loops=1)
  endif()
endfunction()

# belfry_add_bench(NAME TOP module SOURCES file... [RTL file...] [ARGS argument...]
#                  [LIBRARIES target...])
# A Catch2 program around one block. RTL names the wrappers beside it.
function(belfry_add_bench name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TOP "SOURCES;RTL;ARGS;LIBRARIES")
  belfry_add_model(${name}_model TOP ${arg_TOP} SOURCES ${arg_RTL} ARGS ${arg_ARGS})
  belfry_add_test(${name} SOURCES ${arg_SOURCES}
                  LIBRARIES ${name}_model belfry_rtl_types ${arg_LIBRARIES})
endfunction()
