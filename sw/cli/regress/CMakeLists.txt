belfry_add_library(belfry_regress OPTIMIZE -O0
  SOURCES child.cpp reports.cpp result.cpp shrink.cpp suites.cpp
  LIBRARIES belfry_simulation)
