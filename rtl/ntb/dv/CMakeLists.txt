belfry_add_test(switch_bench
  SOURCES frame_test.cpp linux_sequence_test.cpp signal_test.cpp switch_bench.cpp window_test.cpp
  LIBRARIES belfry_switch_model)
