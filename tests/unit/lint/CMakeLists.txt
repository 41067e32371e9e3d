add_test(NAME "lint: each rule refuses a tree that breaks it"
         COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/rules_test.py)
