"""The NIC's registers and layouts as C headers for the Linux driver, in the kernel's style."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from systemrdl.node import RegNode

from . import layouts
from .layouts import Book, Field, Layout, leaves
from .registers import RegisterMap, placement, reset_value
from .text import Enum, banner, describe

# The driver takes no page faults, and the other topics never reach host memory.
TOPICS = ("wqe", "vendor_error", "cqe", "eqe", "page_table", "ids")


def constant(*names: str) -> str:
    return "_".join(("belfry", *names)).upper()


def c_comment(text: str) -> Iterator[str]:
    lines = textwrap.wrap(text, 94)
    if len(lines) == 1:
        yield f"/* {lines[0]} */"
    elif lines:
        yield from ("/*", *(f" * {line}" for line in lines), " */")


def c_header(source: Path, name: str, include: str, body: Iterator[str]) -> Iterator[str]:
    guard = constant(name, "h")
    yield f"/* SPDX-License-Identifier: GPL-2.0-only */\n/* {banner(source)} */"
    yield f"/* clang-format off */\n#ifndef {guard}\n#define {guard}\n\n#include {include}\n"
    yield from body
    yield "#endif"


def c_enum(enum: Enum) -> Iterator[str]:
    yield f"enum belfry_{enum.type_name} {{"
    yield from (f"\t{constant(enum.type_name, entry.name)} = {entry.value:#x}," for entry in enum)
    yield "};\n"


def c_mask(name: str, first: int, width: int) -> str:
    return f"#define {name} GENMASK_ULL({first + width - 1}, {first})"


def register_lines(regs: RegisterMap) -> Iterator[str]:
    for enum, _ in regs.enums():
        yield from c_enum(enum)
    for path, node in regs.nodes():
        yield from c_comment(describe(node))
        for what, value in placement(node):
            name = constant("reg", *path) if what == "Offset" else constant("reg", *path, what)
            yield f"#define {name} {value:#x}"
        if isinstance(node, RegNode):
            if reset := reset_value(node):
                yield f"#define {constant('reg', *path, 'reset')} {reset:#x}ULL"
            for field in node.fields():
                if field.width != node.get_property("regwidth"):
                    yield c_mask(constant(*path, field.inst_name), field.lsb, field.width)
        elif "list_names" in node.list_properties():
            names = "".join(f' \\\n\tX("{child.inst_name}")' for child in node.children())
            yield f"#define {constant(*path, 'names')}(X){names}"
        yield ""


def c_registers(regs: RegisterMap) -> Iterator[str]:
    return c_header(regs.source, "regs", "<linux/bits.h>", register_lines(regs))


def accessors(layout: str, field: Field, names: set[str]) -> Iterator[str]:
    struct, place = f"struct belfry_{layout}", f"entry->words, {field.first}, {field.width}"
    kind = "bool" if field.width == 1 else "u32" if field.width <= 32 else "u64"

    def pair(name: str, kind: str, get: str, put: str) -> Iterator[str]:
        yield f"static inline {kind} belfry_{layout}_{name}(const {struct} *entry)"
        yield f"{{ return {get}; }}"
        yield f"static inline void belfry_{layout}_set_{name}({struct} *entry, {kind} value)"
        yield f"{{ {put}; }}"

    yield from c_comment(field.desc)
    yield from pair(
        field.name, kind, f"belfry_get_bits({place})", f"belfry_set_bits({place}, value)"
    )
    whole = field.name.removesuffix("_low")
    if whole != field.name and f"{whole}_high" in names:
        get, put = f"belfry_{layout}_{whole}", f"belfry_{layout}_set_{whole}"
        yield from pair(
            whole,
            "u64",
            f"(u64){get}_high(entry) << 32 | {get}_low(entry)",
            f"{put}_high(entry, value >> 32); {put}_low(entry, value)",
        )


def c_layout(layout: Layout) -> Iterator[str]:
    """One that fits in 64 bits is a number with masks. A longer one is a struct with accessors."""
    fields = list(leaves(layout.fields))
    yield from c_comment(layout.desc)
    if layout.size <= 8:
        for field in fields:
            yield c_mask(constant(layout.name, field.name), field.first, field.width)
    else:
        yield f"struct belfry_{layout.name} {{\n\t__le32 words[{layout.size // 4}];\n}};\n"
        for field in fields:
            yield from accessors(layout.name, field, {other.name for other in fields})
    yield ""


def layout_lines(book: Book) -> Iterator[str]:
    for topic in book.topics:
        if topic.name in TOPICS:
            for enum in topic.enums:
                yield from c_enum(enum.members)
            for layout in topic.layouts:
                yield from c_layout(layout)


def c_layouts(book: Book) -> Iterator[str]:
    return c_header(layouts.SOURCE, "layouts", '"belfry_bits.h"', layout_lines(book))
