belfry_add_library(belfry_check OPTIMIZE -O2 SOURCES gate_check.cpp port_checker.cpp watchdog.cpp
  LIBRARIES belfry_record)

belfry_add_library(belfry_scoreboard OPTIMIZE -O0 SOURCES shadowed_buffer.cpp traffic_model.cpp
  LIBRARIES belfry_workloads)
# It runs for every byte.
set_source_files_properties(shadowed_buffer.cpp PROPERTIES COMPILE_OPTIONS -O1)
