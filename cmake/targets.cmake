# Libraries, programs and tests. A build type, if one is given, replaces the optimisation levels
# chosen here, which trade build time against speed for each kind of code.
include(Catch)
include(${CMAKE_CURRENT_LIST_DIR}/precompiled.cmake)

function(belfry_optimize target level)
  if(NOT CMAKE_BUILD_TYPE)
    target_compile_options(${target} PRIVATE ${level})
  endif()
endfunction()

# Compiles a target's files in batches. Each file alone would instantiate the same templates again.
# So the private names of a target's files must differ.
function(belfry_batch target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
  # GCC takes each file of a batch for a header, which should have no private types.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

function(belfry_configure target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${BELFRY_WERROR}>:-Werror>)
  if(BELFRY_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # With sanitizers GCC 12 gives this warning for the code of std::regex.
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized)
  endif()
endfunction()

# belfry_add_library(NAME SOURCES file... [LIBRARIES target...] [OPTIMIZE -O2])
# A static library that can also go into a shared one.
function(belfry_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OPTIMIZE "SOURCES;LIBRARIES")
  if(NOT arg_OPTIMIZE)
    set(arg_OPTIMIZE -O1)
  endif()
  add_library(${name} STATIC ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(${name} PUBLIC ${arg_LIBRARIES})
  belfry_configure(${name})
  belfry_compile_as(plain ${name} ${arg_OPTIMIZE})
  belfry_batch(${name})
endfunction()

# belfry_add_program(NAME [TEST] SOURCES file... [LIBRARIES target...])
function(belfry_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg TEST "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  belfry_configure(${name})
  if(arg_TEST)
    belfry_compile_as(test ${name} -O0)
  elseif(NOT arg_SOURCES MATCHES "\\.c(;|$)")
    belfry_compile_as(plain ${name} -O0)
  endif()
endfunction()

add_custom_target(tests)

# belfry_add_test(NAME SOURCES file... [LIBRARIES target...] [DEPENDS target...])
# A Catch2 program, built by the target `tests`. Each case is a CTest test that runs in the
# repository's root, with the path of the belfry program in the variable BELFRY.
function(belfry_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS")
  belfry_add_program(${name} TEST SOURCES ${arg_SOURCES}
                     LIBRARIES ${arg_LIBRARIES} belfry_test_main)
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(tests ${name})
  if(arg_DEPENDS)
    add_dependencies(${name} ${arg_DEPENDS})
  endif()
  catch_discover_tests(${name} TEST_PREFIX "${name}: " WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    PROPERTIES TIMEOUT 300 ENVIRONMENT BELFRY=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/belfry)
endfunction()
