"""A topic's layouts as a C++ header. sw/abi/layout.h has the bit arithmetic."""

from collections.abc import Iterator

from .layouts import Enumeration, Field, Layout, Topic, leaves
from .text import banner, camel, comment, one_line


def cpp_enum(enum: Enumeration) -> Iterator[str]:
    name = camel(enum.name)
    yield f"enum class {name} : uint{8 if enum.width <= 8 else 32}_t {{"
    yield from (f"  k{camel(member.name)} = {member.value:#x}," for member in enum.members)
    yield "};\n"
    for function, other, texts in (
        ("Name", "unknown", [member.name for member in enum.members]),
        ("Describe", "", [one_line(member.rdl_desc) for member in enum.members]),
    ):
        yield f"constexpr std::string_view {function}({name} value) {{\n  switch (value) {{"
        for member, text in zip(enum.members, texts, strict=True):
            quoted = text.replace("\\", "\\\\").replace('"', '\\"')
            yield f'    case {name}::k{camel(member.name)}: return "{quoted}";'
        yield f'  }}\n  return "{other}";\n}}\n'


def value_type(field: Field) -> str:
    if field.enum:
        return camel(field.enum.name)
    return "bool" if field.width == 1 else "uint32_t" if field.width <= 32 else "uint64_t"


def accessors(layout: Layout) -> Iterator[str]:
    owner = camel(layout.name)
    fields = list(leaves(layout.fields))
    names = {field.name for field in fields}
    for field in fields:
        name, kind, place = field.name, value_type(field), f"k{camel(field.name)}"
        yield from comment(field.desc, "  ")
        yield f"  static constexpr Bits {place}{{{field.first}, {field.width}}};"
        yield f"  [[nodiscard]] constexpr {kind} {name}() const {{ return Get<{kind}, {place}>(); }}"
        yield (
            f"  constexpr {owner}& set_{name}({kind} value) "
            f"{{ Set<{place}>(static_cast<uint64_t>(value)); return *this; }}"
        )
        whole = name.removesuffix("_low")
        if whole != name and f"{whole}_high" in names:
            yield (
                f"  [[nodiscard]] constexpr uint64_t {whole}() const "
                f"{{ return uint64_t{{{whole}_high()}} << 32 | {name}(); }}"
            )
            yield (
                f"  constexpr {owner}& set_{whole}(uint64_t value) "
                f"{{ return set_{whole}_high(static_cast<uint32_t>(value >> 32))"
                f".set_{name}(static_cast<uint32_t>(value)); }}"
            )


def cpp_layout(layout: Layout) -> Iterator[str]:
    name = camel(layout.name)
    yield from comment(layout.desc)
    if layout.plain_words:
        yield f"struct {name} {{"
        for field in layout.fields:
            note = f"{field.desc} Holds a {value_type(field)}." if field.enum else field.desc
            yield f"  uint64_t {field.name};" + (f"  // {note.strip()}" if note else "")
    else:
        order = "big" if layout.big_endian else "little"
        yield f"struct {name} : Layout<{layout.size}, std::endian::{order}> {{"
        yield from accessors(layout)
    yield f"}};\nstatic_assert(sizeof({name}) == {layout.size});\n"


def cpp_layouts(topic: Topic) -> Iterator[str]:
    used = {
        field.enum.topic
        for layout in topic.layouts
        for field in leaves(layout.fields)
        if field.enum
    }
    yield f"// {banner(topic.source)}\n// clang-format off\n#pragma once\n"
    yield "#include <cstdint>\n#include <string_view>\n"
    yield from (f'#include "sw/abi/{name}.h"' for name in sorted(used - {topic.name} | {"layout"}))
    # Members of an enumeration may have the same description.
    yield "\nnamespace belfry::abi {  // NOLINTBEGIN(bugprone-branch-clone)\n"
    for enum in topic.enums:
        yield from cpp_enum(enum)
    for layout in topic.layouts:
        yield from cpp_layout(layout)
    yield "}  // namespace belfry::abi\n// NOLINTEND(bugprone-branch-clone)"
