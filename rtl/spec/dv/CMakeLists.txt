belfry_add_test(layouts_test SOURCES layouts_test.cpp)
