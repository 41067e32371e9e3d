add_library(belfry_workloads STATIC
  registry.cpp
  workload.cpp
)
target_include_directories(belfry_workloads PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(belfry_workloads PUBLIC fmt::fmt)
