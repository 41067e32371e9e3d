# Copy this folder to start an MPI program of your own: it needs MPI, and nothing of Belfry's.
#   cmake -B build && cmake --build build
#   belfry run --spread -- mpirun -n 2 build/hello_mpi
cmake_minimum_required(VERSION 3.16)
project(hello_mpi LANGUAGES C)

find_package(MPI REQUIRED COMPONENTS C)

add_executable(hello_mpi hello_mpi.c)
target_link_libraries(hello_mpi PRIVATE MPI::MPI_C)
