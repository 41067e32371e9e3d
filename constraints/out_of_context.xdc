# Timing of belfry_nic or belfry_switch on its own, at 250 MHz. No vendor tool has read this file.
create_clock -name clk -period 4.000 [get_ports clk_i]

# The neighbours are assumed to have registers at their ports, and get a quarter of the cycle. The
# reset is synchronous, so it is timed like any other input.
set_input_delay -clock clk 1.000 [get_ports -filter {DIRECTION == IN && NAME != clk_i}]
set_output_delay -clock clk 1.000 [all_outputs]
