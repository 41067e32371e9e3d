belfry_add_test(cm_test SOURCES connection_test.cpp port_test.cpp LIBRARIES belfry_simulation)
