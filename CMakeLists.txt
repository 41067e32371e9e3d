cmake_minimum_required(VERSION 3.25)
project(belfry VERSION 0.2.0 LANGUAGES C CXX)

set(BELFRY_CONFIG default CACHE STRING "The sizes of the NIC and the switch: small, default or large")
set(BELFRY_SANITIZE "" CACHE STRING "Sanitizers for the C++ code: address,undefined or thread")
set(BELFRY_COVERAGE "" CACHE STRING "Coverage counters in the RTL: line or toggle")
set(BELFRY_TEST_PORT 18200 CACHE STRING "First of 100 loopback TCP ports for the stock programs")
option(BELFRY_DIRECT_CYCLE "Clock the models without the scheduler of Verilator" ON)
option(BELFRY_WERROR "Treat compiler warnings as errors" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, a copy of the checkout shares its objects. Precompiled headers need the rest.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

if(BELFRY_SANITIZE)
  add_compile_options(-fsanitize=${BELFRY_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${BELFRY_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Catch2 REQUIRED)
find_package(ZLIB REQUIRED)

enable_testing()
include(cmake/targets.cmake)
include(cmake/models.cmake)

# Every folder with a CMakeLists.txt takes part.
foreach(tree IN ITEMS sw tb rtl tests)
  file(GLOB_RECURSE parts CONFIGURE_DEPENDS ${tree}/CMakeLists.txt)
  foreach(part IN LISTS parts)
    cmake_path(GET part PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endforeach()
add_subdirectory(examples)

include(cmake/install.cmake)
