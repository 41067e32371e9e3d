# The thread sanitizer must see every change of the mappings, and these tests make raw ones.
if(BELFRY_SANITIZE STREQUAL thread)
  return()
endif()

# Each program runs whole behind `belfry run`, once in each of the settings of setting.h.
function(belfry_add_memory_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;SETTINGS")
  belfry_add_program(${name} SOURCES ${arg_SOURCES}
    LIBRARIES ${arg_LIBRARIES} belfry_memory_setting belfry_test_main)
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(${name} belfry belfry_preload)
  add_dependencies(tests ${name})
  foreach(setting IN LISTS arg_SETTINGS)
    add_test(NAME "${name}: ${setting}" COMMAND belfry run --quiet -- $<TARGET_FILE:${name}>)
    set_tests_properties("${name}: ${setting}" PROPERTIES
      TIMEOUT 120 ENVIRONMENT MEMORY_SETTING=${setting})
  endforeach()
endfunction()

belfry_add_library(belfry_memory_setting OPTIMIZE -O0
  SOURCES setting.cpp ../verbs/endpoint.cpp
  LIBRARIES fabric ibverbs Threads::Threads)
set_target_properties(belfry_memory_setting PROPERTIES EXCLUDE_FROM_ALL ON)

set(settings plain lock-limit no-io-uring proc-only not-dumpable)
# A sanitizer has its own allocator, and its own hold on munmap.
if(NOT BELFRY_SANITIZE)
  belfry_add_memory_test(allocator_test SOURCES allocator_test.cpp
    LIBRARIES -l:libtcmalloc_minimal.so.4 SETTINGS plain lock-limit proc-only)
  list(APPEND settings libfabric-userfaultfd libfabric-memhooks)
endif()
belfry_add_memory_test(memory_test
  SOURCES on_demand_test.cpp pinned_test.cpp protocol_test.cpp registration_test.cpp
  LIBRARIES belfry_client SETTINGS ${settings})

add_test(NAME "memory_test: the simulator says why a request fails"
  COMMAND belfry run --quiet -- $<TARGET_FILE:memory_test> "*the pages that follow MADV_DONTNEED")
set_tests_properties("memory_test: the simulator says why a request fails" PROPERTIES
  TIMEOUT 60 ENVIRONMENT MEMORY_SETTING=no-io-uring PASS_REGULAR_EXPRESSION "could not be pinned")

add_test(NAME "memory_test: two faults for a page that is discarded once"
  COMMAND sh -c [["$0" run --quiet --out faults -- "$1" "a discarded on-demand page*" &&
                  grep -E '"page_faults": ?2,' faults/report.json]]
          $<TARGET_FILE:belfry> $<TARGET_FILE:memory_test>)
set_tests_properties("memory_test: two faults for a page that is discarded once" PROPERTIES TIMEOUT 60)

belfry_add_program(register_pages SOURCES register_pages.cpp ../verbs/endpoint.cpp LIBRARIES ibverbs)
set_target_properties(register_pages PROPERTIES EXCLUDE_FROM_ALL ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_dependencies(tests register_pages)
foreach(kind IN ITEMS small transparent hugetlb)
  add_test(NAME "page sizes: ${kind}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_page_sizes.sh
           $<TARGET_FILE:belfry> $<TARGET_FILE:register_pages> ${kind})
  set_tests_properties("page sizes: ${kind}" PROPERTIES TIMEOUT 60 SKIP_RETURN_CODE 77)
endforeach()
