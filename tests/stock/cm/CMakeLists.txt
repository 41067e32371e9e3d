set(belfry ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/belfry)
set(pair ${CMAKE_CURRENT_SOURCE_DIR}/pair.sh)
set(traffic ${PROJECT_BINARY_DIR}/tests/bin/traffic)

function(add_cm_test name)
  add_test(NAME "cm: ${name}" COMMAND ${ARGN})
  set_tests_properties("cm: ${name}" PROPERTIES TIMEOUT 120 ENVIRONMENT BELFRY=${belfry})
endfunction()

add_cm_test(connect-rate ${belfry} sim connect-rate --connections 20)
add_cm_test("connect-rate with loss" ${belfry} sim connect-rate --connections 20 --loss 0.05 --duplicate 0.05)

# The distribution's programs cannot load a library that was built with a sanitizer.
if(NOT BELFRY_SANITIZE)
  set(rping "rping -s -V -C 10" "rping -c -a 127.88.0.1 -V -C 10")
  add_cm_test(rping ${belfry} run -- ${pair} ${rping})
  # A side that has ended cannot repeat a lost last ACK, so only the pings are required.
  add_cm_test("rping with loss" ${belfry} run --loss 0.05 -- ${pair}
              "rping -s -V -C 10" "rping -c -a 127.88.0.1 -v -V -C 10")
  set_tests_properties("cm: rping with loss" PROPERTIES PASS_REGULAR_EXPRESSION "rdma-ping-9")
  add_cm_test(ucmatose ${belfry} run -- ${pair} "ucmatose -c 20" "ucmatose -c 20 -s 127.88.0.1")
  add_cm_test(udaddy ${belfry} run -- ${pair} udaddy "udaddy -s 127.88.0.1")
  add_cm_test(rdma_client ${belfry} run -- ${pair} rdma_server "rdma_client -s 127.88.0.1")
  add_cm_test("ib_write_bw -R" ${belfry} run --pair -- ib_write_bw -R -F -n 100 -s 4096)
  # perftest connects to its server's second listener without waiting for it, so a server that is
  # starved of the processor loses the race.
  set_tests_properties("cm: ib_write_bw -R" PROPERTIES RUN_SERIAL ON)
  foreach(service rc ud)
    add_cm_test("${service} traffic from C" ${belfry} run -- ${pair}
                "${traffic} server ${service} 127.88.0.1" "${traffic} client ${service} 127.88.0.1")
  endforeach()
  foreach(check capture trace commands)
    add_cm_test(${check} ${CMAKE_CURRENT_SOURCE_DIR}/check_${check}.sh ${CMAKE_CURRENT_BINARY_DIR}/${check} ${traffic})
  endforeach()
endif()
