# Parsing the libraries' headers is over a third of a build, so they are precompiled: once for each
# kind of code and optimisation level. None of the project's own is, because those change.
# CMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns that off.
set(headers_plain
  <algorithm> <array> <atomic> <bit> <chrono> <deque> <filesystem> <fstream> <functional> <map> <memory>
  <mutex> <optional> <set> <span> <sstream> <string> <unordered_map> <variant> <vector> <fmt/core.h>)
if(Catch2_VERSION VERSION_LESS 3)
  set(headers_test ${headers_plain} <catch2/catch.hpp>)
else()
  set(headers_test ${headers_plain} <catch2/catch_test_macros.hpp>)
endif()
set(headers_model <verilated.h> <verilated_dpi.h> <verilated_fst_c.h> <verilated_save.h>)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")

# The compiler takes a precompiled header only with the options that it was made with.
function(belfry_options_of kind target level)
  if(kind STREQUAL model)
    # Generated code gets no sanitizer, so every build compiles it alike and ccache can share it.
    set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "")
    target_compile_options(${target} PRIVATE -w -fno-sanitize=all -fcf-protection=none)
    target_link_libraries(${target} PUBLIC belfry_verilated)
  else()
    target_compile_options(${target} PRIVATE -fPIC)
    target_compile_definitions(${target} PRIVATE
                               $<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>)
  endif()
  belfry_optimize(${target} ${level})
endfunction()

# Compiles a target as one kind of code: plain, test or model.
function(belfry_compile_as kind target level)
  belfry_options_of(${kind} ${target} ${level})
  set(holder headers_${kind}${level})
  if(NOT TARGET ${holder})
    add_library(${holder} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
    belfry_options_of(${kind} ${holder} ${level})
    if(NOT kind STREQUAL model)
      target_link_libraries(${holder} PRIVATE fmt::fmt Catch2::Catch2)
    endif()
    target_precompile_headers(${holder} PRIVATE ${headers_${kind}})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${holder})
endfunction()
