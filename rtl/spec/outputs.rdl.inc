// Properties that the generator reads. README.md describes their use.

// Where a description's outputs go. Paths start at the repository's root.
property sv_package { type = string; component = addrmap; };
property cpp_header { type = string; component = addrmap; };
property manual { type = string; component = addrmap; };

// Gives the C++ header a table of the group's register names and offsets.
property list_names { type = boolean; component = regfile; };

// Makes a regfile a layout in memory, of this size.
property layout_bytes { type = longint unsigned; component = regfile; };
property big_endian { type = boolean; component = regfile; };
// Every field is a whole 64-bit word, so C++ gets a plain struct.
property plain_words { type = boolean; component = regfile; };
// The field is another layout, of this name.
property holds { type = string; component = field; };
// The layout's further regs are the alternative meanings of this field.
property has_variants { type = boolean; component = field; };
