# Implements the NIC or the switch out of context. No vendor tool has run this script.
#   vivado -mode batch -source constraints/vivado.tcl -tclargs belfry_nic [PART]
set top [expr {$argc > 0 ? [lindex $argv 0] : "belfry_nic"}]
set part [expr {$argc > 1 ? [lindex $argv 1] : "xcvu9p-flga2104-2L-e"}]
set folders {belfry_nic nic belfry_switch ntb}
if {![dict exists $folders $top]} {
  error "the top module must be belfry_nic or belfry_switch, not $top"
}
set root [file dirname [file dirname [file normalize [info script]]]]
set out $root/build/vivado/$top
file mkdir $out

proc sources_under {folder} {
  set found [lsort [glob -nocomplain -directory $folder *.sv]]
  foreach child [lsort [glob -nocomplain -directory $folder -types d *]] {
    if {[file tail $child] ne "dv"} { lappend found {*}[sources_under $child] }
  }
  return $found
}

# Appends a package to the list `ordered`, after those that it imports.
proc append_package {file} {
  global ordered packages
  if {$file in $ordered} return
  set channel [open $file]
  regsub -all {//[^\n]*} [read $channel] {} code
  close $channel
  foreach {use name} [regexp -all -inline {(\w+_pkg)::} $code] {
    set used [lsearch -inline $packages */$name.sv]
    if {$used ne "" && $used ne $file} { append_package $used }
  }
  lappend ordered $file
}

set files [concat [sources_under $root/rtl/prim] [sources_under $root/rtl/[dict get $folders $top]]]
set packages [lsearch -all -inline $files *_pkg.sv]
set ordered {}
foreach package $packages { append_package $package }
read_verilog -sv [concat $ordered [lsearch -all -inline -not $files *_pkg.sv]]
read_xdc -mode out_of_context $root/constraints/out_of_context.xdc

synth_design -top $top -part $part -mode out_of_context \
  -include_dirs [list $root/rtl/prim $root/rtl/nic] \
  -verilog_define SYNTHESIS
opt_design
place_design
phys_opt_design
route_design
report_utilization -hierarchical -file $out/utilization.txt
report_timing_summary -file $out/timing.txt
write_checkpoint -force $out/routed.dcp
