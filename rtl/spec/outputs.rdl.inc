// Properties that the generator reads. README.md describes their use.

// Where a description's outputs go. Paths start at the repository's root.
property sv_package { type = string; component = addrmap; };
property cpp_header { type = string; component = addrmap; };
property c_header { type = string; component = addrmap; };  // optional; for the Linux driver
property manual { type = string; component = addrmap; };

// Gives the C++ header a table of the group's register names and offsets.
property list_names { type = boolean; component = regfile; };

// Gives the C++ header a table of the registers that software can write and read back.
property list_writable { type = boolean; component = addrmap; };

// Makes every register of the group a counter, and names the file that lists them for the RTL.
property counter_list { type = string; component = regfile; };
// The counter can grow by a number of this many bits in a cycle. The default is 1.
property increment_bits { type = longint unsigned; component = reg; };
// Ordinary traffic moves the counter. The others share a clock that nearly always stands still.
property frequent { type = boolean; component = reg; };

// Makes a regfile a layout in memory, of this size.
property layout_bytes { type = longint unsigned; component = regfile; };
property big_endian { type = boolean; component = regfile; };
// Every field is a whole 64-bit word, so C++ gets a plain struct, and the RTL the words' numbers.
property plain_words { type = boolean; component = regfile; };
// The field is another layout, of this name.
property holds { type = string; component = field; };
// The layout's further regs are the alternative meanings of this field.
property has_variants { type = boolean; component = field; };
