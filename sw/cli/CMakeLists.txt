belfry_add_library(belfry_simulation OPTIMIZE -O0
  SOURCES link_fault.cpp simulation.cpp step.cpp terminal.cpp
  LIBRARIES belfry_tb belfry_analyze belfry_scenarios belfry_cm belfry_verbs belfry_driver belfry_ntb
            nlohmann_json::nlohmann_json)
set_source_files_properties(step.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

belfry_add_program(belfry
  SOURCES
    command.cpp
    debug_commands.cpp
    ethernet.cpp
    guest_command.cpp
    guest_image.cpp
    guest_service.cpp
    guest_session.cpp
    mad_commands.cpp
    main.cpp
    middleware_defaults.cpp
    process.cpp
    regress_command.cpp
    run_command.cpp
    service.cpp
    sim_command.cpp
    status.cpp
  LIBRARIES belfry_simulation belfry_guest belfry_regress belfry_server CLI11::CLI11)
belfry_batch(belfry)
set_source_files_properties(command.cpp PROPERTIES
  COMPILE_DEFINITIONS BELFRY_VERSION="${PROJECT_VERSION}")
