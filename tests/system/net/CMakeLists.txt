belfry_add_test(network_test SOURCES fabric_test.cpp switch_test.cpp LIBRARIES belfry_test_rig)
