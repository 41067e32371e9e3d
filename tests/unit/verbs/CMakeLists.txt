belfry_add_test(provider_test
  SOURCES completion_test.cpp fake_device.cpp format_test.cpp
  LIBRARIES belfry_verbs
)
