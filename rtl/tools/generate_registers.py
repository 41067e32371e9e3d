#!/usr/bin/env python3
"""Turns the descriptions in rtl/spec into SystemVerilog, C++, C and pages of the manual."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from specgen import layouts, registers
from specgen.counters import counter_groups, counter_list
from specgen.layouts_cpp import cpp_layouts
from specgen.layouts_manual import layouts_manual
from specgen.layouts_sv import sv_layouts
from specgen.linux_c import c_layouts, c_registers
from specgen.registers_cpp import cpp_header
from specgen.registers_manual import manual
from specgen.registers_sv import sv_package
from specgen.text import ROOT, SpecError
from systemrdl import RDLCompileError


def outputs(source: Path) -> Iterator[tuple[Path, Iterator[str]]]:
    """Each file that comes from a description, and its lines."""
    if source == layouts.SOURCE:
        book = layouts.load()
        for topic in book.topics:
            yield ROOT / f"rtl/nic/layouts/{topic.name}.svh", sv_layouts(topic)
            yield ROOT / f"sw/abi/{topic.name}.h", cpp_layouts(topic)
        yield ROOT / "sw/linux/belfry_layouts.h", c_layouts(book)
        yield book.manual, layouts_manual(book)
    else:
        regs = registers.load(source)
        yield regs.output("sv_package"), sv_package(regs)
        yield regs.output("cpp_header"), cpp_header(regs)
        if "c_header" in regs.top.list_properties():
            yield regs.output("c_header"), c_registers(regs)
        yield regs.output("manual"), manual(regs)
        for group in counter_groups(regs):
            yield ROOT / group.get_property("counter_list"), counter_list(regs, group)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", type=Path, help="default: every .rdl file under rtl/")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    options = parser.parse_args()
    texts: dict[Path, str] = {}
    for source in options.maps or sorted(ROOT.glob("rtl/**/*.rdl")):
        try:
            for path, lines in outputs(source.resolve()):
                texts[path] = "\n".join(lines).rstrip() + "\n"
        except (RDLCompileError, SpecError, OSError) as error:
            print(f"{source}: {error}", file=sys.stderr)
            return 2
    stale = [path for path, text in texts.items() if not path.exists() or path.read_text() != text]
    for path in stale:
        if options.check:
            print(f"{path.relative_to(ROOT)} is stale: run `make registers`", file=sys.stderr)
        else:
            path.write_text(texts[path])
            print(f"wrote {path.relative_to(ROOT)}")
    return int(options.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
