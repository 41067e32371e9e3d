"""Names, comments and tables that every output writes alike."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from systemrdl.node import Node
from systemrdl.rdltypes import UserEnum

ROOT = Path(__file__).resolve().parents[3]
Enum = type[UserEnum]


class SpecError(Exception):
    """A description is valid SystemRDL, but breaks a rule of the generator."""


def banner(source: Path) -> str:
    return f"Generated from {source.relative_to(ROOT)} by `make registers`. Do not edit."


def camel(*names: str) -> str:
    return "".join(word.capitalize() for name in names for word in name.split("_"))


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def describe(node: Node) -> str:
    return one_line(node.get_property("desc"))


def comment(text: str, indent: str = "") -> list[str]:
    start = f"{indent}// "
    return textwrap.wrap(text, 100, initial_indent=start, subsequent_indent=start)


def sv_logic(width: int) -> str:
    return f"logic [{width - 1}:0]" if width > 1 else "logic"


def enum_table(enum: Enum, hexadecimal: bool) -> Iterator[str]:
    yield "| Value | Name | Meaning |\n|---|---|---|"
    for member in enum:
        value = f"{member.value:#x}" if hexadecimal else member.value
        yield f"| {value} | {member.name} | {one_line(member.rdl_desc)} |"
    yield ""
