belfry_add_test(layouts_test SOURCES layouts_test.cpp)
add_test(NAME "spec: every described register is decoded"
         COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_connected.py)
