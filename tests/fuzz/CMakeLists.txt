# libFuzzer comes with clang, whichever compiler builds the rest.
find_program(CLANGXX NAMES clang++ clang++-19 clang++-18 clang++-17 clang++-16 clang++-15 clang++-14)
if(NOT CLANGXX)
  return()
endif()
add_custom_target(fuzz)

# Builds fuzz_NAME.cpp with these files of the project, and gives it that many inputs.
function(belfry_add_fuzzer name runs)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
  add_custom_target(fuzz_${name}
    COMMAND ${CLANGXX} -std=c++20 -g1 -O1 -fsanitize=fuzzer,address,undefined
            -fno-sanitize-recover=all -I${PROJECT_SOURCE_DIR} ${sources}
            ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_${name}.cpp -lfmt -lz -o ${name}
    COMMAND ./${name} -seed=1 -runs=${runs} -max_len=512 -len_control=0 -verbosity=0
            -print_final_stats=1
    USES_TERMINAL)
  add_dependencies(fuzz fuzz_${name})
endfunction()

get_target_property(manager belfry_cm_protocol SOURCES)
list(TRANSFORM manager PREPEND sw/cm/)
belfry_add_fuzzer(mads 5000 ${manager})
belfry_add_fuzzer(frames 200000 sw/abi/roce.cpp)
belfry_add_fuzzer(proxy 50000 tb/guest/proxy.cpp tb/guest/ram.cpp)
