# An ordinary verbs program, linked with the system's libibverbs.
belfry_add_program(server_test_client SOURCES client.cpp LIBRARIES ibverbs)
set_target_properties(server_test_client PROPERTIES EXCLUDE_FROM_ALL ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

belfry_add_test(server_test SOURCES run_test.cpp LIBRARIES belfry_server
  DEPENDS belfry belfry_preload server_test_client)
target_compile_definitions(server_test PRIVATE TEST_CLIENT="$<TARGET_FILE:server_test_client>")

set(name "server_test: another user cannot attach, and is told why (needs root)")
add_test(NAME ${name}
  COMMAND sh -c "[ $(id -u) = 0 ] || exit 77; exec \"$0\" [root]" $<TARGET_FILE:server_test>)
set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 60
  ENVIRONMENT BELFRY=$<TARGET_FILE:belfry>)
