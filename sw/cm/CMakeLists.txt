# The protocol needs no device, so tests and the fuzzer can give it a port of their own.
belfry_add_library(belfry_cm_protocol OPTIMIZE -O0
  SOURCES agents.cpp id_connections.cpp id_layer.cpp mad_layer.cpp manager.cpp manager_receive.cpp
  LIBRARIES fmt::fmt)

belfry_add_library(belfry_cm OPTIMIZE -O0
  SOURCES nic_port.cpp stack.cpp
  LIBRARIES belfry_cm_protocol belfry_driver belfry_verbs)
