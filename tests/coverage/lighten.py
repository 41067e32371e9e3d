"""Rewrites the C++ that Verilator makes for coverage, so that it compiles and runs sooner.

Output of another shape than Verilator 5.006's is left as it is, and still works.

Usage: lighten.py FOLDER PREFIX
"""

import re
import sys
from pathlib import Path

LOCKED = re.compile(r"(vlSymsp->__Vcoverage\[\d+\])\.fetch_add\(1, std::memory_order_relaxed\)")
TOGGLE = re.compile(
    r"^    if \([^;{]*Vtogcov[^;{]*\{\n[^;]*__Vcoverage[^;]*;\n[^;]*Vtogcov[^;]*;\n    \}\n",
    re.MULTILINE,
)
INSERT = re.compile(
    r" *vlSelf->__vlCoverInsert\(&\(vlSymsp->__Vcoverage\[(\d+)\]\), first, (.*)\);\n"
)
INSERTS = re.compile(f"(?:{INSERT.pattern})+")
TABLE = """{{
static const struct {{ int index; const char* file; int line, column; const char* text[4]; }} rows[] = {{
{rows}}};
for (const auto& r : rows) vlSelf->__vlCoverInsert(&vlSymsp->__Vcoverage[r.index], first, r.file,
    r.line, r.column, r.text[0], r.text[1], r.text[2], r.text[3]);
}}
"""


def main() -> None:
    for path in Path(sys.argv[1]).glob(f"{sys.argv[2]}*DepSet*.cpp"):
        code = path.read_text()
        if path.stem.endswith("__Slow"):
            # The code that settles the model once has a second copy of every toggle's test.
            code = TOGGLE.sub("", code)
            code = INSERTS.sub(
                lambda run: TABLE.format(rows=INSERT.sub(r"{\1, \2},\n", run[0])), code
            )
        path.write_text(LOCKED.sub(r"++reinterpret_cast<uint32_t&>(\1)", code))  # one thread


if __name__ == "__main__":
    main()
