"""Measures an incast on Ethernet, and draws its senders' rates and its queue over time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import runs
from matplotlib.figure import Figure
from rows import Row

INCAST = (
    "incast --hosts 6 --size 4096 --cycles 2000000"
    " --fabric ethernet --link-delay 2us --switch-buffer 512K --threads 1"
)
SENDERS = range(1, 6)
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"]


class Incast:
    def __init__(self, belfry: Path) -> None:
        with ThreadPoolExecutor() as pool:
            self.lossy, self.lossless = pool.map(
                lambda options: runs.simulate(belfry, f"{INCAST} {options}"), ["", "--pfc"]
            )

    def results(self) -> Iterator[Row]:
        for name, run in [("No PFC", self.lossy), ("With PFC", self.lossless)]:
            rate = run.figures["second_half_bytes_per_cycle"]
            spread = run.figures["second_half_spread"]
            yield Row(f"{name}, second half: bytes a cycle", rate, "at least", 55)
            yield Row(f"{name}, second half: spread of the shares, %", spread, "at most", 20)
        yield Row(
            "No PFC, second half: drops", self.lossy.figures["second_half_drops"], "at most", 0
        )
        yield Row("With PFC, whole run: drops", self.lossless.figures["drops"], "at most", 0)

    def draw(self, path: Path) -> None:
        figure = Figure(figsize=(9, 5), layout="constrained")
        grid = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=[3, 2])
        cases = [("Five onto one, no PFC", self.lossy), ("With PFC", self.lossless)]
        for (title, run), (rates, queue) in zip(cases, grid.T, strict=True):
            time = [cycle / 1e6 for cycle in run.series["cycle"]]
            shares = [run.series[f"host{host}_bytes_per_cycle"] for host in SENDERS]
            rates.plot(time, list(map(sum, zip(*shares, strict=True))), "k", lw=1, label="all")
            for host, share, colour in zip(SENDERS, shares, COLOURS, strict=True):
                rates.plot(time, share, color=colour, lw=0.8, label=f"host {host}")
            rates.set(title=title, ylim=(0, 80))
            queue.plot(time, [size / 1024 for size in run.series["queue_bytes"]], "k", lw=1)
            queue.set(xlabel="million cycles", xlim=(0, time[-1]), ylim=(0, 540))
        grid[0][0].set_ylabel("frame bytes sent a cycle")
        grid[1][0].set_ylabel("longest queue, KiB")
        grid[0][1].legend(frameon=False, ncols=3, loc="center right")
        for axes in grid.flat:
            axes.grid(alpha=0.3)
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, dpi=110)
