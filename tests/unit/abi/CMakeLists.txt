find_library(PCAP pcap REQUIRED)

belfry_add_test(roce_test SOURCES roce_test.cpp LIBRARIES belfry_roce ${PCAP})
