belfry_add_bench(reply_server_bench TOP reply_server SOURCES reply_server_test.cpp)
belfry_add_bench(transmitter_bench TOP transmitter SOURCES transmitter_test.cpp
                 LIBRARIES belfry_roce)
