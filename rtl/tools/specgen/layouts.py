"""Reads the layouts in host memory, and checks what SystemRDL itself cannot.

A field's `first` bit counts from the layout's first byte: from its lowest bit if the layout is
little-endian, and from its highest if it is big-endian. So a field is one run of bits either way.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from systemrdl.node import AddrmapNode, FieldNode, RegfileNode

from .registers import elaborate
from .text import ROOT, Enum, SpecError, describe

SOURCE = ROOT / "rtl/spec/layouts.rdl"


@dataclass
class Enumeration:
    members: Enum
    width: int
    topic: str

    @property
    def name(self) -> str:
        return str(self.members.type_name)


@dataclass
class Field:
    name: str
    desc: str
    first: int
    width: int
    enum: Enumeration | None = None
    holds: "Layout | None" = None
    variants: list["Variant"] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.first + self.width


@dataclass
class Variant:
    name: str
    desc: str
    fields: list[Field]


@dataclass
class Layout:
    name: str
    desc: str
    size: int
    big_endian: bool
    plain_words: bool
    fields: list[Field]


@dataclass
class Topic:
    """One file of each language, and one section of the manual."""

    name: str
    title: str
    desc: str
    enums: list[Enumeration]
    layouts: list[Layout]

    @property
    def source(self) -> Path:
        return SOURCE.parent / "layouts" / f"{self.name}.rdl.inc"


@dataclass
class Book:
    title: str
    desc: str
    manual: Path
    topics: list[Topic]


def leaves(fields: list[Field], prefix: str = "", base: int = 0) -> Iterator[Field]:
    """A held layout's fields keep their names, and a variant's get its name as a prefix."""
    for entry in fields:
        if entry.holds:
            yield from leaves(entry.holds.fields, prefix, base + entry.first)
        elif entry.variants:
            for variant in entry.variants:
                yield from leaves(variant.fields, f"{prefix}{variant.name}_", base)
        else:
            yield replace(entry, name=prefix + entry.name, first=base + entry.first)


class Reader:
    """Remembers the enumerations and layouts read so far, which later fields may name."""

    def __init__(self) -> None:
        self.enums: dict[str, Enumeration] = {}
        self.layouts: dict[str, Layout] = {}

    def topic(self, node: AddrmapNode) -> Topic:
        topic = Topic(node.inst_name, node.get_property("name"), describe(node), [], [])
        for child in node.children():
            if isinstance(child, RegfileNode):
                topic.layouts.append(self.layout(child))
                self.layouts[child.inst_name] = topic.layouts[-1]
                continue
            for entry in child.children():
                if not isinstance(entry, FieldNode) or not entry.get_property("encode"):
                    raise SpecError(f"{entry.get_path()} is neither in a layout nor an enumeration")
                members = entry.get_property("encode")
                assert members
                topic.enums.append(Enumeration(members, entry.width, topic.name))
                self.enums[topic.enums[-1].name] = topic.enums[-1]
        return topic

    def layout(self, node: RegfileNode) -> Layout:
        size = node.get_property("layout_bytes", default=0)
        if not size or size % 4:
            raise SpecError(f"{node.get_path()} must set layout_bytes to a multiple of 4")
        common, *alternatives = node.registers()
        fields = [self.field(entry, 0, 8 * size) for entry in common.fields()]
        varying = [
            read
            for read, entry in zip(fields, common.fields(), strict=True)
            if "has_variants" in entry.list_properties()
        ]
        if len(varying) != bool(alternatives):
            raise SpecError(f"{node.get_path()}: further regs go with one field that has_variants")
        for alternative in alternatives:
            parent = varying[0]
            inner = [self.field(entry, parent.first, parent.end) for entry in alternative.fields()]
            parent.variants.append(Variant(alternative.inst_name, describe(alternative), inner))
        flags = node.list_properties()
        places = [(entry.first, entry.width) for entry in fields]
        if "plain_words" in flags and places != [(at, 64) for at in range(0, 8 * size, 64)]:
            raise SpecError(f"{node.get_path()}: plain_words needs one field for each 64-bit word")
        return Layout(
            name=node.inst_name,
            desc=describe(node),
            size=size,
            big_endian="big_endian" in flags,
            plain_words="plain_words" in flags,
            fields=fields,
        )

    def field(self, node: FieldNode, first: int, end: int) -> Field:
        read = Field(node.inst_name, describe(node), node.low, node.width)
        if read.first < first or read.end > end:
            raise SpecError(f"{node.get_path()} lies outside bytes {first // 8} to {end // 8 - 1}")
        if enum := node.get_property("encode"):
            read.enum = self.enums.get(enum.type_name)
            if not read.enum:
                raise SpecError(f"{node.get_path()}: list {enum.type_name} in a topic's reg enums")
        if name := node.get_property("holds", default=None):
            read.holds = self.layouts.get(name)
            if not read.holds or 8 * read.holds.size != read.width:
                raise SpecError(f"{node.get_path()}: no earlier layout {name} has its size")
        elif "has_variants" not in node.list_properties() and read.first % 32 + read.width > 64:
            raise SpecError(f"{node.get_path()} touches more than two 32-bit words")
        return read


def load() -> Book:
    _, top = elaborate(SOURCE)
    reader = Reader()
    topics = [reader.topic(node) for node in top.children() if isinstance(node, AddrmapNode)]
    return Book(top.get_property("name"), describe(top), ROOT / top.get_property("manual"), topics)
