"""A register map as a C++ header."""

from collections.abc import Iterator

from systemrdl.node import AddressableNode, AddrmapNode, RegNode

from .registers import RegisterMap, placement, reset_value
from .text import banner, camel, comment, describe

CPP_TYPES = """\
struct Field {
  unsigned lsb;
  unsigned width;
  [[nodiscard]] constexpr uint64_t Max() const { return ~uint64_t{0} >> (64 - width); }
  [[nodiscard]] constexpr uint64_t Mask() const { return Max() << lsb; }
  [[nodiscard]] constexpr uint64_t Get(uint64_t word) const { return (word >> lsb) & Max(); }
  // The value in its place, to be ORed with the register's other fields.
  template <typename T>
  [[nodiscard]] constexpr uint64_t operator()(T value) const {
    return (static_cast<uint64_t>(value) & Max()) << lsb;
  }
};

struct NamedRegister {
  std::string_view name;
  uint64_t offset;
};
"""


def cpp_scope(node: AddressableNode) -> Iterator[str]:
    name = node.inst_name.lower()
    yield from comment(describe(node))
    yield f"namespace {name} {{"
    if node.parent and node.parent.parent:
        for what, value in placement(node):
            yield f"inline constexpr uint64_t k{what} = {value:#x};"
    if isinstance(node, RegNode):
        if reset := reset_value(node):
            yield f"inline constexpr uint64_t kReset = {reset:#x};"
        for field in node.fields():
            if field.width != node.get_property("regwidth"):
                place = f"{{{field.lsb}, {field.width}}}"
                yield f"inline constexpr Field k{camel(field.inst_name)}{place};"
    children = [child for child in node.children() if isinstance(child, AddressableNode)]
    for child in children:
        yield from cpp_scope(child)
    if "list_names" in node.list_properties():
        yield f"inline constexpr std::array<NamedRegister, {len(children)}> kRegisters{{{{"
        for child in children:
            yield f'    {{"{child.inst_name}", {child.inst_name.lower()}::kOffset}},'
        yield "}};"
    yield f"}}  // namespace {name}"


def writable_registers(top: AddrmapNode) -> Iterator[str]:
    rows = []
    for node in top.descendants(unroll=True):
        if not isinstance(node, RegNode):
            continue
        fields = [field for field in node.fields() if field.is_sw_writable and field.is_sw_readable]
        if mask := sum(2**field.width - 1 << field.lsb for field in fields):
            name = node.get_rel_path(top)
            rows.append(f'    {{"{name}", {node.absolute_address:#x}, {mask:#x}}},')
    yield "// The registers that software can write and read back, and their bits that it can."
    yield "struct WritableRegister {\n  std::string_view name;"
    yield "  uint64_t offset;\n  uint64_t mask;\n};"
    yield f"inline constexpr std::array<WritableRegister, {len(rows)}> kWritableRegisters{{{{"
    yield from rows
    yield "}};\n"


def cpp_header(regs: RegisterMap) -> Iterator[str]:
    namespace = f"belfry::{regs.output('cpp_header').stem}"
    yield f"// {banner(regs.source)}\n// clang-format off\n#pragma once\n"
    yield "#include <array>\n#include <cstdint>\n#include <string_view>\n"
    yield f"namespace {namespace} {{\n\n{CPP_TYPES}"
    for enum, _ in regs.enums():
        name = camel(enum.type_name)
        bits = 8 if max(member.value for member in enum) < 256 else 32
        yield f"enum class {name} : uint{bits}_t {{"
        yield from (f"  k{camel(member.name)} = {member.value:#x}," for member in enum)
        yield f"}};\n\nconstexpr std::string_view Name({name} value) {{\n  switch (value) {{"
        for member in enum:
            yield f'    case {name}::k{camel(member.name)}: return "{member.name.lower()}";'
        yield '  }\n  return "unknown";\n}\n'
    for node in [*regs.top.children(), *regs.overlays]:
        if isinstance(node, AddressableNode):
            yield from cpp_scope(node)
            yield ""
    if "list_writable" in regs.top.list_properties():
        yield from writable_registers(regs.top)
    yield f"}}  // namespace {namespace}"
