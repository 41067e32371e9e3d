# The distribution's middleware between hosts, on a clean wire and on one that loses frames.
if(BELFRY_SANITIZE)
  return()  # these programs cannot load a library that was built with a sanitizer
endif()

set(pair ${PROJECT_SOURCE_DIR}/tests/stock/cm/pair.sh)
math(EXPR port "${BELFRY_TEST_PORT} + 80")  # the stock verbs programs have those below
set(label middleware)
set(environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_oob_tcp_if_include=lo)

# add_wire_test(NAME PAYLOAD_BYTES ARGUMENT_OF_BELFRY_RUN...), where @PORT@ is a TCP port of its own.
function(add_wire_test name payload)
  string(MAKE_C_IDENTIFIER "${name}" folder)
  string(REPLACE @PORT@ ${port} arguments "${ARGN}")
  add_test(NAME "middleware: ${name}"
    COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/on_the_wire.py $<TARGET_FILE:belfry>
            ${CMAKE_CURRENT_BINARY_DIR}/${folder} ${payload} ${arguments})
  set_tests_properties("middleware: ${name}" PROPERTIES
    TIMEOUT 180 LABELS ${label} ENVIRONMENT "${environment}")
  if(name MATCHES MPI)
    set_tests_properties("middleware: ${name}" PROPERTIES FIXTURES_REQUIRED hello_mpi)
  endif()
  if(ARGN MATCHES @PORT@)
    math(EXPR port "${port} + 1")
    set(port ${port} PARENT_SCOPE)
  endif()
endfunction()

# Compiled as tests, so that the rest builds where there is no MPI.
foreach(mpi openmpi mpich)
  add_test(NAME "middleware: mpicc.${mpi}"
    COMMAND mpicc.${mpi} -Wall -Wextra -Werror ${PROJECT_SOURCE_DIR}/examples/mpi/hello_mpi.c
            -o hello_${mpi})
  set_tests_properties("middleware: mpicc.${mpi}" PROPERTIES
    LABELS middleware FIXTURES_SETUP hello_mpi)
endforeach()

set(mpi_names "Open MPI over UCX" "Open MPI over OFI" MPICH)
set(mpi_commands
  "mpirun.openmpi -n @RANKS@ ./hello_openmpi"
  "mpirun.openmpi -n @RANKS@ --mca pml cm --mca osc pt2pt ./hello_openmpi"
  "mpirun.mpich -n @RANKS@ ./hello_mpich")

# add_mpi_tests(SUFFIX RANKS OPTION_OF_BELFRY_RUN...): each rank sends 256 KiB and more.
function(add_mpi_tests suffix ranks)
  math(EXPR payload "${ranks} * 262144")
  foreach(name line IN ZIP_LISTS mpi_names mpi_commands)
    string(REPLACE @RANKS@ ${ranks} line "${line}")
    separate_arguments(command UNIX_COMMAND "${line}")
    add_wire_test("${name}${suffix}" ${payload} --spread --hosts ${ranks} ${ARGN} -- ${command})
  endforeach()
endfunction()

foreach(loss 0 0.02)
  set(suffix "")
  if(NOT loss EQUAL 0)
    set(suffix " with loss")
  endif()
  set(run --pair --loss ${loss} --)

  foreach(test tag_bw ucp_put_bw ucp_get)
    add_wire_test("ucx_perftest ${test}${suffix}" 655360
                  ${run} ucx_perftest -t ${test} -s 16384 -n 40 -w 1 -p @PORT@)
  endforeach()
  foreach(endpoint msg rdm)
    set(line "fi_pingpong -p verbs -e ${endpoint} -c -S 16384 -I 15")
    add_wire_test("fi_pingpong ${endpoint}${suffix}" 491520
                  ${run} ${pair} "${line} -B @PORT@" "${line} -P @PORT@ 127.88.0.1")
  endforeach()
  set(line "rstream -T verify -S 16384 -C 15 -I 1")
  add_wire_test("rstream${suffix}" 491520 ${run} ${pair} "${line}" "${line} -s 127.88.0.1")
  add_mpi_tests("${suffix}" 2 --loss ${loss})
  add_mpi_tests(" on four hosts${suffix}" 4 --loss ${loss})
endforeach()

# The UCX and libfabric that stand beside another rdma-core. Its libfabric brings no fi_pingpong,
# so the distribution's is given that library.
if(BELFRY_RDMA_PREFIX)
  set(label other-rdma-core)
  set(run --pair -- env LD_LIBRARY_PATH=${BELFRY_RDMA_PREFIX}/lib)
  foreach(test tag_bw ucp_put_bw ucp_get)
    add_wire_test("other rdma-core: ucx_perftest ${test}" 655360
      ${run} ${BELFRY_RDMA_PREFIX}/bin/ucx_perftest -t ${test} -s 16384 -n 40 -w 1 -p @PORT@)
  endforeach()
  foreach(endpoint msg rdm)
    set(line "fi_pingpong -p verbs -e ${endpoint} -c -S 16384 -I 15")
    add_wire_test("other rdma-core: fi_pingpong ${endpoint}" 491520
                  ${run} ${pair} "${line} -B @PORT@" "${line} -P @PORT@ 127.88.0.1")
  endforeach()
  set(label middleware)

  set(ucx ${BELFRY_RDMA_PREFIX})
  add_test(NAME "middleware: other rdma-core: cc ucx_fence.c"
    COMMAND cc -Wall -Wextra -Werror -isystem ${ucx}/include ${CMAKE_CURRENT_SOURCE_DIR}/ucx_fence.c
            -L${ucx}/lib -Wl,-rpath,${ucx}/lib -lucp -lucs -pthread -o ucx_fence)
  set_tests_properties("middleware: other rdma-core: cc ucx_fence.c" PROPERTIES
    LABELS other-rdma-core FIXTURES_SETUP ucx_fence)
  foreach(option --host=0 --hosts=2)
    set(name "middleware: other rdma-core: UCX's fence with ${option}")
    add_test(NAME ${name} COMMAND belfry run ${option} -- ./ucx_fence)
    set_tests_properties(${name} PROPERTIES
      TIMEOUT 180 LABELS other-rdma-core FIXTURES_REQUIRED ucx_fence)
  endforeach()
endif()

# Its server names a port to the client before it listens there.
add_wire_test(qperf 4096 --pair -- ${pair} "qperf -lp @PORT@"
              "qperf -lp @PORT@ 127.88.0.1 -cm1 -t 1 -m 4096 rc_lat quit")

add_test(NAME "middleware: --spread and the defaults"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_spread.sh $<TARGET_FILE:belfry>)
set_tests_properties("middleware: --spread and the defaults" PROPERTIES TIMEOUT 120 LABELS middleware)
