#!/usr/bin/env python3
"""Checks which folders of C++ include which. docs/architecture.md gives the reasons."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

# A layer is a folder of sw/ or tb/, with all that is below it. "tb" is the headers in tb/ itself.
COMMON = {"sw/base", "sw/abi"}
# Generated from rtl/spec as sw/abi is, and as free to use.
REGISTER_MAPS = {"sw/driver/nic_regs.h", "sw/ntb/ntb_regs.h"}
SHIPPED = {"sw/hal", "sw/driver", "sw/ntb", "sw/cm", "sw/verbs", "sw/server", "sw/preload"}
# All that the provider may know of the driver.
USER_INTERFACE = {f"sw/driver/{name}.h" for name in ("uapi", "connection", "descriptor", "refusal")}
MODELS = {"tb", "tb/core", "tb/host", "tb/net", "tb/guest"}
TOOLS = {"tb/check", "tb/record", "tb/analyze", "tb/regress", "tb/system"}

MAY_USE: dict[str, set[str]] = {
    **{layer: COMMON for layer in COMMON},
    **{layer: COMMON | SHIPPED for layer in SHIPPED},
    "sw/linux": set(),  # under a licence of its own, so it uses nothing and nothing uses it
    "sw/workloads": COMMON | {"sw/hal", "sw/verbs", "sw/cm", "sw/ntb"},
    **{layer: COMMON | MODELS | {"sw/hal"} for layer in MODELS},
    **{layer: COMMON | MODELS | TOOLS | {"sw/hal", "sw/workloads"} for layer in TOOLS},
    "sw/cli": COMMON | SHIPPED | MODELS | TOOLS | {"sw/workloads"},
}


def layer_of(path: str) -> str:
    return "/".join(path.split("/")[:-1][:2])


def includes(root: Path) -> Iterator[tuple[str, str, str]]:
    """Each include of one of the project's files: its place, its file and the file that it names."""
    for file in sorted([*root.glob("sw/**/*"), *root.glob("tb/**/*")]):
        if file.suffix not in (".c", ".cpp", ".h"):
            continue
        path = str(file.relative_to(root))
        for number, line in enumerate(file.read_text().splitlines(), 1):
            if found := re.match(r'\s*#\s*include\s*["<]([^">]+)', line):
                for named in (file.parent / found[1], root / found[1]):
                    if named.is_file() and named.resolve().is_relative_to(root):
                        yield f"{path}:{number}", path, str(named.resolve().relative_to(root))


def faults(root: Path) -> Iterator[str]:
    places: dict[str, dict[str, str]] = {}  # by folder: those that it uses, and one place for each
    for place, file, named in includes(root):
        if named in REGISTER_MAPS and layer_of(file) != "sw/linux":
            continue
        user, used = layer_of(file), layer_of(named)
        if user not in MAY_USE:
            yield f"{place}: {user} is a new layer; say in .ci/check_layers.py what it may use"
        elif used != user and used not in MAY_USE[user]:
            yield f"{place}: {user} may not use {named}"
        elif (user, used) == ("sw/verbs", "sw/driver") and named not in USER_INTERFACE:
            yield f"{place}: {named} is not part of the driver's interface for user space"
        elif (folder := str(Path(file).parent)) != (other := str(Path(named).parent)):
            places.setdefault(folder, {}).setdefault(other, f"{place} includes {named}")
    try:
        TopologicalSorter(places).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        steps = (places[user][used] for user, used in pairwise(cycle))
        yield "these folders use each other in a cycle:" + "".join(f"\n  {step}" for step in steps)


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    found = list(faults(root.resolve()))
    print("".join(f"{fault}\n" for fault in found), end="", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
