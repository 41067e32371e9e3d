#!/usr/bin/env python3
"""Checks the RTL's conventions that Verilator does not know. docs/changing-rtl.md lists them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rtl_tree import PARTS, ROOT, blocks, code_of, instances, sources

Fault = tuple[int, str]  # a position in the code, and what is wrong


def flattened(code: str) -> str:
    """Blanks what is in parentheses and brackets, where `<=` compares. Positions stay."""
    depth = 0
    letters = []
    for letter in code:
        depth -= letter in ")]"
        letters.append(" " if depth > 0 else letter)
        depth += letter in "(["
    return "".join(letters)


def assignments(code: str) -> Iterator[tuple[int, str, bool]]:
    """Each assigned signal's position and name, and whether the assignment is clocked."""
    for statement in re.finditer(r"[^;]+", flattened(code)):
        target = r"(\{[^{}]*\}|\w+(?:\s*(?:\.\w+|\[\s*\]))*)\s*(<=|[|&^+-]?=(?!=))"
        found = re.search(rf"(?<![\w.']){target}", statement[0])
        # A name that a macro pastes together cannot be judged.
        if found and not re.search(r"\b(return|parameter|localparam)\b|``", statement[0]):
            for name in re.findall(r"(?<![\w.])\w+", found[1]):
                yield statement.start() + found.start(), name, found[2] == "<="


def register_names(file: Path) -> Iterator[Fault]:
    code = code_of(file)
    arrays = set(re.findall(r"(?:\w|\]|,)[ \t]+(\w+) ?\[[^]:]+\]\s*[,;]", declarations(code)))
    for position, name, clocked in assignments(code):
        if clocked and not name.endswith(("_q", "_o")) and name not in arrays:
            yield position, f"{name} is a register, so its name must end in _q"
        if not clocked and name.endswith("_q"):
            yield position, f"{name} is named as a register, but this assignment has no clock"
    for use in re.finditer(r"(?<![\w.])(\w+)_d\b", code):
        if not re.search(rf"\b{use[1]}_[qo]\b", code):
            yield use.start(), f"{use[0]} is named as a next value, but there is no {use[1]}_q"


def declarations(code: str) -> str:
    return "".join(s + ";" for s in code.split(";") if "=" not in flattened(s))


def foreign_uses(file: Path, part: str, owners: dict[str, str]) -> Iterator[Fault]:
    """Only rtl/prim is shared: it uses nothing else, and the NIC and the switch not each other."""
    code = code_of(file)
    used = {module for module, _ in instances(file)} | set(re.findall(r"(\w+)::", code))
    used |= {Path(name).name for name in re.findall(r'`include "([^"]+)"', code)}
    for name in sorted(used):
        if owners.get(name, part) not in (part, "prim"):
            yield code.index(name), f"rtl/{part} may not use {name}, of rtl/{owners[name]}"


def faults(root: Path) -> Iterator[str]:
    owners = {file.stem: part for part in PARTS for file in sources(part, root=root)}
    owners |= {file.name: part for part in PARTS for file in root.glob(f"rtl/{part}/**/*.svh")}
    for part in PARTS:
        for file in sources(part, root=root):
            reported = set()
            for position, text in (*register_names(file), *foreign_uses(file, part, owners)):
                if text not in reported:
                    reported.add(text)
                    line = code_of(file).count("\n", 0, position) + 1
                    yield f"{file.relative_to(root)}:{line}: {text}"
    for block in blocks(root):
        if not (block.folder / "README.md").exists():
            yield f"{block.folder.relative_to(root)}: a block needs a README.md"


def main() -> int:
    found = list(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
    print("".join(f"{fault}\n" for fault in found), end="", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
