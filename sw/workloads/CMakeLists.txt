belfry_add_library(belfry_workloads OPTIMIZE -O0
  SOURCES
    cm_kit.cpp
    connect_rate.cpp
    disturbers.cpp
    errors.cpp
    incast_timeline.cpp
    isolation.cpp
    key_errors.cpp
    kit.cpp
    memory.cpp
    ntb/fabric.cpp
    ntb/link_faults.cpp
    ntb/perf.cpp
    ntb/pingpong.cpp
    ntb/selftest.cpp
    paging.cpp
    speed.cpp
    steps.cpp
    stream.cpp
    tour.cpp
    traffic_plan.cpp
    workload.cpp
  LIBRARIES belfry_ntb belfry_roce belfry_verbs fmt::fmt)
# These run in every cycle, or for every byte.
set_source_files_properties(kit.cpp memory.cpp stream.cpp
  PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
