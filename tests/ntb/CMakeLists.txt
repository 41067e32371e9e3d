belfry_add_test(switch_bench
  SOURCES frame_test.cpp linux_sequence_test.cpp signal_test.cpp switch_bench.cpp window_test.cpp
  LIBRARIES belfry_switch_model)
belfry_add_test(ntb_link_test SOURCES link_test.cpp LIBRARIES belfry_ntb belfry_tb)
belfry_add_test(ntb_system_test SOURCES system_test.cpp LIBRARIES belfry_simulation)
