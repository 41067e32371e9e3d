belfry_add_bench(doorbell_bench TOP doorbell SOURCES doorbell_test.cpp)
