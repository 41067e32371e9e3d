# The distribution's unmodified programs. Each pair has a TCP port of its own.
set(port ${BELFRY_TEST_PORT})

# add_pair_test(COMMAND_LINE [OPTION_OF_BELFRY_RUN...])
function(add_pair_test line)
  separate_arguments(command UNIX_COMMAND "${line}")
  string(JOIN " " name "stock:" "${line}" ${ARGN})
  add_test(NAME "${name}" COMMAND ${belfry} run --pair ${ARGN} -- ${command} -p ${port})
  set_tests_properties("${name}" PROPERTIES TIMEOUT 120 LABELS stock)
  math(EXPR port "${port} + 1")
  set(port ${port} PARENT_SCOPE)
endfunction()

add_test(NAME "stock: ibv_devinfo -v" COMMAND ${belfry} run -- ibv_devinfo -v)
set_tests_properties("stock: ibv_devinfo -v" PROPERTIES TIMEOUT 60 LABELS stock
  PASS_REGULAR_EXPRESSION "belfry1.*PORT_ACTIVE.*::ffff:127.88.0.2, RoCE v2")

add_test(NAME "stock: ibv_devinfo -v --ipv6" COMMAND ${belfry} run --ipv6 -- ibv_devinfo -v)
set_tests_properties("stock: ibv_devinfo -v --ipv6" PROPERTIES TIMEOUT 60 LABELS stock
  PASS_REGULAR_EXPRESSION "::ffff:127.88.0.2, RoCE v2.*1.:[^.]*fd88::7f58:2, RoCE v2")

add_pair_test("ibv_rc_pingpong")
set_tests_properties("stock: ibv_rc_pingpong" PROPERTIES PASS_REGULAR_EXPRESSION "needs a GRH")

add_test(NAME "stock: a program that gives up gets a likely cause"
  COMMAND ${belfry} run --pair --loss 1 --out ${CMAKE_CURRENT_BINARY_DIR}/gave-up
          -- ibv_rc_pingpong -g 0 -p ${port})
set_tests_properties("stock: a program that gives up gets a likely cause" PROPERTIES
  TIMEOUT 120 LABELS stock
  PASS_REGULAR_EXPRESSION "likely cause: host ., QP 4, request 1: send .*the wire lost")
math(EXPR port "${port} + 1")

foreach(service rc uc ud srq)
  add_pair_test("ibv_${service}_pingpong -g 0 -c -n 100")
  add_pair_test("ibv_${service}_pingpong -g 0 -c -n 100 -e")
  add_pair_test("ibv_${service}_pingpong -g 1 -c -n 100" --ipv6 --vlan 5)
endforeach()
add_pair_test("ibv_rc_pingpong -g 0 -c -n 100 -N -t")  # ibv_wr_* and timestamps
add_pair_test("ibv_rc_pingpong -g 0 -c -n 100 -o -P")  # on demand, with prefetch
add_pair_test("ibv_rc_pingpong -g 0 -c -n 100 -o -O" --odp-scheme transport)  # implicit

foreach(operation send write read atomic)
  if(operation STREQUAL atomic)
    set(common "-F -n 160")
  else()
    set(common "-F -n 160 -s 1024")
    add_pair_test("ib_${operation}_bw -F -n 20 -s 65536")
  endif()
  add_pair_test("ib_${operation}_lat ${common}")
  add_pair_test("ib_${operation}_bw ${common} -b")
  add_pair_test("ib_${operation}_bw ${common} -l 16")
endforeach()

foreach(option "-c UD" "-c UC" "-e" "--use-srq")
  add_pair_test("ib_send_bw -F -n 160 -s 1024 ${option}")
  add_pair_test("ib_send_lat -F -n 160 -s 1024 ${option}")
endforeach()
add_pair_test("ib_send_bw -F -n 16 -s 1024 -q 64")
add_pair_test("ib_write_bw -F -n 160 -s 1024 -q 64")  # hangs if some QPs get far ahead
add_pair_test("ib_write_bw -F -n 160 -s 1024 -c UC")
foreach(operation send write read)
  add_pair_test("ib_${operation}_bw -F -n 160 -s 1024 -c XRC")
endforeach()
add_pair_test("ib_write_bw -F -n 160 -s 1024 -c XRC -b")
add_pair_test("ibv_xsrq_pingpong -g 0 -n 100")
add_pair_test("ibv_xsrq_pingpong -g 0 -n 100 -e")
add_pair_test("ib_write_lat -F -n 160 -s 256 -I 256")
add_pair_test("ib_read_bw -F -n 160 -s 1024 -e")
add_pair_test("ib_write_bw -F -n 160 -s 1024 -x 1" --ipv6)
add_pair_test("ib_write_bw -F -n 20 --odp")
add_pair_test("ib_write_bw -F -n 20 --odp" --odp-scheme transport)

# The same binary under another release of rdma-core.
set(BELFRY_RDMA_PREFIX "" CACHE PATH "Another installation of rdma-core, 59 or later, to test under")
if(BELFRY_RDMA_PREFIX)
  function(add_release_test name)
    add_test(NAME "other rdma-core: ${name}" COMMAND ${belfry} run ${ARGN})
    set_tests_properties("other rdma-core: ${name}" PROPERTIES TIMEOUT 120 LABELS other-rdma-core)
  endfunction()

  set(programs ${BELFRY_RDMA_PREFIX}/bin)
  add_release_test("ibv_devinfo -v" -- ${programs}/ibv_devinfo -v)
  foreach(option -c -N -e)
    add_release_test("ibv_rc_pingpong ${option}"
      --pair -- ${programs}/ibv_rc_pingpong -g 0 -n 100 ${option} -p ${port})
    math(EXPR port "${port} + 1")
  endforeach()
  add_release_test("ib_write_bw" --pair --loss 0.01
    -- env LD_LIBRARY_PATH=${BELFRY_RDMA_PREFIX}/lib ib_write_bw -F -s 65536 -n 20 -p ${port})
  add_release_test(ibv_fork_init
    -- env LD_LIBRARY_PATH=${BELFRY_RDMA_PREFIX}/lib $<TARGET_FILE:server_test_client> fork-init)
  add_release_test("the project's own programs"
    -- env LD_LIBRARY_PATH=${BELFRY_RDMA_PREFIX}/lib $<TARGET_FILE:client_test> "*,[newer]")
endif()
