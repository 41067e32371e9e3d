belfry_add_bench(dma_bench TOP nic_dma SOURCES nic_dma_test.cpp)
