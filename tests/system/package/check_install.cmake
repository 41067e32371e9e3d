# Takes BUILD, WORK and VERSION.
cmake_minimum_required(VERSION 3.25)

function(expect pattern)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE text ERROR_VARIABLE text
                  WORKING_DIRECTORY ${WORK} TIMEOUT 200)
  if(NOT status EQUAL 0 OR NOT text MATCHES "${pattern}")
    message(FATAL_ERROR "${ARGN}\ngave ${status}; expected 0 and '${pattern}' in:\n${text}")
  endif()
endfunction()

file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK})
expect("bin/belfry" ${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/first)
set(prefix "${WORK}/moved here")
file(RENAME ${WORK}/first ${prefix})

expect("^belfry ${VERSION}\n$" ${prefix}/bin/belfry --version)
expect("belfry1" ${prefix}/bin/belfry run -- ibv_devices)
expect("" ${prefix}/bin/belfry sim latency --iters 1 --waves --out waves)
expect("" ${CMAKE_COMMAND} -E md5sum waves/waves.fst)
expect("\\.SS run\n.*\\.TP\n.fB.-.-pair" ${CMAKE_COMMAND} -E cat ${prefix}/share/man/man1/belfry.1)

file(READ ${prefix}/lib/cmake/belfry/belfry-targets.cmake targets)
cmake_path(SET source NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../..)
string(REGEX REPLACE "/$" "" source ${source})
string(FIND "${targets}" "${source}" position)
if(NOT position EQUAL -1)
  message(FATAL_ERROR "belfry-targets.cmake names the checkout")
endif()
expect("" ${CMAKE_COMMAND} -S ${prefix}/share/doc/belfry/examples/bench -B bench -G Ninja
       -DCMAKE_PREFIX_PATH=${prefix})
expect("" ${CMAKE_COMMAND} --build bench)
expect("SUCCESS after [0-9]+ cycles" ${WORK}/bench/lost_frame)
file(REMOVE_RECURSE ${WORK})
