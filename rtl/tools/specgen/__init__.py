"""Turns the descriptions in rtl/spec into SystemVerilog, C++ and pages of the manual."""
