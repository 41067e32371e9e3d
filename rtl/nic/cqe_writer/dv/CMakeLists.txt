belfry_add_bench(cqe_writer_bench TOP cqe_writer SOURCES cqe_writer_test.cpp)
