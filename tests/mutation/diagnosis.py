"""Scores what `belfry regress` alone makes of a mutant: does it fail, and do its waves show why?"""

import json
import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mutants import Mutant, environment_of

NANOSECONDS_PER_CYCLE = 4
SECONDS_PER_TEST = 60

MISSED = "missed"  # the regression passed
CAUGHT = "caught"  # it failed, but left no waves of the first wrong output
SHOWN = "shown"


def cycles_in(waves: Path) -> range:
    """An FST starts with a type, a length, and its first and last time."""
    with waves.open("rb") as file:
        _, _, first, last = struct.unpack(">BQQQ", file.read(25))
    return range(first // NANOSECONDS_PER_CYCLE, last // NANOSECONDS_PER_CYCLE + 1)


class Regression:
    """Runs the regression's tests one at a time. Each is named SUITE-SEED."""

    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self.grades: dict[tuple[str, Mutant], tuple[str, str]] = {}  # with the reason

    def belfry(self, live: Sequence[Mutant], *arguments: str | Path) -> str:
        result = subprocess.run(
            [self.tree / "build/bin/belfry", *arguments],
            cwd=self.tree, env=os.environ | environment_of(live),
            capture_output=True, text=True, errors="replace", check=False,
        )  # fmt: skip
        if result.returncode not in (0, 1):
            raise RuntimeError(
                f"belfry {arguments[0]} with {environment_of(live)}: {result.stderr}"
            )
        return result.stdout

    def tests(self, seeds: int) -> list[str]:
        """In the order in which the regression runs them."""
        listing = self.belfry(
            [], "regress", "--scenarios", "tests/scenarios", "--seeds", f"1..{seeds}", "--list"
        )
        return [line.split(":")[0] for line in listing.splitlines()]

    def fails(self, test: str, live: Sequence[Mutant]) -> bool:
        """The failure of one mutant alone is also graded."""
        suite, seed = test.rsplit("-", 1)
        with tempfile.TemporaryDirectory(dir=self.tree.parent, prefix="regress-") as folder:
            out = Path(folder)
            self.belfry(
                live, "regress", "--scenarios", "tests/scenarios", "--only", suite, "--seeds", seed,
                "--time-limit", str(SECONDS_PER_TEST), "--triage", str(int(len(live) == 1)),
                "--shrink-time", "0", "--out", out,
            )  # fmt: skip
            result = json.loads((out / f"results/{test}.json").read_text())
            if result["passed"] or len(live) != 1:
                return not result["passed"]
            grade, reason = CAUGHT, f"{test}: {result['cause']}"
            if "waves" in result:
                failure = (out / result["waves"]).parent
                cycle = self.first_wrong_cycle(failure, result["cycle"])
                waves = cycles_in(failure / "waves.fst")
                grade = SHOWN if cycle in waves else CAUGHT
                reason += f"; wrong from cycle {cycle}, waves of {waves[0]} to {waves[-1]}"
            self.grades[test, live[0]] = grade, reason
            return True

    def first_wrong_cycle(self, failure: Path, failed_at: int) -> int:
        """The good RTL replays the record. An assertion may have stopped it before any output erred."""
        found = re.search(r"First difference at cycle (\d+)", self.belfry([], "replay", failure))
        return int(found[1]) if found else failed_at
