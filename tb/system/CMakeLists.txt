belfry_add_library(belfry_tb OPTIMIZE -O2 SOURCES system.cpp LIBRARIES belfry_check belfry_host)
