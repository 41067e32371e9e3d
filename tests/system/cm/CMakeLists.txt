belfry_add_test(cm_test SOURCES address_test.cpp connection_test.cpp ipv6_test.cpp port_test.cpp
                LIBRARIES belfry_simulation)
