#!/usr/bin/env python3
"""Fails if a register is described in rtl/spec, but no RTL names its offset or its struct."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def registers(package: str) -> Iterator[str]:
    """A group is not one: its name begins that of a register at the same offset."""
    offsets = dict(re.findall(r"parameter int (\w+)Offset = 'h(\w+);", package))
    for name, offset in offsets.items():
        if sum(other.startswith(name) and at == offset for other, at in offsets.items()) == 1:
            yield name


def unconnected(package: Path) -> Iterator[str]:
    sources = [
        path
        for path in package.parent.rglob("*.sv*")
        if path != package and "dv" not in path.relative_to(ROOT).parts
    ]
    text = re.sub(r"//.*", "", "\n".join(path.read_text() for path in sources))
    words = {word.replace("_", "").lower() for word in re.findall(r"\w+(?:Offset|_t)\b", text)}
    for name in registers(package.read_text()):
        if not words & {f"{name}offset".lower(), f"{name}t".lower()}:
            yield name


def main() -> int:
    packages = sorted(ROOT.glob("rtl/*/*_regs_pkg.sv"))
    problems = [
        f"{package.stem}::{name}Offset is described, but nothing in "
        f"{package.parent.relative_to(ROOT)} decodes it"
        for package in packages
        for name in unconnected(package)
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems) or not packages)


if __name__ == "__main__":
    sys.exit(main())
