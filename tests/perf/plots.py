"""Draws figures against message size."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# Operation -> message size -> value.
Curves = dict[str, dict[int, float]]

# Curves often coincide, so each has its own marker and dashes as well as its colour.
STYLES = [("#0072b2", "o", "-"), ("#d55e00", "x", "--"), ("#009e73", "^", ":")]


def size_label(size: int) -> str:
    return f"{size // 1024} KiB" if size >= 1024 else f"{size} B"


def draw(path: Path, curves: Curves, title: str, unit: str) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for (operation, points), (colour, marker, dashes) in zip(curves.items(), STYLES, strict=True):
        axes.plot(
            list(points),
            list(points.values()),
            label=operation,
            color=colour,
            marker=marker,
            linestyle=dashes,
        )
    sizes = list(next(iter(curves.values())))
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, [size_label(size) for size in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(title=title, xlabel="message size", ylabel=unit, ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=120)
