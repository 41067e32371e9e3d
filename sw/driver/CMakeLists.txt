add_library(belfry_uapi INTERFACE)
target_include_directories(belfry_uapi INTERFACE ${PROJECT_SOURCE_DIR})

belfry_add_library(belfry_driver
  SOURCES addresses.cpp context.cpp cq_poller.cpp
          device.cpp event_queue.cpp events.cpp fast_pages.cpp huge_pages.cpp local_connection.cpp
          memory.cpp neighbour_frames.cpp neighbours.cpp nic.cpp page_faults.cpp page_table.cpp
          mapping_query.cpp mapping_watch.cpp pin_table.cpp
          process.cpp process_files.cpp qp_rules.cpp
          queue_pairs.cpp queues.cpp region.cpp subnet.cpp xrc.cpp
  LIBRARIES belfry_uapi fmt::fmt uring)
