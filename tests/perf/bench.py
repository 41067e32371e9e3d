"""Measures the hardware and the simulator, and prints each figure beside its target.

The hardware's figures are exact, so a miss there gives exit status 1. The simulator's depend on the
machine: a miss is only marked.
"""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import congestion
import loads
import loss
import plots
import release
import runs
from loads import OPERATIONS, stream
from rows import Row, table

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
SIZES = [64, 256, 1024, 4096, 16384, 65536]
SMALL_WRITES = runs.Writes(size=64, count=20_000)
LARGE_WRITES = runs.Writes(size=65536, count=200)
FEW_MESSAGES = 10_000
REPEATS = 5


def figures_of(belfry: Path, commands: list[str]) -> list[dict[str, float]]:
    """Cycle counts do not depend on the machine's load, so these runs share it, a thread each."""
    alone = [f"{command} --threads 1" for command in commands]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(lambda command: runs.simulate(belfry, command).figures, alone))


def loss_rows(belfry: Path, plot: Path) -> Iterator[Row]:
    simulate = partial(figures_of, belfry)
    goodput = loss.Goodput(simulate)
    for measure, value, target, detail in goodput.results():
        yield Row(measure, value, "at least", target, detail)
    times, detail = loss.worst_latency(simulate)
    yield Row("64 B write at 1% loss, worst latency in medians", times, "at most", 30, detail)
    plot.parent.mkdir(parents=True, exist_ok=True)
    goodput.draw(plot)


