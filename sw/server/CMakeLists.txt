belfry_add_library(belfry_client
  SOURCES client.cpp connection.cpp executable.cpp own_memory.cpp protocol.cpp
  LIBRARIES belfry_uapi Threads::Threads)

belfry_add_library(belfry_server
  SOURCES event_pipes.cpp folder.cpp launcher.cpp pacer.cpp peer.cpp server.cpp signals.cpp sysfs.cpp
  LIBRARIES belfry_client belfry_driver)
