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

set(groups rest)
if(FAST_FILES)
  execute_process(COMMAND ${PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/direct_cycle.py ${FOLDER} ${PREFIX}
                  COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND groups trace)
  foreach(index RANGE 1 ${FAST_FILES})
    list(APPEND groups fast${index})
    set(size_${index} 0)
    # Most conditions in the RTL are false in most cycles, and fetching code is what a cycle costs.
    # Saying so moves their bodies out of the way.
    set(text_fast${index} "#include \"verilated_dpi.h\"\n#include \"${PREFIX}__Syms.h\"
#define if(...) if (VL_UNLIKELY(__VA_ARGS__))\n")
  endforeach()
endif()

file(GLOB generated RELATIVE ${FOLDER} ${FOLDER}/${PREFIX}*.cpp)
foreach(file IN LISTS generated)
  if(NOT FAST_FILES OR file MATCHES "__(Slow|Syms|Dpi)")
    set(group rest)
  elseif(file MATCHES "__Trace")
    set(group trace)
  else()
    set(smallest 1)
    foreach(index RANGE 1 ${FAST_FILES})
      if(size_${index} LESS size_${smallest})
        set(smallest ${index})
      endif()
    endforeach()
    file(SIZE ${FOLDER}/${file} size)
    math(EXPR size_${smallest} "${size_${smallest}} + ${size}")
    set(group fast${smallest})
  endif()
  string(APPEND text_${group} "#include \"${file}\"\n")
endforeach()
foreach(group IN LISTS groups)
  file(WRITE ${FOLDER}/${group}.cpp "${text_${group}}")
endforeach()

file(READ ${FOLDER}/${PREFIX}__ver.d rule)
string(REGEX MATCHALL "[^ \n]+\\.(svh|sv|vlt)" inputs "${rule}")
set(rule "${FOLDER}/rest.cpp")
if(FAST_FILES)
  set(rule "${FOLDER}/fast1.cpp")
endif()
string(REPLACE " " "\\ " rule "${rule}:")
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
