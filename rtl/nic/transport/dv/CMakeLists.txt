find_library(PCAP pcap REQUIRED)

# Optimised, because it flips every bit of every captured frame.
belfry_add_model(wire_bench_model TOP wire_bench_top SOURCES wire_bench_top.sv PARTS 1)
belfry_add_test(wire_bench SOURCES wire_test.cpp
                LIBRARIES belfry_roce belfry_rtl_types wire_bench_model ${PCAP})
