belfry_add_program(traffic SOURCES traffic.c LIBRARIES ibverbs rdmacm)
set_target_properties(traffic PROPERTIES
  EXCLUDE_FROM_ALL ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_dependencies(tests traffic)

add_custom_target(interop
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interop.sh $<TARGET_FILE:belfry> $<TARGET_FILE:traffic>
          ${PROJECT_BINARY_DIR}/interop
  DEPENDS belfry belfry_preload traffic
  USES_TERMINAL)
