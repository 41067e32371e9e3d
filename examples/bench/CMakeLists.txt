# Copy this folder to start a bench of your own, against an installed Belfry.
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/lost_frame
cmake_minimum_required(VERSION 3.25)
project(lost_frame LANGUAGES C CXX)

find_package(belfry 0.2 REQUIRED)

add_executable(lost_frame lost_frame.cpp)
target_link_libraries(lost_frame PRIVATE belfry::simulation)
