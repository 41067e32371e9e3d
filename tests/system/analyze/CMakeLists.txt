belfry_add_test(analyze_test SOURCES explain_test.cpp old_records_test.cpp
  LIBRARIES belfry_simulation DEPENDS belfry)
