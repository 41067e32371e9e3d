"""A register map as a page of the manual."""

import textwrap
from collections.abc import Iterator

from systemrdl.node import AddressableNode, FieldNode, RegNode

from .registers import RegisterMap, walk
from .text import banner, describe, enum_table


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
    yield f"<!-- {banner(regs.source)} -->"
    for level, node in [("#", regs.top), *(("##", overlay) for overlay in regs.overlays)]:
        yield f"{level} {node.get_property('name')}\n"
        if describe(node):
            yield textwrap.fill(describe(node), 100) + "\n"
        yield from manual_table(walk(node, []))
    for enum, _ in regs.enums():
        yield f"## {enum.type_name}\n"
        yield from enum_table(enum, hexadecimal=True)
