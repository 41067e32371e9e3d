belfry_add_library(belfry_roce OPTIMIZE -O2 SOURCES roce.cpp LIBRARIES fmt::fmt ZLIB::ZLIB)
