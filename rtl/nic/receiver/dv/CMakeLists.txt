belfry_add_bench(atomic_operand_bench TOP atomic_operand SOURCES atomic_operand_test.cpp)
belfry_add_bench(receiver_bench TOP receiver_bench_top RTL receiver_bench_top.sv
                 SOURCES receiver_test.cpp LIBRARIES belfry_roce)
belfry_add_bench(reorder_buffer_bench TOP reorder_buffer SOURCES reorder_buffer_test.cpp)
belfry_add_bench(receive_drain_bench TOP receive_drain SOURCES receive_drain_test.cpp)
