# One program holds the cases of all the switch's blocks, since each needs the register bus and a
# host port around it.
file(GLOB cases CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/../*/dv/*_test.cpp)
belfry_add_test(switch_bench SOURCES switch_bench.cpp ${cases} LIBRARIES belfry_switch_model)
