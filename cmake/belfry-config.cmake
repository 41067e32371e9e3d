# find_package(belfry) gives the library belfry::simulation, and the RTL's folder in belfry_RTL_DIR.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(ZLIB)
find_dependency(fmt)
find_dependency(nlohmann_json)
find_dependency(tomlplusplus)

include("${CMAKE_CURRENT_LIST_DIR}/belfry-targets.cmake")
get_filename_component(belfry_RTL_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../share/belfry/rtl" ABSOLUTE)
