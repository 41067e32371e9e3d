belfry_add_test(analyze_test
  SOURCES damaged_record_test.cpp
          explain_test.cpp function_test.cpp inspect_test.cpp old_records_test.cpp profile_test.cpp
          replay_test.cpp
  LIBRARIES belfry_simulation DEPENDS belfry)
