belfry_add_bench(mmu_bench TOP mmu_bench_top RTL mmu_bench_top.sv SOURCES mmu_test.cpp)
belfry_add_bench(key_table_bench TOP key_table SOURCES key_table_test.cpp)
