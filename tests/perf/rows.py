"""A figure beside its target, and a table of those."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Figures = dict[str, float]
# Runs `belfry sim` with each of these arguments, and returns the figures.
Simulate = Callable[[list[str]], list[Figures]]


@dataclass(frozen=True)
class Row:
    measure: str
    value: float
    bound: Literal["at least", "at most"]
    target: float
    detail: str = ""

    def met(self) -> bool:
        return self.value >= self.target if self.bound == "at least" else self.value <= self.target

    def cells(self) -> list[str]:
        verdict = "yes" if self.met() else "**no**"
        target = f"{self.bound} {self.target:g}"
        return [self.measure, f"{self.value:.2f}", target, verdict, self.detail]


def table(rows: list[Row]) -> str:
    lines = [["Measure", "Result", "Target", "Met", "Detail"], *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
