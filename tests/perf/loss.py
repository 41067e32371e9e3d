"""Goodput under loss, on Ethernet with 2 us of delay."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from rows import Simulate

LINK = "--fabric ethernet --link-delay 2us"
SEEDS = range(1, 6)
WRITES, SENDS, READS = "--op write", "--op send", "--op read --qps 4"
GO_BACK_N = f"{WRITES} --recovery go-back-n"

# What is measured, its traffic, its faults, and the least share of the rate without them.
TARGETS = [
    *(
        (f"{name} at {loss:.1%} loss".replace(".0%", "%"), traffic, f"--loss {loss}", share)
        for name, traffic in [("Writes", WRITES), ("Sends", SENDS)]
        for loss, share in [(0.001, 98), (0.01, 90), (0.05, 65)]
    ),
    ("Reads on 4 QPs at 1% loss", READS, "--loss 0.01", 85),
    ("Writes at 1% loss, go-back-N", GO_BACK_N, "--loss 0.01", 60),
    ("Writes at 5% reordering", WRITES, "--reorder 0.05", 90),
]

LOSSES = [0.001, 0.01, 0.05]
# Read off figure 11 of the SRNIC paper (NSDI 2023), at second hand.
PUBLISHED = {
    "SRNIC, selective repeat (published)": {0.001: 99, 0.01: 77},
    "ConnectX-6, go-back-N (published)": {0.001: 93, 0.01: 47},
}


class Goodput:
    """Remembers its runs, which the table and the plot share."""

    def __init__(self, simulate: Simulate) -> None:
        self._simulate = simulate
        self._rates: dict[str, float] = {}

    def rates(self, cases: list[str]) -> list[float]:
        missing = [case for case in dict.fromkeys(cases) if case not in self._rates]
        commands = [f"bandwidth --size 4096 --iters 20000 {LINK} {case}" for case in missing]
        for case, figures in zip(missing, self._simulate(commands), strict=True):
            self._rates[case] = figures["bytes_per_cycle"]
        return [self._rates[case] for case in cases]

    def shares(self, traffic: str, faults: list[str]) -> list[float]:
        """In percent of the same traffic without faults."""
        whole, *rates = self.rates([traffic, *(f"{traffic} {fault}" for fault in faults)])
        return [100 * rate / whole for rate in rates]

    def results(self) -> Iterator[tuple[str, float, float, str]]:
        """The measure, the worst seed's result, the least that it may be, and a detail."""
        yield "Writes without faults, bytes a cycle", self.rates([WRITES])[0], 58, ""
        for name, traffic, fault, target in TARGETS:
            shares = self.shares(traffic, [f"{fault} --seed {seed}" for seed in SEEDS])
            yield f"{name}, % of the rate", min(shares), target, f"best seed {max(shares):.2f}"

    def draw(self, path: Path) -> None:
        figure = Figure(figsize=(6.4, 3.6), layout="constrained")
        axes = figure.subplots()
        for name, traffic, colour, published in zip(
            ["Belfry, selective repeat", "Belfry, go-back-N"],
            [WRITES, GO_BACK_N],
            ["#0072b2", "#d55e00"],
            PUBLISHED,
            strict=True,
        ):
            shares = self.shares(traffic, [f"--loss {loss} --seed 1" for loss in LOSSES])
            axes.plot(LOSSES, shares, label=name, color=colour, marker="o")
            points = PUBLISHED[published]
            axes.plot(
                list(points), list(points.values()), "s:", label=published, color=colour, mfc="none"
            )
        axes.set_xscale("log")
        axes.set_xticks(LOSSES, [f"{100 * loss:g}%" for loss in LOSSES])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(
            title="Goodput of 4 KiB writes on one QP",
            xlabel="frames lost",
            ylabel="% of the rate without loss",
            ylim=(0, 105),
        )
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower left")
        figure.savefig(path, dpi=120)


def worst_latency(simulate: Simulate) -> tuple[float, str]:
    """Of any seed, as a multiple of its median."""
    runs = simulate([f"latency --iters 2000 --loss 0.01 {LINK} --seed {seed}" for seed in SEEDS])
    pairs = [(run["latency_max_cycles"], run["latency_median_cycles"]) for run in runs]
    worst, usual = max(pairs, key=lambda pair: pair[0] / pair[1])
    return worst / usual, f"{worst:,.0f} against {usual:,.0f} cycles"
