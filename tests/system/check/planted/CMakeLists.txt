# belfry_planted is the belfry program around a NIC in which the variable BELFRY_PLANTED_BUG switches
# on one bug. The bugs go into copies of the RTL's files, which hide the real ones from Verilator.
if(BELFRY_COVERAGE OR BELFRY_SANITIZE)
  return()
endif()

set(copies "")

# Copies a file of the project, with each match of a regular expression replaced.
function(plant file pattern replacement)
  set(source ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  if(NOT text MATCHES "${pattern}")
    message(WARNING "${file} no longer has '${pattern}', so planted_test will fail. Say where its "
                    "bug goes now, in ${CMAKE_CURRENT_LIST_FILE}")
  endif()
  string(REGEX REPLACE "${pattern}" "${replacement}" text "${text}")
  set(variable "std::getenv(\\\\\"BELFRY_PLANTED_BUG\\\\\")")
  string(REGEX REPLACE "\n\\);\n" "\n); int planted = $c32(\"${variable} ? std::atoi(${variable}) : 0\");\n"
         text "${text}")
  cmake_path(GET source FILENAME name)
  file(CONFIGURE OUTPUT ${name} CONTENT "@text@" @ONLY)
  set(copies ${copies} ${CMAKE_CURRENT_BINARY_DIR}/${name} PARENT_SCOPE)
endfunction()

# 1: wrong owner bits in a CQ's last slot
plant(rtl/nic/cqe_writer/cqe_writer.sv "(cqe\\.owner += lap_q)"
      "\\1 + 3'(planted == 1 && slot_q + 1'b1 == entries_q)")
# 2: one payload bit flipped in every beat that is sent
plant(rtl/nic/transmitter/framer.sv "rotate_bytes\\(payload_i\\.data"
      "rotate_bytes(payload_i.data ^ (512'(planted == 2) << 77)")
# 3: the same in every beat that is written. 4: at one alignment only
plant(rtl/nic/receiver/payload_writer.sv "(rotate_bytes\\(lanes, shift_q\\))"
      "\\1 ^ (512'(planted == 3 || (planted == 4 && shift_q == 6'd37)) << 300)")
# 5: no bug, but each cover point says once that it has been reached
plant(tests/coverage/random_cover.sv "`COVER\\(([A-Za-z]+)_C," "`REPORT(\\1_seen, \"\\1\",")
# 6: a clock gate that stays shut when a response is taken
plant(rtl/nic/receiver/retirer.sv "responds \\|\\| response_done_i"
      "responds || (response_done_i && planted != 6)")
# 7: a register without its reset value
plant(rtl/nic/eq_generator/event_backlog.sv "(phase_q   <= BacklogIdle.\n +blocked_q)" "if (planted != 7) \\1")
# 8: a reserved bit set in each page fault. 9: a page fault that gives the wrong length
plant(rtl/nic/fault_queue/fault_queue.sv "(details\\.rdma\\.length +=)"
      "details[150] = planted == 8; \\1 32'(planted == 9) +")
# 10: a gate that shuts a cycle early, which no output shows
plant(rtl/nic/transmitter/qp_hold.sv "\\|\\| was_held_q" "|| (was_held_q && planted != 10)")

get_directory_property(probes DIRECTORY ${PROJECT_SOURCE_DIR}/tb/core DEFINITION nic_sources)
get_directory_property(arguments DIRECTORY ${PROJECT_SOURCE_DIR}/tb/core DEFINITION model_arguments)
list(TRANSFORM probes PREPEND ${PROJECT_SOURCE_DIR}/tb/core/)
belfry_add_model(planted_nic_model TOP belfry_nic PARTS 2 DIRECT_CYCLE
                 SOURCES report_cover.sv ${copies} ${probes} ARGS ${arguments})

# Objects come before libraries, so the linker takes nothing from the real model. The program lies
# one folder below the build's root, where it finds the preload library as belfry does.
add_executable(belfry_planted EXCLUDE_FROM_ALL $<TARGET_OBJECTS:belfry>
               $<TARGET_OBJECTS:planted_nic_model> $<TARGET_OBJECTS:planted_nic_model_fast>)
get_target_property(libraries belfry LINK_LIBRARIES)
target_link_libraries(belfry_planted PRIVATE ${libraries})
set_target_properties(belfry_planted PROPERTIES LINKER_LANGUAGE CXX
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(belfry_planted belfry belfry_preload planted_nic_model)

belfry_add_test(planted_test SOURCES planted_test.cpp LIBRARIES fmt::fmt DEPENDS belfry_planted)
