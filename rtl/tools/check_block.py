#!/usr/bin/env python3
"""Lints one RTL block and runs its bench. This is `make check`."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from block_view import write_view
from rtl_tree import INCLUDE_FOLDERS, ROOT, Block, blocks, with_submodules

WIDER_BENCHES = "rtl/dv/wider_benches.toml"


@dataclass(frozen=True)
class Case:
    name: str
    command: list[str]

    def run(self, build: Path, waves: Path | None = None) -> subprocess.CompletedProcess[str]:
        """It stops at the first failure, so that the waves end there."""
        environment = os.environ | {"BELFRY": str(build.resolve() / "bin/belfry")}
        if waves:
            environment["BELFRY_WAVES"] = str(waves.resolve())
        return subprocess.run(
            [*self.command, "--abort"],
            cwd=ROOT, env=environment, check=False,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace",
        )  # fmt: skip


def refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def find_block(name: str) -> Block:
    known = blocks()
    for block in known:
        if name == block.name or (name and (ROOT / name).resolve() == block.folder):
            return block
    listing = "".join(f"\n  {b.name:16} {b.folder.relative_to(ROOT)}" for b in known)
    problem = f"There is no block called '{name}'." if name else "Name a block."
    refuse(f"{problem} `make check BLOCK=NAME` takes one of these:{listing}")


def lint(block: Block) -> bool:
    """A block uses only a part of each shared package, which is no fault."""
    for top in block.top_modules:
        files = [str(file.relative_to(ROOT)) for file in with_submodules([top])]
        command = ["verilator", "--lint-only", "-Wall", "-Wno-UNUSEDPARAM", "--assert"]
        command += [f"-I{folder}" for folder in INCLUDE_FOLDERS]
        command += ["rtl/lint.vlt", *files, "--top-module", top.stem]
        if subprocess.call(command, cwd=ROOT) != 0:
            return False
    return True


def test_files(block: Block) -> list[Path]:
    files = sorted(block.folder.glob("dv/*_test.cpp"))
    for pattern in tomllib.loads((ROOT / WIDER_BENCHES).read_text()).get(block.name, []):
        files += sorted(ROOT.glob(pattern)) or refuse(f"{WIDER_BENCHES}: no file fits {pattern}")
    if not files:
        refuse(f"{block.name} has no dv/*_test.cpp, and no entry in {WIDER_BENCHES}")
    return files


def programs_of(files: list[Path], build: Path) -> dict[str, list[Path]]:
    """The test programs that hold these files, each with its share of them."""
    targets = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if target := re.search(r" -o \S*CMakeFiles/([\w-]+)\.dir/", entry["command"]):
            targets[Path(entry["file"]).resolve()] = target[1]
    programs: dict[str, list[Path]] = {}
    for file in files:
        if file not in targets:
            refuse(f"{file.relative_to(ROOT)} is in no program; add it to a CMakeLists.txt")
        programs.setdefault(targets[file], []).append(file)
    return programs


def cases_of(program: str, files: list[Path], build: Path) -> list[Case]:
    """The program's cases whose names are in these files."""
    text = re.sub(r'"\s+"', "", "".join(file.read_text() for file in files)).replace('\\"', '"')
    listing = subprocess.check_output(
        ["ctest", "--show-only=json-v1", "-R", f"^{program}:"], cwd=build
    )
    cases = (
        Case(test["name"].partition(":")[2].strip(), test["command"])
        for test in json.loads(listing)["tests"]
    )
    return [case for case in cases if f'"{case.name}"' in text]


def choose(cases: list[Case], words: str) -> list[Case]:
    chosen = [case for case in cases if words.casefold() in case.name.casefold()]
    if not chosen:
        listing = "".join(f"\n  {case.name}" for case in cases)
        refuse(f"No case has '{words}' in its name. The cases are:{listing}")
    return [case for case in chosen if case.name == words] or chosen


def run(cases: list[Case], build: Path, jobs: int) -> list[Case]:
    """Returns those that failed. Only the first one's output is shown."""
    failed: list[Case] = []
    first_output = ""
    with ThreadPoolExecutor(jobs) as pool:
        for case, result in zip(cases, pool.map(lambda c: c.run(build), cases), strict=True):
            print(f"  {'FAIL' if result.returncode else 'ok':4}  {case.name}", flush=True)
            if result.returncode:
                failed.append(case)
                first_output = first_output or result.stdout
    if failed:
        print(first_output[max(0, first_output.find("\n---")) :].partition("\n=====")[0])
    return failed


def trace(block: Block, case: Case, failed: bool, build: Path) -> None:
    folder = build / "check" / block.name
    folder.mkdir(parents=True, exist_ok=True)
    waves = folder / "waves.fst"
    for old in (waves, waves.with_suffix(".gtkw")):
        old.unlink(missing_ok=True)
    case.run(build, folder)
    if not waves.exists():
        refuse(f'"{case.name}" leaves no waves; choose another with CASE=')
    view = write_view(block, waves, at_end=failed)
    print(f'Waves of "{case.name}":\n  gtkwave {shlex.quote(str(view))}')


def check(block: Block, options: argparse.Namespace) -> bool:
    if not lint(block):
        return False
    print(f"{block.name}: lint is clean", flush=True)
    build: Path = options.build
    ninja = ["ninja", "-C", str(build), "--quiet", "-j", str(options.jobs)]
    # A new file is known only once CMake has run again.
    if subprocess.call([*ninja, "build.ninja"], stdout=subprocess.DEVNULL) != 0:
        return False
    files = test_files(block)
    programs = programs_of(files, build)
    for program, own in programs.items():
        if not any(program in file.read_text() for file in block.folder.glob("dv/CMakeLists.txt")):
            print(f"{block.name}: these run in the wider bench '{program}', a longer build:")
            print("".join(f"  {file.relative_to(ROOT)}\n" for file in own), end="", flush=True)
    building = subprocess.run([*ninja, *programs], stdout=subprocess.PIPE, check=False)
    if building.returncode != 0:
        sys.stdout.buffer.write(building.stdout)
        return False

    cases = [case for program, own in programs.items() for case in cases_of(program, own, build)]
    cases = choose(cases, options.case)
    failed = run(cases, build, options.jobs)
    if options.waves:
        trace(block, (failed or cases)[0], bool(failed), build)
    elif failed:
        print(f"In waves: make check BLOCK={block.name} WAVES=1")
    print(f"{block.name}: {len(cases) - len(failed)} of {len(cases)} cases passed")
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("block", nargs="?", default="")
    parser.add_argument("--case", default="", help="only the cases with this in their names")
    parser.add_argument("--waves", action="store_true", help="trace the first failed or chosen one")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    block = find_block(options.block)
    if options.waves and not shutil.which("fst2vcd"):
        refuse("WAVES=1 needs fst2vcd, which comes with GTKWave")
    return 0 if check(block, options) else 1


if __name__ == "__main__":
    sys.exit(main())
