add_library(belfry_preload SHARED
  exec_calls.cpp
  file_calls.cpp
  kernel_path.cpp
  network_calls.cpp
  provider.cpp
  rdma_cm_formats.cpp
  rdma_cm_node.cpp
  rdma_core.cpp
  $<TARGET_OBJECTS:belfry_verbs>
)
belfry_configure(belfry_preload)
belfry_batch(belfry_preload)
belfry_optimize(belfry_preload -O1)
set_target_properties(belfry_preload PROPERTIES
  OUTPUT_NAME belfry-preload
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
)
target_link_libraries(belfry_preload PRIVATE belfry_client ${CMAKE_DL_LIBS})
target_link_options(belfry_preload PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined
)
# A sanitizer calls these functions while it starts. They are defined here, so libc's headers must
# neither wrap them nor promise that their arguments are not null.
set_source_files_properties(file_calls.cpp kernel_path.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-U_FORTIFY_SOURCE;-fno-delete-null-pointer-checks")
set_source_files_properties(exec_calls.cpp PROPERTIES COMPILE_OPTIONS -fno-delete-null-pointer-checks)
