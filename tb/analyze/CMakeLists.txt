# The views are built in, so that the program needs no data files.
file(GLOB views CONFIGURE_DEPENDS views/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${views})
foreach(view IN LISTS views)
  cmake_path(GET view STEM name)
  file(READ ${view} signals)
  string(APPEND table "{\"${name}\", R\"view(${signals})view\"},\n")
endforeach()
file(CONFIGURE OUTPUT views.inc CONTENT "@table@" @ONLY)

belfry_add_library(belfry_analyze
  SOURCES
    describe.cpp diff.cpp difference.cpp explain.cpp inspect.cpp likely_cause.cpp log.cpp
    post_run.cpp profile.cpp profile_page.cpp profile_report.cpp qp_causes.cpp qp_model.cpp
    qp_traffic.cpp queue_model.cpp replay_session.cpp request.cpp signal_trigger.cpp
    switch_model.cpp text.cpp tracker.cpp transaction_log.cpp trigger.cpp views.cpp
    wave_names.cpp wave_reader.cpp window_model.cpp
  LIBRARIES belfry_tb belfry_roce belfry_workloads lz4)
target_include_directories(belfry_analyze PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
