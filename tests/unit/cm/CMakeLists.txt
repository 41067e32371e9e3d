belfry_add_test(mad_test SOURCES fields_test.cpp protocol_test.cpp LIBRARIES belfry_cm_protocol)