def draw_plots(belfry: Path, folder: Path) -> None:
    bandwidth: plots.Curves = {}
    latency: plots.Curves = {}
    for operation in OPERATIONS:
        streams = [stream(operation, size, min(4000, (8 << 20) // size)) for size in SIZES]
        singles = [f"latency --op {operation} --size {size} --iters 10" for size in SIZES]
        bandwidth[operation] = {
            size: figures["gigabits_per_second"]
            for size, figures in zip(SIZES, figures_of(belfry, streams), strict=True)
        }
        latency[operation] = {
            size: figures["latency_ns"] / 1000
            for size, figures in zip(SIZES, figures_of(belfry, singles), strict=True)
        }
    plots.draw(folder / "bandwidth.png", bandwidth, "Payload bandwidth of one QP", "Gb/s")
    plots.draw(folder / "latency.png", latency, "Latency from doorbell to data", "microseconds")


def spread(rates: list[float], scale: float, digits: int) -> str:
    low, middle, high = (f"{pick(rates) * scale:,.{digits}f}" for pick in (min, median, max))
    return f"{middle} ({low} to {high})"


def rxe_rows(belfry: Path) -> Iterator[Row]:
    theirs = runs.rates_on_rxe([SMALL_WRITES, LARGE_WRITES], REPEATS)
    for writes, target, unit, scale, digits in [
        (SMALL_WRITES, 3, "messages/s", 1, 0),
        (LARGE_WRITES, 1.2, "MB/s", LARGE_WRITES.size / 1e6, 1),
    ]:
        ours = runs.rates_on_belfry(belfry, writes, REPEATS)
        yield Row(
            f"`ib_write_bw -s {writes.size}`, times Soft-RoCE's rate",
            median(ours) / median(theirs[writes]),
            "at least",
            target,
            f"{spread(ours, scale, digits)} against {spread(theirs[writes], scale, digits)} {unit}",
        )


def simulator_rows(belfry: Path) -> Iterator[Row]:
    # A thread that waits for another spins, so processor time means something only for one.
    usual, threaded = "--threads 1", ""
    busy, idle = f"{usual} --qps 1000", f"{usual} --hosts 6"
    few, many = FEW_MESSAGES, 10 * FEW_MESSAGES
    cases = [(options, count, False) for options in (usual, busy, idle) for count in (few, many)]
    cases += [(threaded, many, False), (threaded, many, True)]
    # In turn, so that a slow spell of the machine falls on all of them.
    rounds = [
        [
            runs.simulate(belfry, stream("write", 64, count, options), record)
            for options, count, record in cases
        ]
        for _ in range(REPEATS)
    ]
    typical = {
        case: sorted(results, key=lambda run: run.wall_seconds)[REPEATS // 2]
        for case, results in zip(cases, zip(*rounds, strict=True), strict=True)
    }

    def cycle_rate(options: str) -> float:
        """Of the traffic alone: the difference leaves out starting and connecting."""
        short, long = typical[options, few, False], typical[options, many, False]
        return (long.cycles - short.cycles) / (long.seconds - short.seconds)

    for name, options in [("1,000 busy QPs", busy), ("four more idle hosts", idle)]:
        detail = f"{cycle_rate(options):,.0f} against {cycle_rate(usual):,.0f} cycles/s"
        ratio = cycle_rate(options) / cycle_rate(usual)
        yield Row(f"Cycle rate with {name}, times the usual", ratio, "at least", 0.8, detail)

    short, long = typical[usual, few, False], typical[usual, many, False]
    shared, recorded = typical[threaded, many, False], typical[threaded, many, True]
    for name, run, other, limit in [
        ("On all processors, times the wall-clock time on one", shared, long, 1),
        ("While recording, times the wall-clock time", recorded, shared, 1.1),
    ]:
        detail = f"{run.wall_seconds:.2f} against {other.wall_seconds:.2f} s"
        yield Row(name, run.wall_seconds / other.wall_seconds, "at most", limit, detail)

    times = f"{long.seconds:.2f} against {short.seconds:.2f} s"
    yield Row("Ten times the messages, time", long.seconds / short.seconds, "at most", 11, times)
    growth = long.megabytes / short.megabytes
    yield Row("Ten times the messages, memory", growth, "at most", 1.05)
    yield Row("Memory for two hosts, MB", long.megabytes, "at most", 300)
    start = median(runs.seconds_to_list_devices(belfry) for _ in range(REPEATS))
    yield Row("`belfry run -- ibv_devices`, seconds", start, "at most", 0.2)


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    name = model[1] if model else os.uname().machine
    return f"Measured on {len(os.sched_getaffinity(0))} cores ({name})."


def replace_in_manual(page: Path, part: str, text: str) -> None:
    before, rest = page.read_text().split(f"<!-- {part} -->\n")
    _, after = rest.split(f"<!-- /{part} -->\n")
    page.write_text(f"{before}<!-- {part} -->\n{text}\n<!-- /{part} -->\n{after}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("belfry", type=Path, help="the program to measure")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the plots")
    parts = ["hardware", "incast", "loss", "plots", "simulator", "release", "build"]
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--against", type=Path, metavar="DIR", help="a built checkout of 0.1")
    parser.add_argument("--no-rxe", action="store_true", help="leave out the runs that need QEMU")
    parser.add_argument("--update-manual", action="store_true", help="rewrite its figures")
    options = parser.parse_args()
    if options.no_rxe and options.update_manual and options.only in (None, "simulator"):
        parser.error("the manual's table needs the runs against Soft-RoCE")
    if options.only in ("release", "build") and not options.against:
        parser.error(f"--only {options.only} needs --against DIR")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    def publish(part: str, text: str, page: Path = MANUAL) -> None:
        print(f"{text}\n")
        if options.update_manual:
            replace_in_manual(page, part, text)

    missed = False
    if options.only in (None, "hardware"):
        print("Hardware, at 250 MHz with 125 cycles of memory latency and MTU 4096\n")
        rows = list(loads.rows(partial(figures_of, options.belfry)))
        publish("hardware", table(rows))
        missed = not all(row.met() for row in rows)
    if options.only in (None, "incast"):
        print("Five senders onto one, on Ethernet with 2 us of delay and 512 KiB of buffer\n")
        incast = congestion.Incast(options.belfry)
        rows = list(incast.results())
        publish("incast", table(rows), MANUAL.with_name("network.md"))
        missed = missed or not all(row.met() for row in rows)
        options.out.mkdir(parents=True, exist_ok=True)
        incast.draw(options.out / "incast.png")
        print(f"Drew {options.out / 'incast.png'}\n")
        if options.update_manual:
            shutil.copy(options.out / "incast.png", MANUAL.parent)
    if options.only in (None, "loss"):
        print("Loss, on Ethernet with 2 us of delay: the worst of five seeds\n")
        plot = options.out / "loss.png"
        rows = list(loss_rows(options.belfry, plot))
        publish("loss", table(rows))
        missed = missed or not all(row.met() for row in rows)
        print(f"Drew {plot}\n")
        if options.update_manual:
            shutil.copy(plot, MANUAL.parent)
    if options.only in (None, "plots"):
        options.out.mkdir(parents=True, exist_ok=True)
        draw_plots(options.belfry, options.out)
        for name in ("bandwidth.png", "latency.png"):
            print(f"Drew {options.out / name}")
            if options.update_manual:
                shutil.copy(options.out / name, MANUAL.parent)
    if options.only in (None, "simulator"):
        print("\nSimulator: leave the machine alone meanwhile\n")
        rows = [] if options.no_rxe else list(rxe_rows(options.belfry))
        rows += simulator_rows(options.belfry)
        publish("simulator", f"{table(rows)}\n\n{machine()}")
    if options.against and options.only in (None, "release"):
        print("Times release 0.1\n")
        old = options.against / "build" / "bin" / "belfry"
        publish("release", table(list(release.speed_rows(options.belfry, old))))
    if options.against and options.only in (None, "build"):
        print("Building, times release 0.1\n")
        publish("build", table(list(release.build_rows(options.against, options.out))))
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except runs.RunError as failure:
        sys.exit(f"bench: {failure}")
