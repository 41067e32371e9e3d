belfry_add_test(mad_test SOURCES fields_test.cpp protocol_test.cpp LIBRARIES belfry_cm_protocol)

# libFuzzer comes with clang, whichever compiler builds the rest.
find_program(CLANGXX NAMES clang++ clang++-19 clang++-18 clang++-17 clang++-16 clang++-15 clang++-14)
if(CLANGXX)
  get_target_property(sources belfry_cm_protocol SOURCES)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/sw/cm/)
  add_custom_target(fuzz
    COMMAND ${CLANGXX} -std=c++20 -g1 -O1 -fsanitize=fuzzer,address,undefined
            -fno-sanitize-recover=all -I${PROJECT_SOURCE_DIR} ${sources}
            ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_mads.cpp -lfmt -o fuzz_mads
    COMMAND ./fuzz_mads -seed=1 -runs=5000 -max_len=512 -len_control=0 -verbosity=0
            -print_final_stats=1
    USES_TERMINAL)
endif()
