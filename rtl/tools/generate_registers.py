#!/usr/bin/env python3
"""Turns each SystemRDL register map into its RTL package, C++ header and manual page.

A map names its three outputs in the properties sv_package, cpp_header and manual of its last
addrmap. Earlier addrmaps that nothing instantiates are overlays: other views of the same offsets,
whose names carry the addrmap's as a prefix.
"""

import argparse
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from systemrdl import RDLCompileError, RDLCompiler
from systemrdl.component import Addrmap
from systemrdl.node import AddressableNode, AddrmapNode, FieldNode, Node, RegNode
from systemrdl.rdltypes import UserEnum

ROOT = Path(__file__).resolve().parents[2]
Enum = type[UserEnum]


@dataclass
class RegisterMap:
    source: Path
    top: AddrmapNode
    overlays: list[AddrmapNode]

    def output(self, kind: str) -> Path:
        path = self.top.get_property(kind, default=None)
        if not path:
            sys.exit(f"{self.source}: the last addrmap does not set the property {kind}")
        return ROOT / str(path)

    def banner(self) -> str:
        return f"Generated from {self.source.relative_to(ROOT)} by `make registers`. Do not edit."

    def nodes(self) -> Iterator[tuple[list[str], AddressableNode]]:
        """Every register and group, with the names that lead to it."""
        yield from walk(self.top, [])
        for overlay in self.overlays:
            yield from walk(overlay, [overlay.inst_name])

    def enums(self) -> list[tuple[Enum, int]]:
        """Each with the width of a field that holds it."""
        found = [
            (field.get_property("encode"), field.width)
            for _, node in self.nodes()
            if isinstance(node, RegNode)
            for field in node.fields()
        ]
        return list({enum.type_name: (enum, width) for enum, width in found if enum}.values())


def load(source: Path) -> RegisterMap:
    def elaborate(name: str | None) -> tuple[RDLCompiler, AddrmapNode]:
        compiler = RDLCompiler()
        compiler.compile_file(str(source))
        return compiler, compiler.elaborate(name).top

    compiler, top = elaborate(None)
    used = {node.orig_type_name for node in top.descendants()} | {top.inst_name}
    overlays = [
        elaborate(name)[1]
        for name, definition in compiler.root.comp_defs.items()
        if isinstance(definition, Addrmap) and name not in used
    ]
    regs = RegisterMap(source, top, overlays)
    for name, uses in Counter(camel(*path) for path, _ in regs.nodes()).items():
        if uses > 1:
            sys.exit(f"{source}: {uses} registers would be called {name} in the RTL package")
    return regs


def walk(parent: Node, path: list[str]) -> Iterator[tuple[list[str], AddressableNode]]:
    for node in parent.children():
        if isinstance(node, AddressableNode):
            yield [*path, node.inst_name], node
            yield from walk(node, [*path, node.inst_name])


def camel(*names: str) -> str:
    return "".join(word.capitalize() for name in names for word in name.split("_"))


def describe(node: Node) -> str:
    return " ".join((node.get_property("desc") or "").split())


def comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="// ", subsequent_indent="// ")


def reset_value(register: RegNode) -> int:
    resets = [(field.get_property("reset"), field.lsb) for field in register.fields()]
    return sum(value << lsb for value, lsb in resets if isinstance(value, int))


def placement(node: AddressableNode) -> Iterator[tuple[str, int]]:
    """The offset is that of element 0, in every enclosing array too."""
    yield "Offset", node.raw_absolute_address
    if node.is_array:
        yield "Count", node.n_elements
        yield "Stride", node.array_stride or 0


def sv_struct(name: str, register: RegNode) -> Iterator[str]:
    def member(width: int, member_name: str) -> str:
        return f"    logic {f'[{width - 1}:0] ' if width > 1 else ''}{member_name};"

    yield "  typedef struct packed {"
    above = register.get_property("regwidth")
    for field in reversed(list(register.fields())):
        if field.msb + 1 < above:
            yield member(above - field.msb - 1, f"reserved{field.msb + 1}")
        yield member(field.width, field.inst_name.lower())
        above = field.lsb
    if above:
        yield member(above, "reserved0")
    yield f"  }} {name}_t;"


