belfry_add_bench(prim_bench TOP prim_bench_top RTL prim_bench_top.sv SOURCES prim_test.cpp)
belfry_add_bench(doorbell_bench TOP doorbell SOURCES doorbell_test.cpp)
belfry_add_bench(dma_bench TOP nic_dma SOURCES nic_dma_test.cpp)
belfry_add_bench(cqe_writer_bench TOP cqe_writer SOURCES cqe_writer_test.cpp)
belfry_add_bench(eq_generator_bench TOP eq_bench_top RTL eq_bench_top.sv
                 SOURCES eq_generator_test.cpp)
belfry_add_bench(fault_queue_bench TOP fault_queue SOURCES fault_queue_test.cpp)
belfry_add_bench(mmu_bench TOP mmu_bench_top RTL mmu_bench_top.sv SOURCES mmu_test.cpp)

# Optimised, because it flips every bit of every captured frame.
belfry_add_model(wire_bench_model TOP wire_bench_top SOURCES wire_bench_top.sv FAST_FILES 1)
belfry_add_test(wire_bench SOURCES wire_test.cpp LIBRARIES wire_bench_model ${PCAP})

belfry_add_test(registers_bench SOURCES registers_test.cpp LIBRARIES belfry_nic_model)
