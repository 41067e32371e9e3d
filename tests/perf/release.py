"""What users wait for, beside release 0.1: the simulator's rates, and the time to build it."""

import re
import resource
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import runs
from rows import Row

ROOT = Path(__file__).resolve().parents[2]
REPEATS = 15
SEEDS = 100
# Both releases have this block. The first edit changes its logic, and the second adds a register.
EDITED = "cq_notifier.sv"
EDITS = [
    (r"_q != 1;", "_q > 1;"),
    (
        r"endmodule",
        "  logic was_raise_q;\n  always_ff @(posedge clk_i) was_raise_q <= raise;\nendmodule",
    ),
]


def processor_seconds(command: list[str], folder: Path | None = None) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    runs.output_of(command, folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def beside(measure: str, ours: list[float], theirs: list[float], target: float) -> Row:
    """The medians decide. The fastest runs show what a shared processor has cost them."""
    rate, old_rate = median(ours), median(theirs)
    detail = (
        f"{rate:,.0f} against {old_rate:,.0f}; at best {max(ours):,.0f} against {max(theirs):,.0f}"
    )
    return Row(measure, rate / old_rate, "at least", target, detail)


def speed_rows(belfry: Path, old: Path) -> Iterator[Row]:
    """The two programs take turns, so that a slow spell of the machine falls on both."""
    count = 100_000
    writes = f"bandwidth --op write --size 64 --iters {count}"
    cases = [(belfry, writes), (belfry, f"{writes} --threads 1"), (old, writes)]
    rounds = [[runs.simulate(*case) for case in cases] for _ in range(REPEATS)]
    sides = list(zip(*rounds, strict=True))
    messages = [[count / run.wall_seconds for run in side] for side in sides]
    cycles = [[run.cycles / run.wall_seconds for run in side] for side in sides]
    for side, name in enumerate(["", " on one thread"]):
        yield beside(f"Built-in 64 B writes a second{name}", messages[side], messages[-1], 1.5)
        yield beside(f"Their cycles a second{name}", cycles[side], cycles[-1], 0.8)

    for stock in [runs.Writes(64, 20_000), runs.Writes(65536, 300)]:
        pairs = [
            [runs.rates_on_belfry(program, stock, 1)[0] for program in (belfry, old)]
            for _ in range(REPEATS)
        ]
        ours, theirs = (list(side) for side in zip(*pairs, strict=True))
        yield beside(f"`ib_write_bw -s {stock.size}`, messages a second", ours, theirs, 0.8)

    with tempfile.TemporaryDirectory() as folder:
        waves, old_waves = (
            median(
                processor_seconds(
                    [str(program), "sim", "tour", "--waves", f"--out={folder}/{side}"]
                )
                for _ in range(3)
            )
            for side, program in enumerate((belfry, old))
        )
    detail = f"{waves:.1f} against {old_waves:.1f} s"
    yield Row("The tour with waves, processor time", waves / old_waves, "at most", 1, detail)

    # Each on one thread, as the regression runs them.
    seconds, old_seconds = (
        sum(
            processor_seconds([str(program), "sim", "random", "--seed", str(seed), "--threads=1"])
            for seed in range(1, SEEDS + 1)
        )
        for program in (belfry, old)
    )
    detail = f"{seconds:.0f} against {old_seconds:.0f} s"
    yield Row(
        f"{SEEDS} `random` seeds, processor time", seconds / old_seconds, "at most", 1, detail
    )


def build_seconds(checkout: Path, copy: Path) -> list[float]:
    """Of `make sim` in a fresh copy with an empty compiler cache, and then after each edit."""
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(checkout, copy, ignore=shutil.ignore_patterns(".git", "build", "build-*"))
    # Make exports its command line's variables, and those of `make bench` are not for this one.
    unset = [f"--unset={name}" for name in ("MAKEFLAGS", "ARGS", "BUILD", "CMAKE_ARGS")]
    make = ["env", *unset, f"CCACHE_DIR={copy.resolve() / 'ccache'}", "make", "sim"]
    times = [processor_seconds(make, copy)]
    block = next((copy / "rtl").rglob(EDITED))
    for pattern, replacement in EDITS:
        text, count = re.subn(pattern, replacement, block.read_text())
        if count != 1:
            raise runs.RunError(f"{block} has '{pattern}' {count} times; choose another edit")
        block.write_text(text)
        times.append(processor_seconds(make, copy))
    shutil.rmtree(copy)
    return times


def build_rows(old_checkout: Path, work: Path) -> Iterator[Row]:
    ours = build_seconds(ROOT, work / "new")
    theirs = build_seconds(old_checkout, work / "old")
    measures = [
        ("First `make sim`", 0.9),
        ("`make sim` after an edit of a block's logic", 0.43),
        ("`make sim` after an edit that adds a register", 0.43),
    ]
    for (name, target), new, old in zip(measures, ours, theirs, strict=True):
        detail = f"{new:.0f} against {old:.0f} s"
        yield Row(f"{name}, processor time", new / old, "at most", target, detail)
