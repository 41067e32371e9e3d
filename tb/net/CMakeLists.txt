find_library(PCAP pcap REQUIRED)

belfry_add_library(belfry_net OPTIMIZE -O2 SOURCES capture.cpp ethernet_switch.cpp wire.cpp
  LIBRARIES belfry_core belfry_roce)
target_link_libraries(belfry_net PRIVATE ${PCAP})