def sv_package(regs: RegisterMap) -> Iterator[str]:
    yield f"// {regs.banner()}"
    yield "/* verilator lint_off UNUSEDPARAM */\n/* verilator lint_off SYMRSVDWORD */"
    yield f"package {regs.output('sv_package').stem};"
    for enum, width in regs.enums():
        for member in enum:
            name = camel(enum.type_name, member.name)
            yield f"  parameter logic [{width - 1}:0] {name} = {width}'h{member.value:x};"
        yield ""
    for path, node in regs.nodes():
        for what, value in placement(node):
            yield f"  parameter int {camel(*path)}{what} = 'h{value:x};"
        if not isinstance(node, RegNode):
            continue
        width = node.get_property("regwidth")
        if reset := reset_value(node):
            yield f"  parameter logic [{width - 1}:0] {camel(*path)}Reset = {width}'h{reset:x};"
        if next(iter(node.fields())).width != width:
            yield from sv_struct("_".join(path).lower(), node)
    yield "endpackage"
    yield "/* verilator lint_on SYMRSVDWORD */\n/* verilator lint_on UNUSEDPARAM */"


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


def cpp_header(regs: RegisterMap) -> Iterator[str]:
    namespace = f"belfry::{regs.output('cpp_header').stem}"
    yield f"// {regs.banner()}\n// clang-format off\n#pragma once\n"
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
    yield f"}}  // namespace {namespace}"


def access(field: FieldNode) -> str:
    on_write = field.get_property("onwrite")
    if on_write and on_write.name == "woclr":
        return "RW1C"
    return str(field.get_property("sw").name.upper())


def manual_table(nodes: Iterator[tuple[list[str], AddressableNode]]) -> Iterator[str]:
    yield "| Offset | Name | Bits | Access | Reset | Meaning |\n|---|---|---|---|---|---|"
    for path, node in nodes:
        name, offset = ".".join(path), f"{node.raw_absolute_address:#x}"
        if node.is_array:
            name += f"[{node.n_elements}]"
            offset += f" + {node.array_stride:#x} i"
        fields = list(node.fields()) if isinstance(node, RegNode) else []
        whole = len(fields) == 1 and fields[0].width == 8 * node.size
        if not whole:
            yield f"| {offset} | **{name}** | | | | {describe(node)} |"
        for field in fields:
            bits = f"{field.msb}:{field.lsb}" if field.width > 1 else f"{field.lsb}"
            value = field.get_property("reset")
            reset = f"{value:#x}" if isinstance(value, int) else ""
            meaning = describe(field) or (describe(node) if whole else "")
            if enum := field.get_property("encode"):
                meaning += f" See [{enum.type_name}](#{enum.type_name.lower()})."
            start = f"| {offset} | **{name}**" if whole else f"| | {field.inst_name}"
            yield f"{start} | {bits} | {access(field)} | {reset} | {meaning.strip()} |"
    yield ""


def manual(regs: RegisterMap) -> Iterator[str]:
    yield f"<!-- {regs.banner()} -->"
    for level, node in [("#", regs.top), *(("##", overlay) for overlay in regs.overlays)]:
        yield f"{level} {node.get_property('name')}\n"
        if describe(node):
            yield textwrap.fill(describe(node), 100) + "\n"
        yield from manual_table(walk(node, []))
    for enum, _ in regs.enums():
        yield f"## {enum.type_name}\n\n| Value | Name | Meaning |\n|---|---|---|"
        for member in enum:
            meaning = " ".join((member.rdl_desc or "").split())
            yield f"| {member.value:#x} | {member.name} | {meaning} |"
        yield ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", type=Path, help="default: every .rdl file under rtl/")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    options = parser.parse_args()
    stale = False
    for source in options.maps or sorted(ROOT.glob("rtl/**/*.rdl")):
        try:
            regs = load(source.resolve())
        except (RDLCompileError, OSError) as error:
            print(f"{source}: {error}", file=sys.stderr)
            return 2
        for emit in (sv_package, cpp_header, manual):
            path, text = regs.output(emit.__name__), "\n".join(emit(regs)).rstrip() + "\n"
            if path.exists() and path.read_text() == text:
                continue
            if options.check:
                print(f"{path.relative_to(ROOT)} is stale: run `make registers`", file=sys.stderr)
                stale = True
            else:
                path.write_text(text)
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
