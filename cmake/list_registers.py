"""Writes ListRegisters(model): the name and the bytes of each `_q` signal that is no array.

Verilator would list them itself if they were public. But it compares every public signal at every
point of the waves, which then take twice as long.

Usage: list_registers.py FOLDER PREFIX
"""

import re
import sys
from pathlib import Path

MEMBER = re.compile(r"^ *(?:[CSIQ]Data|VlWide<\d+>)/\*.*\*/ (\w+_q);$", re.MULTILINE)
SPELLINGS = {"__DOT__": ".", "__BRA__": "[", "__KET__": "]"}


def path_of(member: str) -> str:
    return re.sub("|".join(SPELLINGS), lambda found: SPELLINGS[found[0]], member)


def main() -> None:
    folder, prefix = Path(sys.argv[1]), sys.argv[2]
    root = f"{prefix}___024root"
    # Verilator's own copies of a signal have __V in their names.
    members = [m for m in MEMBER.findall((folder / f"{root}.h").read_text()) if "__V" not in m]
    if not members:
        sys.exit(f"{root}.h has no register: this Verilator declares signals in another way")
    rows = "".join(
        f'  {{"{path_of(member)}", offsetof(Root, {member}), sizeof(Root::{member})}},\n'
        for member in sorted(members)
    )
    (folder / f"{prefix}__Registers__Slow.cpp").write_text(
        f'#include "{prefix}.h"\n#include "{root}.h"\n#include "tb/core/registers.h"\n'
        f"std::vector<belfry::tb::Register> ListRegisters(const {prefix}& model) {{\n"
        f"using Root = {root};\n"
        f"static const belfry::tb::RegisterPlace places[] = {{\n{rows}}};\n"
        "return belfry::tb::RegistersAt(model.name(), model.rootp, places);\n}\n"
    )


if __name__ == "__main__":
    main()
