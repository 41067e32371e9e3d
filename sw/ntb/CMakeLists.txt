belfry_add_library(belfry_ntb SOURCES bridge.cpp driver.cpp link.cpp peer_link.cpp LIBRARIES fmt::fmt)
