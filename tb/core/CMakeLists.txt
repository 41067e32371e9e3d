if(BELFRY_COVERAGE)
  set(nic_covers ../../tests/coverage/nic_cover.sv ../../tests/coverage/memory_cover.sv
                 ../../tests/coverage/random_cover.sv)
  set(ntb_covers ../../tests/coverage/ntb_cover.sv)
  set_property(SOURCE hardware.cpp APPEND PROPERTY COMPILE_DEFINITIONS BELFRY_COVERAGE)
else()
  set(savable --savable)  # Verilator cannot do both
endif()

set_property(SOURCE hardware.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             BELFRY_DIRECT_CYCLE=$<BOOL:${BELFRY_DIRECT_CYCLE}>)

# The DFG pass shares logic between blocks, which is then evaluated on the clocks of both.
set(model_arguments -O3 -fno-dfg ${savable} ${BELFRY_DEFINES_${BELFRY_CONFIG}}
                    --trace-fst --trace-structs --no-trace-params --timescale 1ns/1ns
                    --output-split 20000 --output-split-ctrace 2000)
set(nic_sources public.vlt prim_clock_gate.sv nic_probe.sv payload_probe.sv stage_probe.sv)
belfry_add_model(belfry_nic_model TOP belfry_nic PARTS 8 DIRECT_CYCLE
                 SOURCES ${nic_sources} ${nic_covers} ARGS ${model_arguments})
belfry_add_model(belfry_switch_model TOP belfry_switch PARTS 3 DIRECT_CYCLE
                 SOURCES public.vlt prim_clock_gate.sv ${ntb_covers} ARGS ${model_arguments})

set_property(SOURCE fingerprint.cpp hardware.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# Only the files that include the models differ between configurations, so ccache shares the rest.
set_property(SOURCE configuration.cpp PROPERTY COMPILE_DEFINITIONS BELFRY_CONFIG="${BELFRY_CONFIG}")
belfry_add_library(belfry_core OPTIMIZE -O2
  SOURCES configuration.cpp fingerprint.cpp hardware.cpp second_thread.cpp
  LIBRARIES fmt::fmt)
target_link_libraries(belfry_core PRIVATE belfry_nic_model belfry_switch_model)
