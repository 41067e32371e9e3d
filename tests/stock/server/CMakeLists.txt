belfry_add_test(server_test SOURCES library_test.cpp run_test.cpp LIBRARIES belfry_server
  DEPENDS belfry belfry_preload)
find_library(LIBIBVERBS ibverbs REQUIRED)
target_compile_definitions(server_test PRIVATE LIBIBVERBS="${LIBIBVERBS}")

# add_subject(MACRO SOURCE [LIBRARY...])
# A program that the tests start. MACRO is its path.
function(add_subject macro source)
  string(TOLOWER server_${macro} name)
  belfry_add_program(${name} SOURCES ${source} LIBRARIES ${ARGN})
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(server_test ${name})
  target_compile_definitions(server_test PRIVATE ${macro}="$<TARGET_FILE:${name}>")
endfunction()

add_subject(TEST_CLIENT client.cpp ibverbs)
add_subject(LOADER loader.cpp ${CMAKE_DL_LIBS})
if(NOT BELFRY_SANITIZE)
  add_subject(ALLOCATOR allocator.cpp ibverbs)
  add_subject(STATIC_PROGRAM count_devices.cpp -static ibverbs nl-route-3 nl-3)
  # libnl names these, and a static libc would warn of each.
  foreach(name getaddrinfo getprotobyname getprotobynumber)
    target_link_options(server_static_program PRIVATE LINKER:--wrap=${name},--defsym=__wrap_${name}=0)
  endforeach()
  add_subject(BUILT_IN_PROGRAM count_devices.cpp -l:libibverbs.a nl-route-3 nl-3)
endif()

set(name "server_test: another user cannot attach, and is told why (needs root)")
add_test(NAME ${name}
  COMMAND sh -c "[ $(id -u) = 0 ] || exit 77; exec \"$0\" '[root]'" $<TARGET_FILE:server_test>)
set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 60
  ENVIRONMENT BELFRY=$<TARGET_FILE:belfry>)
