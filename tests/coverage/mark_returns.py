#!/usr/bin/env python3
"""A filter for Verilator's --pipe-filter that gives each `return` a line counter of its own.

Verilator counts a block at its end, which a `return` jumps over, so a function that returns from
its branches would seem never to run. An empty `if` ahead of each is counted, and moves no line.
"""

import re
import sys
from pathlib import Path

RETURN = re.compile(r"//[^\n]*|(\breturn\b[^;]*;)")
MARK = "begin if (1'b1) begin end else begin /*verilator coverage_block_off*/ end"


def mark(source: str) -> str:
    return RETURN.sub(lambda found: f"{MARK} {found[1]} end" if found[1] else found[0], source)


def main() -> None:
    for request in sys.stdin:
        name = request.strip().removeprefix("read ").strip('"')
        text = mark(Path(name).read_text()).encode()
        sys.stdout.buffer.write(b"Content-Length: %d\n%s" % (len(text), text))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
