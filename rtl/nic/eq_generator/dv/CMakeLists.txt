belfry_add_bench(eq_generator_bench TOP eq_bench_top RTL eq_bench_top.sv
                 SOURCES eq_generator_test.cpp)
