set(belfry ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/belfry)
set(pair ${CMAKE_CURRENT_SOURCE_DIR}/pair.sh)
set(traffic ${PROJECT_BINARY_DIR}/tests/bin/traffic)

function(add_cm_test name)
  add_test(NAME "cm: ${name}" COMMAND ${ARGN})
  set_tests_properties("cm: ${name}" PROPERTIES TIMEOUT 120 ENVIRONMENT BELFRY=${belfry})
endfunction()

add_cm_test(connect-rate ${belfry} sim connect-rate --connections 20)
add_cm_test("connect-rate with loss" ${belfry} sim connect-rate --connections 20 --loss 0.05 --duplicate 0.05)

belfry_add_program(librdmacm_test
  SOURCES librdmacm_test.cpp LIBRARIES belfry_test_main ibverbs rdmacm Threads::Threads)
set_target_properties(librdmacm_test PROPERTIES
  EXCLUDE_FROM_ALL ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
  CROSSCOMPILING_EMULATOR "${belfry};run;--"  # Catch starts each case through this
)
add_dependencies(librdmacm_test belfry belfry_preload)
add_dependencies(tests librdmacm_test)
catch_discover_tests(librdmacm_test TEST_PREFIX "librdmacm_test: " PROPERTIES TIMEOUT 120)

# The distribution's programs cannot load a library that was built with a sanitizer.
if(NOT BELFRY_SANITIZE)
  set(rping "rping -s -V -C 10" "rping -c -a 127.88.0.1 -V -C 10")
  add_cm_test(rping ${belfry} run --pair -- ${pair} ${rping})
  add_cm_test("rping with loss" ${belfry} run --loss 0.05 --pair -- ${pair} ${rping})
  add_cm_test(ucmatose ${belfry} run --pair -- ${pair} "ucmatose -c 20" "ucmatose -c 20 -s 127.88.0.1")
  add_cm_test(udaddy ${belfry} run --pair -- ${pair} udaddy "udaddy -s 127.88.0.1")
  add_cm_test(rdma_client ${belfry} run --pair -- ${pair} rdma_server "rdma_client -s 127.88.0.1")
  add_cm_test(rdma_xclient ${belfry} run --pair -- ${pair} "rdma_xserver -c x" "rdma_xclient -c x -s 127.88.0.1")
  add_cm_test("ib_write_bw -R" ${belfry} run --pair -- ib_write_bw -R -F -n 100 -s 4096)
  foreach(service rc ud)
    add_cm_test("${service} traffic from C" ${belfry} run --pair -- ${pair}
                "${traffic} server ${service} 127.88.0.1" "${traffic} client ${service} 127.88.0.1")
    add_cm_test("${service} traffic over IPv6" ${belfry} run --ipv6 --vlan 5 --pair -- ${pair}
                "${traffic} server ${service} ::" "${traffic} client ${service} fd88::7f58:1")
  endforeach()
  add_cm_test("rping over IPv6" ${belfry} run --ipv6 --loss 0.05 --pair -- ${pair}
              "rping -s -a fd88::7f58:1 -V -C 10" "rping -c -a fd88::7f58:1 -V -C 10")
  foreach(check capture decoding trace commands)
    add_cm_test(${check} ${CMAKE_CURRENT_SOURCE_DIR}/check_${check}.sh ${CMAKE_CURRENT_BINARY_DIR}/${check} ${traffic})
  endforeach()
endif()
