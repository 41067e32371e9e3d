belfry_add_test(regress_test SOURCES command_test.cpp evidence_test.cpp scenario_test.cpp
  LIBRARIES belfry_test_rig belfry_regress DEPENDS belfry)
