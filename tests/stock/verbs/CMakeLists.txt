# Everything here is linked with the real libibverbs, and runs behind `belfry run`.
set(belfry ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/belfry)

belfry_add_program(client_test
  SOURCES domain_test.cpp endpoint.cpp event_test.cpp process_test.cpp thread_test.cpp
  LIBRARIES belfry_test_main ibverbs rdmacm Threads::Threads
)
set_target_properties(client_test PROPERTIES
  EXCLUDE_FROM_ALL ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
  CROSSCOMPILING_EMULATOR "${belfry};run;--"  # Catch starts each case through this
)
add_dependencies(client_test belfry belfry_preload)
add_dependencies(tests client_test hello_rdma)
catch_discover_tests(client_test TEST_PREFIX "client_test: " PROPERTIES TIMEOUT 120)

# The case waits for whichever of these faults comes first after it has opened the device.
foreach(start RANGE 250 30000 500)
  list(APPEND flapping --link-down 0@${start}ms+100ms)
endforeach()
add_test(NAME "client_test: on a flapping link"
  COMMAND ${belfry} run ${flapping} -- $<TARGET_FILE:client_test> [flapping])
set_tests_properties("client_test: on a flapping link" PROPERTIES TIMEOUT 120)

add_test(NAME "preload: exports"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh $<TARGET_FILE:belfry_preload>)
add_test(NAME "preload: example" COMMAND ${belfry} run -- $<TARGET_FILE:hello_rdma>)
set_tests_properties("preload: example" PROPERTIES TIMEOUT 60)

# The distribution's programs cannot load a library that was built with a sanitizer.
if(NOT BELFRY_SANITIZE)
  include(stock_programs.cmake)

  # Debian's pyverbs is installed for its own Python only.
  set(suite /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/rdma_core_suite.py
      --unpack-into ${CMAKE_CURRENT_BINARY_DIR}/rdma-core)
  add_custom_target(pyverbs
    COMMAND ${belfry} run -- ${suite}
    COMMAND ${belfry} run --odp-scheme transport -- ${suite} test_odp
    DEPENDS belfry belfry_preload
    USES_TERMINAL
  )
endif()
