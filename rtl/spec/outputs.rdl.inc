// Properties that generate_registers.py reads. Paths start at the repository's root.
property sv_package { type = string; component = addrmap; };
property cpp_header { type = string; component = addrmap; };
property manual { type = string; component = addrmap; };
// Gives the C++ header a table of the group's register names and offsets.
property list_names { type = boolean; component = regfile; };
