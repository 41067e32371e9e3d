#!/usr/bin/env python3
"""Plants random one-line mistakes in the RTL, and reports those that no test notices.

Each runs against its block's bench, and only a survivor against the system tests. Then
`belfry regress` meets it alone, and its diagnosis is scored. Run it again to resume: a catch stands
while the mutant's file is unchanged, and the rest is tried again once the tests have changed.
"""

import argparse
import hashlib
import json
import os
import re
import sys
import threading
import tomllib
from bisect import bisect
from collections import Counter
from collections.abc import Container, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import diagnosis
import mutants
import suite
from mutants import Mutant
from sieve import Group, Sieve
from suite import ROOT, Test

HERE = Path(__file__).resolve().parent
PLAN = tomllib.loads((HERE / "blocks.toml").read_text())
STATE_VERSION = 1
TARGET_PERCENT = 97
REGRESS_TARGET_PERCENT = 85  # caught by the regression alone
WAVES_TARGET_PERCENT = 80  # of those, with the first wrong output in their waves
LONGEST_TEST = 300.0
FIRST_TESTS = 8  # these catch most mutants


@dataclass
class Block:
    name: str
    files: list[str]
    share: int
    bench: str
    system: str


@dataclass
class Job:
    block: Block
    waived: bool
    stamps: dict[str, str]  # of what its verdict depends on


def digest(*contents: bytes) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]


def load_blocks() -> list[Block]:
    """A file belongs to the first block that names it."""
    left = sorted(
        path
        for path in ROOT.glob("rtl/**/*.sv")
        if path.parent.name != "dv" and not path.stem.endswith(("_pkg", "clock_gate"))
    )
    blocks = []
    for entry in PLAN["block"]:
        named = {path for pattern in entry["files"] for path in ROOT.glob(pattern)}
        files = [str(path.relative_to(ROOT)) for path in left if path in named]
        left = [path for path in left if path not in named]
        system = entry.get("system", PLAN["system"])
        blocks.append(Block(entry["name"], files, entry["share"], entry["bench"], system))
    if left:
        sys.exit(f"mutate: blocks.toml puts {left[0].relative_to(ROOT)} in no block")
    return blocks


