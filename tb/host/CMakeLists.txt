belfry_add_library(belfry_host OPTIMIZE -O2
  SOURCES axi_slave.cpp bus.cpp host.cpp host_memory.cpp mmio_master.cpp scheduler.cpp
          switch_port.cpp
  LIBRARIES belfry_net)
