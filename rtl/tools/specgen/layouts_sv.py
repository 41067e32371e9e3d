"""A topic's layouts as SystemVerilog types, for a package to include."""

from collections.abc import Iterator

from .layouts import Enumeration, Field, Layout, Topic
from .text import banner, camel, comment, sv_logic


def sv_enum(enum: Enumeration) -> Iterator[str]:
    """A member's name starts with the first word of its enumeration's."""
    prefix = enum.name.split("_")[0]
    yield f"typedef enum {sv_logic(enum.width)} {{"
    yield ",\n".join(
        f"  {camel(prefix, member.name)} = {enum.width}'h{member.value:x}"
        for member in enum.members
    )
    yield f"}} {enum.name}_e;\n"


def member_type(layout: Layout, field: Field) -> str:
    if field.holds:
        return f"{field.holds.name}_t"
    if field.variants:
        return f"{layout.name}_{field.name}_t"
    if field.enum and field.enum.width == field.width:
        return f"{field.enum.name}_e"
    return sv_logic(field.width)


def sv_struct(
    name: str, layout: Layout, fields: list[Field], first: int, end: int
) -> Iterator[str]:
    members = []
    for field in fields:
        if field.first > first:
            members.append(f"  {sv_logic(field.first - first)} reserved{first};")
        members.append(f"  {member_type(layout, field)} {field.name};")
        first = field.end
    if end > first:
        members.append(f"  {sv_logic(end - first)} reserved{first};")
    yield "typedef struct packed {"
    yield from members if layout.big_endian else reversed(members)
    yield f"}} {name}_t;\n"


def sv_word_numbers(layout: Layout) -> Iterator[str]:
    """Plain words live in an array, so each field is an index into it."""
    yield from comment(layout.desc)
    yield "typedef enum {"
    yield ",\n".join(f"  {camel(layout.name, field.name)}" for field in layout.fields)
    yield f"}} {layout.name}_word_e;\n"


def sv_layout(layout: Layout) -> Iterator[str]:
    for field in layout.fields:
        for variant in field.variants:
            name = f"{layout.name}_{variant.name}"
            yield from comment(variant.desc)
            yield from sv_struct(name, layout, variant.fields, field.first, field.end)
        if field.variants:
            yield "typedef union packed {"
            yield from (f"  {layout.name}_{each.name}_t {each.name};" for each in field.variants)
            yield f"}} {member_type(layout, field)};\n"
    order = " Big-endian: byte 0 is in the top bits." if layout.big_endian else ""
    yield from comment(layout.desc + order)
    yield from sv_struct(layout.name, layout, layout.fields, 0, 8 * layout.size)


def sv_layouts(topic: Topic) -> Iterator[str]:
    yield f"// {banner(topic.source)}"
    yield "/* verilator lint_off SYMRSVDWORD */\n"
    for enum in topic.enums:
        yield from sv_enum(enum)
    for layout in topic.layouts:
        yield from sv_word_numbers(layout) if layout.plain_words else sv_layout(layout)
    yield "/* verilator lint_on SYMRSVDWORD */"