def draw(
    blocks: list[Block], count: int, seed: int, refused: Container[str]
) -> dict[Mutant, Block]:
    total = sum(block.share for block in blocks)
    drawn = {}
    for block in blocks:
        found = [m for file in block.files for m in mutants.find(file, (ROOT / file).read_text())]
        found = [mutant for mutant in found if str(mutant.number) not in refused]
        for mutant in mutants.draw(found, -(-count * block.share // total), seed):
            drawn[mutant] = block
    return drawn


def programs_of(blocks: list[Block], files: dict[str, bytes]) -> list[str]:
    lists = b"".join(text for name, text in files.items() if name.endswith("CMakeLists.txt"))
    declared = re.findall(r"belfry_add_(?:bench|test)\((\w+)", lists.decode())
    benches = [n for n in declared if any(re.search(block.bench, f"{n}:") for block in blocks)]
    return sorted({*PLAN["programs"], *benches})


class Campaign:
    """Runs mutants against tests, and keeps what it learns on disk."""

    def __init__(self, path: Path, fresh: bool, budget: float, together: int) -> None:
        self.path = path
        self.budget = budget
        self.together = together
        self.tests: dict[str, Test] = {}
        self.sound: dict[str, bool] = {}  # whether a test passes with no mutant, in this build
        self.lock = threading.Lock()
        self.stopping = False
        self.state: dict[str, Any] = {"version": STATE_VERSION, "seconds": {}, "mutants": {}}
        if path.exists() and not fresh:
            try:
                self.state = json.loads(path.read_text())
            except ValueError:
                sys.exit(f"mutate: {path} is damaged; start again with --fresh")
            if self.state.get("version") != STATE_VERSION:
                sys.exit(f"mutate: {path} has another version; start again with --fresh")
        self.state.setdefault("refused", {})

    def record(self, table: str, key: str, value: Any) -> None:
        with self.lock:
            self.state[table][key] = value
            scratch = self.path.with_suffix(".tmp")
            scratch.write_text(json.dumps(self.state, indent=1))
            scratch.replace(self.path)

    def result(self, mutant: Mutant) -> dict[str, Any]:
        return dict(self.state["mutants"].get(str(mutant.number), {}))

    def passes_unmutated(self, name: str) -> bool:
        if name not in self.sound:
            passed, seconds = self.tests[name].run([], LONGEST_TEST)
            self.sound[name] = passed
            self.record("seconds", name, round(seconds, 3))
            if not passed:
                print(f"warning: left out, because it fails with no mutant: {name}", flush=True)
        return self.sound[name]

    def seconds(self, name: str) -> float:
        if name not in self.state["seconds"]:
            self.passes_unmutated(name)
        return float(self.state["seconds"][name])

    def check_running(self) -> None:
        if self.stopping:
            raise KeyboardInterrupt

    def fails(self, name: str, group: Group) -> bool:
        """A catch must fail twice, because the timing of a stock program's run varies."""
        self.check_running()
        limit = 3 + 5 * self.seconds(name)
        runs = (self.tests[name].run(group, limit) for _ in range(2 if len(group) == 1 else 1))
        failed = self.sound.get(name, True) and not any(passed for passed, _ in runs)
        self.check_running()
        return failed and self.passes_unmutated(name)

    def note(self, mutant: Mutant, verdict: str, test: str | None, stamps: dict[str, str]) -> None:
        first = self.result(mutant).get("first", verdict)
        result = {"mutant": str(mutant), "verdict": verdict, "test": test, "first": first}
        self.record("mutants", str(mutant.number), self.result(mutant) | result | stamps)
        print(f"{verdict:9} {mutant.number} {mutant}", flush=True)

    def sift(self, pool: Executor, stage: str, jobs: dict[Mutant, Job]) -> list[Mutant]:
        """Through the benches or the system tests, the short ones first. Returns the survivors."""

        def applies(name: str, mutant: Mutant) -> bool:
            return bool(re.search(getattr(jobs[mutant].block, stage), name))

        names = [name for name in self.tests if any(applies(name, mutant) for mutant in jobs)]
        list(pool.map(self.seconds, names))
        names.sort(key=self.seconds)
        totals = list(accumulate(map(self.seconds, names)))
        if stage == "system":
            names = names[: bisect(totals, self.budget)]
        sieve = Sieve(
            names, applies, self.fails, lambda name, m: self.note(m, stage, name, jobs[m].stamps)
        )
        return sieve.run(pool, list(jobs), min(len(names), FIRST_TESTS), self.together)

    def judge(self, pool: Executor, jobs: dict[Mutant, Job]) -> None:
        left = self.sift(pool, "bench", jobs)
        unwaived = {mutant: jobs[mutant] for mutant in left if not jobs[mutant].waived}
        caught = unwaived.keys() - self.sift(pool, "system", unwaived)
        for mutant in left:
            if mutant not in caught:
                self.note(mutant, "survived", None, jobs[mutant].stamps)

    def diagnose(self, pool: Executor, group: Group, tree: Path, seeds: int, stamp: str) -> None:
        regression = diagnosis.Regression(tree)
        earlier = {mutant: self.result(mutant).get("first_grade") for mutant in group}

        def note(mutant: Mutant, grade: str, reason: str) -> None:
            new = {"mutant": str(mutant), "grade": grade, "reason": reason, "graded": stamp}
            new["first_grade"] = earlier[mutant] or grade
            self.record("mutants", str(mutant.number), self.result(mutant) | new)
            print(f"regress: {grade:7} {mutant.number} {mutant}", flush=True)

        @cache
        def require_sound(test: str) -> None:
            if regression.fails(test, []):
                sys.exit(f"mutate: the regression's test {test} fails with no mutant")

        def fails(test: str, live: Group) -> bool:
            self.check_running()
            if failed := regression.fails(test, live):
                require_sound(test)
            return failed

        tests = regression.tests(seeds)
        sieve = Sieve(
            tests, lambda *_: True, fails, lambda test, m: note(m, *regression.grades[test, m])
        )
        for mutant in sieve.run(pool, group, FIRST_TESTS, self.together):
            note(mutant, diagnosis.MISSED, "")


@contextmanager
def timed(stage: str) -> Iterator[None]:
    before = os.times()
    yield
    after = os.times()
    seconds = after.children_user + after.children_system
    seconds -= before.children_user + before.children_system
    print(f"{stage} took {seconds:.0f} s of processor time", flush=True)


def percent(part: int, whole: int) -> str:
    return f"{part} of {whole} ({100 * part / max(whole, 1):.1f}%)"


def report_diagnosis(campaign: Campaign, graded: list[Mutant]) -> bool:
    for label, which in (("At the first try", "first_grade"), ("Now", "grade")):
        grades = Counter(campaign.result(mutant)[which] for mutant in graded)
        shown, caught = grades[diagnosis.SHOWN], len(graded) - grades[diagnosis.MISSED]
        print(
            f"{label}: the regression alone caught {percent(caught, len(graded))}; "
            f"the waves hold the first wrong output of {percent(shown, caught)}"
        )
    return (
        100 * caught >= REGRESS_TARGET_PERCENT * len(graded)
        and 100 * shown >= WAVES_TARGET_PERCENT * caught
    )


def report(campaign: Campaign, drawn: dict[Mutant, Block], waivers: dict[str, str]) -> bool:
    def verdict(mutant: Mutant, which: str) -> str:
        found = str(campaign.result(mutant)[which])
        return "equivalent" if found == "survived" and str(mutant.number) in waivers else found

    def score(which: str) -> tuple[int, int]:
        counts = Counter(verdict(mutant, which) for mutant in drawn)
        return counts["bench"] + counts["system"], len(drawn) - counts["equivalent"]

    columns = ["bench", "system", "equivalent", "survived"]
    print(f"{'block':18} mutants" + "".join(f"{column:>12}" for column in columns))
    for name in dict.fromkeys(block.name for block in drawn.values()):
        counts = Counter(verdict(m, "verdict") for m, block in drawn.items() if block.name == name)
        print(f"{name:18} {counts.total():7}" + "".join(f"{counts[c]:12}" for c in columns))

    wrongly_waived = False
    for mutant in drawn:
        found = verdict(mutant, "verdict")
        if found == "survived":
            print(f"survived: {mutant.number} {mutant}")
        elif found != "equivalent" and str(mutant.number) in waivers:
            print(f"caught, though equivalent.toml lists it: {mutant.number} {mutant}")
            wrongly_waived = True
    for label, which in (("At the first try", "first"), ("Now", "verdict")):
        caught, changing = score(which)
        print(f"{label}: the tests caught {percent(caught, changing)}")
    caught, changing = score("verdict")
    return 100 * caught >= TARGET_PERCENT * changing and not wrongly_waived


def parse_options() -> argparse.Namespace:
    def positive(text: str) -> int:
        if not text.isdigit() or int(text) == 0:
            raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
        return int(text)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seed", type=int, action="append",
        help="which mutants (default 1); if repeated, one build serves all and each is scored",
    )  # fmt: skip
    parser.add_argument("--count", type=positive, default=120, help="mutants (default 120)")
    parser.add_argument("--jobs", type=positive, default=2)
    parser.add_argument("--block", action="append", help="run only this block's; may be repeated")
    parser.add_argument(
        "--budget", type=float, default=float("inf"), metavar="SECONDS",
        help="processor time of system tests for each mutant (default: all of them)",
    )  # fmt: skip
    parser.add_argument(
        "--together", type=positive, default=32, metavar="N",
        help="mutants that meet a test at once (default 32)",
    )  # fmt: skip
    parser.add_argument("--system", metavar="REGEX", help="the CTest names of the system tests")
    parser.add_argument(
        "--regress-seeds", type=int, default=3, metavar="N",
        help="seeds of the regression that each mutant meets alone (default 3; 0 leaves that out)",
    )  # fmt: skip
    parser.add_argument("--regress-only", action="store_true", help="score the regression alone")
    parser.add_argument("--out", type=Path, default=ROOT / "build/mutate")
    parser.add_argument("--fresh", action="store_true", help="forget earlier results")
    parser.add_argument("--list", action="store_true", help="only print the mutants")
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE", help="for CMake")
    return parser.parse_args()


def run(options: argparse.Namespace, blocks: list[Block], campaign: Campaign) -> int:
    by_seed = {
        seed: draw(blocks, options.count, seed, campaign.state["refused"])
        for seed in options.seed or [1]
    }
    planted = {m: block for own in by_seed.values() for m, block in own.items()}
    drawn = {m: block for m, block in planted.items() if block.name in options.block}
    if options.list:
        print("\n".join(f"{mutant.number} {mutant}" for mutant in drawn))
        return 0

    options.out.mkdir(parents=True, exist_ok=True)
    waivers = tomllib.loads((HERE / "equivalent.toml").read_text())
    files = suite.project_files()
    judges = (files[name] for name in files if not name.startswith(("docs/", "tests/mutation/")))
    tests_stamp = digest(*judges, f"{options.budget} {options.system} {options.together}".encode())
    work = {}
    for mutant, block in {} if options.regress_only else drawn.items():
        waived = str(mutant.number) in waivers
        stamps = {"source": digest(files[mutant.file]), "tests": f"{tests_stamp} {waived}"}
        old = campaign.result(mutant)
        if old.get("source") != stamps["source"] or (
            old["verdict"] == "survived" and old["tests"] != stamps["tests"]
        ):
            work[mutant] = Job(block, waived, stamps)

    graded = [m for m in drawn if options.regress_seeds > 0 and str(m.number) not in waivers]
    grade_stamp = f"{tests_stamp} {options.regress_seeds}"
    to_grade = [mutant for mutant in graded if campaign.result(mutant).get("graded") != grade_stamp]

    if work or to_grade:
        print(f"Building {len(planted)} mutants, to run {len({*to_grade, *work})}", flush=True)
        files[mutants.PACKAGE_FILE] = mutants.package(planted).encode()
        for file in {mutant.file for mutant in planted}:
            own = [mutant for mutant in planted if mutant.file == file]
            files[file] = mutants.plant(files[file].decode(), own).encode()
        tree = options.out.resolve() / "tree"
        suite.write_tree(tree, files)
        targets = ["all", "tests"] if options.system else programs_of(blocks, files)
        if options.regress_only:
            targets = ["belfry"]
        definitions = [f"-D{entry}" for entry in options.D]
        try:
            with timed("The build"):
                campaign.tests = suite.build(tree, targets, options.jobs, definitions)
        except suite.BuildError as error:
            # Only a constant will do there, so others are drawn in their place.
            refused = [mutant for mutant in planted if (mutant.file, mutant.line) in error.lines]
            for mutant in refused:
                print(f"does not compile: {mutant.number} {mutant}", flush=True)
                campaign.record("refused", str(mutant.number), str(mutant))
            if not refused:
                sys.exit(f"mutate: {error}")
            return run(options, blocks, campaign)
        with ThreadPoolExecutor(options.jobs) as pool:
            try:
                with timed("The tests"):
                    campaign.judge(pool, work)
                with timed("The regression"):
                    if to_grade:
                        campaign.diagnose(pool, to_grade, tree, options.regress_seeds, grade_stamp)
            except KeyboardInterrupt:
                campaign.stopping = True
                print("mutate: interrupted; the same command resumes", file=sys.stderr)
                return 130
    passed = True
    for seed, of_seed in by_seed.items():
        print(f"\nSeed {seed}")
        if not options.regress_only:
            passed &= report(campaign, {m: of_seed[m] for m in of_seed if m in drawn}, waivers)
        if own_graded := [mutant for mutant in of_seed if mutant in graded]:
            passed &= report_diagnosis(campaign, own_graded)
    return 0 if passed else 1


def main() -> int:
    options = parse_options()
    blocks = load_blocks()
    names = [block.name for block in blocks]
    for block in blocks:
        block.system = options.system or block.system
    if unknown := set(options.block or []) - set(names):
        print(f"mutate: no block {min(unknown)}; there are {', '.join(names)}", file=sys.stderr)
        return 2
    options.block = options.block or names
    campaign = Campaign(
        options.out / "results.json", options.fresh, options.budget, options.together
    )
    return run(options, blocks, campaign)


if __name__ == "__main__":
    sys.exit(main())
