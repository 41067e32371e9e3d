"""Turns the descriptions in rtl/spec into SystemVerilog, C++, C and pages of the manual."""
