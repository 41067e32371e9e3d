"""Scores what `belfry regress` alone makes of a mutant: does it fail, and do its waves show why?"""

import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

from mutants import VARIABLE

NANOSECONDS_PER_CYCLE = 4
SECONDS_PER_TEST = 60

MISSED = "missed"  # the regression passed
CAUGHT = "caught"  # it failed, but left no waves of the first wrong output
SHOWN = "shown"


def belfry(tree: Path, mutant: int, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [tree / "build/bin/belfry", *arguments],
        cwd=tree, env=os.environ | {VARIABLE: str(mutant)},
        capture_output=True, text=True, errors="replace", check=False,
    )  # fmt: skip
    if result.returncode not in (0, 1):
        raise RuntimeError(f"belfry {arguments[0]} with mutant {mutant}: {result.stderr.strip()}")
    return result


def cycles_in(waves: Path) -> range:
    """An FST starts with a type, a length, and its first and last time."""
    with waves.open("rb") as file:
        _, _, first, last = struct.unpack(">BQQQ", file.read(25))
    return range(first // NANOSECONDS_PER_CYCLE, last // NANOSECONDS_PER_CYCLE + 1)


def first_wrong_cycle(tree: Path, failure: Path, failed_at: int) -> int:
    """The good RTL replays the mutant's record. An assertion may stop it before any output errs."""
    found = re.search(r"First difference at cycle (\d+)", belfry(tree, 0, "replay", failure).stdout)
    return int(found[1]) if found else failed_at


def diagnose(tree: Path, mutant: int, seeds: int, out: Path) -> str:
    """Judges the first failure, as that is the one that an engineer would open."""
    try:
        for seed in range(1, seeds + 1):
            shutil.rmtree(out, ignore_errors=True)
            run = belfry(
                tree, mutant, "regress", "--scenarios", "tests/scenarios", "--seeds", str(seed),
                "--jobs", "1", "--time-limit", str(SECONDS_PER_TEST), "--triage", "1",
                "--shrink-time", "0", "--out", out,
            )  # fmt: skip
            if first := re.search(r"^FAIL (.*?), seed (\d+):", run.stdout, re.MULTILINE):
                result = json.loads((out / f"results/{first[1]}-{first[2]}.json").read_text())
                if "waves" not in result:
                    return CAUGHT
                failure = (out / result["waves"]).parent
                cycle = first_wrong_cycle(tree, failure, result["cycle"])
                return SHOWN if cycle in cycles_in(failure / "waves.fst") else CAUGHT
        return MISSED
    finally:
        shutil.rmtree(out, ignore_errors=True)
