belfry_add_test(harness_test SOURCES host_test.cpp second_thread_test.cpp LIBRARIES belfry_tb)
