belfry_add_library(belfry_client SOURCES client.cpp protocol.cpp
  LIBRARIES belfry_uapi Threads::Threads)

belfry_add_library(belfry_server SOURCES folder.cpp launcher.cpp pacer.cpp peer.cpp server.cpp
                                         signals.cpp
  LIBRARIES belfry_client belfry_driver)
