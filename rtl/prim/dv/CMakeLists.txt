belfry_add_bench(prim_bench TOP prim_bench_top RTL prim_bench_top.sv SOURCES prim_test.cpp)
