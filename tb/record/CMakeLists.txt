find_library(ZSTD zstd REQUIRED)

belfry_add_library(belfry_record OPTIMIZE -O2
  SOURCES chunk_file.cpp codec.cpp monitor.cpp output_folder.cpp payload_monitor.cpp
          pin_reader.cpp port_difference.cpp recorder.cpp replay.cpp temporary_folder.cpp
  LIBRARIES belfry_net)
target_link_libraries(belfry_record PRIVATE ${ZSTD})
