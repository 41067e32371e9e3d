#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file of the project that a build compiles.

Nearly all of its time goes to library headers, so files whose private names do not clash are
checked together as one unit. A unit that still fails to compile is split.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LARGEST_UNIT = 24
# clang-format leaves what a namespace holds in the first column.
NAMESPACE = re.compile(r"^namespace ([\w:]+) \{", re.MULTILINE)
DEFINITION = re.compile(
    r"^(?:(?:class|struct|enum class|enum|namespace) (\w+)|\w[^(={\n]*?[ *&:](\w+)(?:\[\])? ?[(={])",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    names: frozenset[str]


def files_in(compiled: Path) -> list[Path]:
    """What the build compiles may be a batch of the project's files."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]


def read_source(path: Path, command: str) -> Source:
    command = command.replace("-isystem ", "-isystem")
    flags = tuple(word for word in shlex.split(command) if word.startswith(("-I", "-isys", "-D")))
    text = path.read_text()
    outermost = NAMESPACE.search(text)
    scope = outermost.group(1) if outermost else ""
    private = "".join(
        re.findall(r"^namespace \{.*?^\}  // namespace$", text, re.MULTILINE | re.DOTALL)
    )
    names = {f"{scope}::{kind or other}" for kind, other in DEFINITION.findall(private)}
    if re.search(r"^int main\(", text, re.MULTILINE):
        names.add("main")
    return Source(path, flags, frozenset(names))


def gather(sources: list[Source]) -> list[list[Source]]:
    units: list[list[Source]] = []
    for source in sources:
        for unit in units:
            if (
                len(unit) < LARGEST_UNIT
                and family(unit[0]) == family(source)
                and not any(source.names & other.names for other in unit)
            ):
                unit.append(source)
                break
        else:
            units.append([source])
    return sorted(units, key=len, reverse=True)


def family(source: Source) -> tuple[str, ...]:
    """Tests bring the product's names into scope, and the libraries undefine macros of verbs."""
    parts = source.path.relative_to(ROOT).parts
    if parts[0] == "tests":
        return parts[:-1]
    return parts[:2] if parts[1] in ("preload", "verbs") else parts[:1]


def check(unit: list[Source]) -> str:
    """Returns the findings."""
    flags = dict.fromkeys(flag for source in unit for flag in source.flags)
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write("".join(f'#include "{source.path}"\n' for source in unit))
        joined.flush()
        tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", joined.name]
        result = subprocess.run(
            [*tidy, "--", "-std=c++20", "-w", *flags], capture_output=True, text=True, check=False
        )
    if "clang-diagnostic-error" in result.stdout and len(unit) > 1:
        first_error = next(line for line in result.stdout.splitlines() if "-error]" in line)
        print(f"splitting a unit of {len(unit)} files: {first_error}", flush=True)
        return check(unit[: len(unit) // 2]) + check(unit[len(unit) // 2 :])
    return "" if result.returncode == 0 else result.stdout or result.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder in which everything has been built")
    parser.add_argument("only", nargs="*", type=Path, help="files or folders; by default all")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    wanted = [path.resolve() for path in options.only] or [
        ROOT / folder for folder in ("examples", "rtl", "sw", "tb", "tests")
    ]
    commands = {
        path: entry["command"]
        for entry in json.loads((options.build / "compile_commands.json").read_text())
        for path in files_in(Path(entry["file"]))
    }
    sources = [
        read_source(path, command)
        for path, command in sorted(commands.items())
        if path.suffix == ".cpp"
        and any(path.is_relative_to(folder) for folder in wanted)
        and path != ROOT / "tests/support/main.cpp"  # Catch2's code alone
    ]
    units = gather(sources)
    print(f"clang-tidy: {len(sources)} files in {len(units)} units", flush=True)
    failed = False
    with ThreadPoolExecutor(options.jobs) as pool:
        for findings in pool.map(check, units):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
