belfry_add_test(driver_test
  SOURCES objects_test.cpp random_calls_test.cpp regions_test.cpp rules_test.cpp
  LIBRARIES belfry_simulation)
