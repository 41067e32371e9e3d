belfry_add_test(network_test SOURCES congestion_test.cpp fabric_test.cpp flow_check_test.cpp switch_test.cpp tools_test.cpp
  LIBRARIES belfry_test_rig DEPENDS belfry)
