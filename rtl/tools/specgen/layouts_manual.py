"""The layouts as a page of the manual."""

import textwrap
from collections.abc import Iterator

from .layouts import SOURCE, Book, Field, Layout
from .text import banner, enum_table


def paragraph(text: str) -> str:
    return textwrap.fill(text.strip(), 100, break_on_hyphens=False) + "\n"


def place(layout: Layout, field: Field) -> str:
    word, low = divmod(field.first, 32)
    whole_bytes = field.first % 8 == 0 and field.width % 8 == 0
    if whole_bytes and (low + field.width > 32 or layout.big_endian):
        count = field.width // 8
        return f"@{field.first // 8}, {count} byte{'s' if count > 1 else ''}"
    top = 63 if low + field.width > 32 else 31
    if layout.big_endian:
        low = top + 1 - low - field.width
    bits = f"{low + field.width - 1}:{low}" if field.width > 1 else f"{low}"
    return f"@{4 * word}[{bits}]" + (" of 64 bits" if top == 63 else "")


def table(layout: Layout, fields: list[Field]) -> Iterator[str]:
    yield "| Place | Field | Meaning |\n|---|---|---|"
    for field in fields:
        meaning = field.desc
        if other := field.enum or field.holds:
            meaning += f" See [{other.name}](#{other.name})."
        yield f"| `{place(layout, field)}` | {field.name} | {meaning.strip()} |"
    yield ""


def layouts_manual(book: Book) -> Iterator[str]:
    yield f"<!-- {banner(SOURCE)} -->\n# {book.title}\n\n{paragraph(book.desc)}"
    for topic in book.topics:
        yield f"## {topic.title}\n\n{paragraph(topic.desc)}"
        for layout in topic.layouts:
            yield f"### {layout.name}\n\n{paragraph(f'{layout.size} bytes. {layout.desc}')}"
            yield from table(layout, layout.fields)
            for field in layout.fields:
                for variant in field.variants:
                    yield paragraph(f"**{field.name}: {variant.name}.** {variant.desc}")
                    yield from table(layout, variant.fields)
        for enum in topic.enums:
            yield f"### {enum.name}\n"
            yield from enum_table(enum.members, hexadecimal=enum.width > 8)
