add_library(belfry_preload SHARED
  devices.cpp
  listen.cpp
  mapping_change.cpp
  memory_calls.cpp
  rdma_cm.cpp
  $<TARGET_OBJECTS:belfry_cm_functions>
  $<TARGET_OBJECTS:belfry_verbs>
)
belfry_configure(belfry_preload -O1)
set_target_properties(belfry_preload PROPERTIES
  OUTPUT_NAME belfry-preload
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
)
target_link_libraries(belfry_preload PRIVATE belfry_client ${CMAKE_DL_LIBS})
target_link_options(belfry_preload PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined
)
# A sanitizer calls these functions while it starts.
set_source_files_properties(memory_calls.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
