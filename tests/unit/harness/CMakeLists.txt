belfry_add_test(harness_test SOURCES host_test.cpp second_thread_test.cpp LIBRARIES belfry_tb)
add_test(NAME "direct cycle: it takes what it can clock, and names what it cannot"
         COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/direct_cycle_test.py ${VERILATOR})
