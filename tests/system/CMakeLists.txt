belfry_add_library(belfry_test_rig OPTIMIZE -O0
  SOURCES rig.cpp
  LIBRARIES belfry_simulation Catch2::Catch2)
set_target_properties(belfry_test_rig PROPERTIES EXCLUDE_FROM_ALL ON)

belfry_add_test(system
  SOURCES
    completions_test.cpp
    data_path_test.cpp
    fast_key_test.cpp
    faults_test.cpp
    flush_test.cpp
    function_test.cpp
    hostile_test.cpp
    lookahead_test.cpp
    paging_test.cpp
    queues_test.cpp
    recovery_test.cpp
    requester_test.cpp
    responder_test.cpp
    services_test.cpp
    srq_test.cpp
    workloads_test.cpp
    xrc_test.cpp
  LIBRARIES belfry_test_rig)
