#!/usr/bin/env python3
"""Has slang and Verible read the RTL, so that it leans on nothing that only Verilator accepts."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from pyslang.driver import Driver
from rtl_tree import CONFIGURATIONS, INCLUDE_FOLDERS, PARTS, ROOT, defines, sources

VERIBLE = "verible-verilog-syntax"


def slang_accepts(root: Path, configuration: str) -> bool:
    """It elaborates both tops, and a warning counts as an error."""
    words = ["slang", "-Werror", "--top", "belfry_nic", "--top", "belfry_switch"]
    words += ["--max-constexpr-steps", "100000000", *defines(configuration)]
    words += [f"-I{root / folder}" for folder in INCLUDE_FOLDERS]
    words += map(str, sources(*PARTS, root=root))
    driver = Driver()
    driver.addStandardArgs()
    return bool(
        driver.parseCommandLine(shlex.join(words))
        and driver.processOptions()
        and driver.parseAllSources()
        and driver.runFullCompilation(quiet=True)
    )


def verible_accepts(root: Path) -> bool:
    """The distributions have no package of it, so it may be absent."""
    if not shutil.which(VERIBLE):
        print(f"Verible did not read the RTL: {VERIBLE} is not on PATH")
        return True
    headers = sorted(file for part in PARTS for file in root.glob(f"rtl/{part}/**/*.svh"))
    return subprocess.call([VERIBLE, *sources(*PARTS, root=root), *headers]) == 0


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT
    for configuration in CONFIGURATIONS:
        if not slang_accepts(root, configuration):
            print(f"slang refuses the configuration {configuration}", file=sys.stderr)
            return 1
    return 0 if verible_accepts(root) else 1


if __name__ == "__main__":
    sys.exit(main())
