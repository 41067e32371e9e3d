belfry_add_test(pacer_test SOURCES pacer_test.cpp LIBRARIES belfry_server)
