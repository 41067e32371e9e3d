belfry_add_test(sizes_test SOURCES sizes_test.cpp views_test.cpp LIBRARIES fmt::fmt
  DEPENDS belfry belfry_preload)
add_test(NAME "sizes: a wrong size or CONFIG stops the build"
         COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/wrong_sizes_test.py)
