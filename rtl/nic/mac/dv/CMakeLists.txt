belfry_add_bench(mac_bench TOP mac_adapter SOURCES mac_adapter_test.cpp LIBRARIES belfry_roce)
