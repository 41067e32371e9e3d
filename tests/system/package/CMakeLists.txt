# A sanitizer's libraries would have to be passed on to the example and to the stock program.
if(NOT BELFRY_SANITIZE)
  add_dependencies(tests installable)
  add_test(NAME "package: an installed tree works from anywhere, and a bench builds against it"
    COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work
            -DVERSION=${PROJECT_VERSION} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_install.cmake)
endif()
