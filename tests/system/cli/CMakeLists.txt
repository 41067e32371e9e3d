belfry_add_test(cli_test SOURCES command_test.cpp evidence_test.cpp
  LIBRARIES belfry_simulation DEPENDS belfry belfry_preload)
