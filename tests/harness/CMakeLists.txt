belfry_add_test(harness_test SOURCES command_test.cpp host_test.cpp second_thread_test.cpp
                                     story_test.cpp
  LIBRARIES belfry_simulation DEPENDS belfry belfry_preload)
