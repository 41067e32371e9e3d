# Runs Verilator, then gathers its files, whose names depend on the design, into a fixed few.
file(MAKE_DIRECTORY ${FOLDER})
file(GLOB stale ${FOLDER}/${PREFIX}*.cpp)
file(REMOVE ${stale} ${FOLDER}/${PREFIX}__verFiles.dat)
execute_process(COMMAND ${VERILATOR} ${ARGUMENTS} --Mdir ${FOLDER} --prefix ${PREFIX}
                COMMAND_ERROR_IS_FATAL ANY)

# Counts live in the model, so they must be saved before it goes, whoever owns it.
if(ARGUMENTS MATCHES "--coverage")
  file(READ ${FOLDER}/${PREFIX}.cpp text)
  string(REPLACE "::~${PREFIX}() {" "::~${PREFIX}() { belfry::tb::SaveCoverage(*contextp());"
         text "${text}")
  file(WRITE ${FOLDER}/${PREFIX}.cpp "#include \"tb/core/coverage.h\"\n${text}")
  execute_process(COMMAND ${PYTHON} -B tests/coverage/lighten.py ${FOLDER} ${PREFIX}
                  COMMAND_ERROR_IS_FATAL ANY)
endif()

if(DIRECT_CYCLE)
  execute_process(COMMAND ${PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/direct_cycle.py ${FOLDER} ${PREFIX}
                  COMMAND_ERROR_IS_FATAL ANY)
endif()

# Deals the files out in turn. Each thus keeps its place when the RTL changes, and ccache compiles
# only those whose text has changed.
function(deal kind preamble count)
  foreach(index RANGE 1 ${count})
    set(text_${index} "${preamble}")
  endforeach()
  set(index 0)
  foreach(file IN LISTS ARGN)
    math(EXPR index "${index} % ${count} + 1")
    string(APPEND text_${index} "#include \"${file}\"\n")
  endforeach()
  foreach(index RANGE 1 ${count})
    file(WRITE ${FOLDER}/${kind}${index}.cpp "${text_${index}}")
  endforeach()
endfunction()

file(GLOB slow RELATIVE ${FOLDER} ${FOLDER}/${PREFIX}*.cpp)
if(PARTS)
  set(fast ${slow})
  set(not_each_cycle "__(Slow|Syms|Dpi|Trace)")
  list(FILTER fast EXCLUDE REGEX ${not_each_cycle})
  list(FILTER slow INCLUDE REGEX ${not_each_cycle})
  # Most conditions in the RTL are false in most cycles, and fetching code is what a cycle costs.
  # Saying so moves their bodies out of the way, which gains a fifth.
  deal(fast "#include \"verilated_dpi.h\"\n#include \"${PREFIX}__Syms.h\"
#define if(...) if (VL_UNLIKELY(__VA_ARGS__))\n" ${PARTS} ${fast})
  deal(slow "" ${PARTS} ${slow})
else()
  deal(slow "" 1 ${slow})
endif()

file(READ ${FOLDER}/${PREFIX}__ver.d rule)
string(REGEX MATCHALL "[^ \n]+\\.(svh|sv|vlt)" inputs "${rule}")
string(REPLACE " " "\\ " rule "${FOLDER}/slow1.cpp:")
execute_process(COMMAND ${VERILATOR} --version OUTPUT_VARIABLE fingerprint)
string(APPEND fingerprint "${ARGUMENTS}")
foreach(input IN LISTS inputs)
  cmake_path(ABSOLUTE_PATH input)
  file(SHA256 ${input} hash)
  string(APPEND fingerprint ${hash})
  string(REPLACE " " "\\ " input "${input}")
  string(APPEND rule " ${input}")
endforeach()
file(WRITE ${FOLDER}/inputs.d "${rule}\n")

# Tells a checkpoint of this very model from one of another.
string(SHA256 fingerprint "${fingerprint}")
string(SUBSTRING ${fingerprint} 0 16 fingerprint)
file(CONFIGURE OUTPUT ${FOLDER}/${PREFIX}_fingerprint.h
     CONTENT "#define FINGERPRINT_${PREFIX} \"${fingerprint}\"\n")
