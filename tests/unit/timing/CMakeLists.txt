add_test(NAME "timing: small netlists take the sum of their delays"
         COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/timing_test.py)
