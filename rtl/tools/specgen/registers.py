"""Reads a register map.

A map names its outputs in the properties sv_package, cpp_header, manual and perhaps c_header of its
last addrmap. Earlier addrmaps that nothing instantiates are overlays: other views of the same
offsets, whose names carry the addrmap's as a prefix.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from systemrdl import RDLCompiler
from systemrdl.component import Addrmap
from systemrdl.node import AddressableNode, AddrmapNode, Node, RegNode

from .text import ROOT, Enum, SpecError, camel


@dataclass
class RegisterMap:
    source: Path
    top: AddrmapNode
    overlays: list[AddrmapNode]

    def output(self, kind: str) -> Path:
        path = self.top.get_property(kind, default=None)
        if not path:
            raise SpecError(f"the last addrmap does not set the property {kind}")
        return ROOT / str(path)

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


def elaborate(source: Path, name: str | None = None) -> tuple[RDLCompiler, AddrmapNode]:
    compiler = RDLCompiler()
    compiler.compile_file(str(source))
    return compiler, compiler.elaborate(name).top


def load(source: Path) -> RegisterMap:
    compiler, top = elaborate(source)
    used = {node.orig_type_name for node in top.descendants()} | {top.inst_name}
    overlays = [
        elaborate(source, name)[1]
        for name, definition in compiler.root.comp_defs.items()
        if isinstance(definition, Addrmap) and name not in used
    ]
    regs = RegisterMap(source, top, overlays)
    for name, uses in Counter(camel(*path) for path, _ in regs.nodes()).items():
        if uses > 1:
            raise SpecError(f"{uses} registers would be called {name} in the RTL package")
    return regs


def walk(parent: Node, path: list[str]) -> Iterator[tuple[list[str], AddressableNode]]:
    for node in parent.children():
        if isinstance(node, AddressableNode):
            yield [*path, node.inst_name], node
            yield from walk(node, [*path, node.inst_name])


def reset_value(register: RegNode) -> int:
    resets = [(field.get_property("reset"), field.lsb) for field in register.fields()]
    return sum(value << lsb for value, lsb in resets if isinstance(value, int))


def placement(node: AddressableNode) -> Iterator[tuple[str, int]]:
    """The offset is that of element 0, in every enclosing array too."""
    yield "Offset", node.raw_absolute_address
    if node.is_array:
        yield "Count", node.n_elements
        yield "Stride", node.array_stride or 0
