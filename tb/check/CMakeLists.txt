belfry_add_library(belfry_check OPTIMIZE -O2
  SOURCES device_state.cpp entry_rules.cpp fast_keys.cpp flow_control.cpp gate_check.cpp
          nic_checker.cpp port_checker.cpp receive_checker.cpp
          received_packets.cpp reporter.cpp request_rules.cpp response_rules.cpp ring_checker.cpp
          run_checker.cpp switch_checker.cpp translator.cpp transmit_checker.cpp twin.cpp
          watchdog.cpp
  LIBRARIES belfry_record)

belfry_add_library(belfry_scoreboard OPTIMIZE -O0
  SOURCES event_model.cpp fast_regions.cpp shadowed_buffer.cpp switch_register_model.cpp
          traffic_model.cpp
  LIBRARIES belfry_workloads)
# These run in every cycle, or for every byte.
set_source_files_properties(shadowed_buffer.cpp traffic_model.cpp
  PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
