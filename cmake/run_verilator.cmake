# Runs Verilator, then gathers its files, whose names depend on the design, into a fixed few.
set(fresh ${FOLDER}/fresh)
file(REMOVE_RECURSE ${fresh})
file(MAKE_DIRECTORY ${fresh})
execute_process(COMMAND ${VERILATOR} ${ARGUMENTS} --Mdir ${fresh} --prefix ${PREFIX}
                COMMAND_ERROR_IS_FATAL ANY)

function(run_script script)
  execute_process(COMMAND ${PYTHON} -B ${script} ${fresh} ${PREFIX} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Counts live in the model, so they must be saved before it goes, whoever owns it.
if(ARGUMENTS MATCHES "--coverage")
  file(READ ${fresh}/${PREFIX}.cpp text)
  string(REPLACE "::~${PREFIX}() {" "::~${PREFIX}() { belfry::tb::SaveCoverage(*contextp());"
         text "${text}")
  file(WRITE ${fresh}/${PREFIX}.cpp "#include \"tb/core/coverage.h\"\n${text}")
  run_script(tests/coverage/lighten.py)
endif()
if(DIRECT_CYCLE)
  run_script(cmake/direct_cycle.py)
endif()
if(PARTS)
  run_script(cmake/list_registers.py)
endif()

# A file whose text is as before keeps its time, so that what includes it is not compiled again.
file(GLOB sources RELATIVE ${fresh} ${fresh}/*.cpp)
file(GLOB headers RELATIVE ${fresh} ${fresh}/*.h)
foreach(file IN LISTS sources headers)
  file(COPY_FILE ${fresh}/${file} ${FOLDER}/${file} ONLY_IF_DIFFERENT)
endforeach()
file(READ ${fresh}/${PREFIX}__ver.d rule)
file(REMOVE_RECURSE ${fresh})

# Ninja sees a change only in the files that it knows by name, so those hold a hash of the others.
function(hash_of result)
  foreach(file IN LISTS ARGN)
    file(MD5 ${FOLDER}/${file} hash)
    string(APPEND hashes ${hash})
  endforeach()
  string(MD5 hash "${hashes}")
  set(${result} ${hash} PARENT_SCOPE)
endfunction()
hash_of(of_headers ${headers})

# Deals out the sources that match, in turn. Each thus keeps its place when the RTL changes.
function(deal kind pattern count preamble)
  set(dealt ${sources})
  list(FILTER dealt INCLUDE REGEX ${pattern})
  list(FILTER sources EXCLUDE REGEX ${pattern})
  set(sources ${sources} PARENT_SCOPE)
  set(index 0)
  foreach(file IN LISTS dealt)
    math(EXPR index "${index} % ${count} + 1")
    hash_of(hash ${file})
    string(APPEND text_${index} "#include \"${file}\"  // ${hash}\n")
  endforeach()
  foreach(index RANGE 1 ${count})
    file(CONFIGURE OUTPUT ${FOLDER}/${kind}${index}.cpp
         CONTENT "// ${of_headers}\n${preamble}${text_${index}}")
  endforeach()
endfunction()

if(PARTS)
  deal(slow "__(Slow|Syms|Dpi)" ${SLOW_PARTS} "")
  deal(trace "__Trace" 1 "")
  # Most conditions in the RTL are false in most cycles, and fetching code is what a cycle costs.
  # Saying so moves their bodies out of the way.
  deal(fast . ${PARTS} "#include \"verilated_dpi.h\"\n#include \"${PREFIX}__Syms.h\"
#define if(...) if (VL_UNLIKELY(__VA_ARGS__))\n")
else()
  deal(slow . 1 "")
endif()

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
