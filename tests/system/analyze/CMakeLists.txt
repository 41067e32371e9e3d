belfry_add_test(analyze_test SOURCES story_test.cpp LIBRARIES belfry_simulation DEPENDS belfry)
