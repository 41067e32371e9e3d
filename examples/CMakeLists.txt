# Copy this folder to start a program of your own: it needs libibverbs, and nothing of Belfry's.
#   cmake -B build && cmake --build build
#   belfry run -- build/hello_rdma
cmake_minimum_required(VERSION 3.16)
project(hello_rdma LANGUAGES CXX)

add_executable(hello_rdma hello_rdma.cpp)
target_compile_features(hello_rdma PRIVATE cxx_std_20)
target_link_libraries(hello_rdma PRIVATE ibverbs)
