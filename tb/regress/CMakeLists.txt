find_package(tomlplusplus REQUIRED)

belfry_add_library(belfry_scenarios OPTIMIZE -O0
  SOURCES bare_nic.cpp random.cpp random_ntb.cpp random_port.cpp random_queues.cpp
          random_registers.cpp registry.cpp scenario_reader.cpp scenario_writer.cpp toml_table.cpp
          traffic_runner.cpp
  LIBRARIES belfry_core belfry_host belfry_scoreboard)
# It runs in every cycle.
set_source_files_properties(traffic_runner.cpp
  PROPERTIES COMPILE_OPTIONS -Og SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(belfry_scenarios PRIVATE tomlplusplus::tomlplusplus)

belfry_add_library(belfry_regress OPTIMIZE -O0
  SOURCES child.cpp reports.cpp result.cpp result_store.cpp runner.cpp shrink.cpp slurm.cpp
          suites.cpp triage.cpp
  LIBRARIES belfry_analyze belfry_scenarios nlohmann_json::nlohmann_json)
