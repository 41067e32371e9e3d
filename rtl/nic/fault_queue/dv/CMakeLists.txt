belfry_add_bench(fault_queue_bench TOP fault_queue SOURCES fault_queue_test.cpp LIBRARIES fmt::fmt)
