find_package(tomlplusplus REQUIRED)

belfry_add_library(belfry_workloads OPTIMIZE -O0
  SOURCES
    cm_kit.cpp
    connect_rate.cpp
    errors.cpp
    kit.cpp
    memory.cpp
    ntb/fabric.cpp
    ntb/link_faults.cpp
    ntb/perf.cpp
    ntb/pingpong.cpp
    ntb/selftest.cpp
    packet.cpp
    paging.cpp
    protocol_checker.cpp
    random.cpp
    registry.cpp
    scenario_reader.cpp
    scenario_writer.cpp
    shadowed_buffer.cpp
    speed.cpp
    steps.cpp
    stream.cpp
    toml_table.cpp
    tour.cpp
    traffic_model.cpp
    traffic_plan.cpp
    traffic_runner.cpp
    workload.cpp
  LIBRARIES belfry_cm_api belfry_ntb belfry_verbs fmt::fmt ZLIB::ZLIB)
target_link_libraries(belfry_workloads PRIVATE tomlplusplus::tomlplusplus)
# These run in every cycle, or for every byte.
set_source_files_properties(kit.cpp memory.cpp packet.cpp protocol_checker.cpp shadowed_buffer.cpp
  stream.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
