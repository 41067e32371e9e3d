"""The loads by which the hardware's rates are measured, and their targets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rows import Figures, Row, Simulate

OPERATIONS = ["write", "send", "read"]
# A rate counts as that of the steady state if it moves no further in a longer run of another seed.
STEADY_PERCENT, LONGER, OTHER_SEED = 5, 10, 2
SLOW_MEMORY_CYCLES, KEPT_PERCENT = 250, 80


def stream(operation: str, size: int, count: int, options: str = "") -> str:
    return f"bandwidth --op {operation} --size {size} --iters {count} {options}"


def scattered(qps: int = 16, span: str = "256M", keys: int = 1) -> str:
    return f"--qps {qps} --span {span} --regions {keys}"


@dataclass(frozen=True)
class Load:
    name: str
    operation: str
    size: int
    count: int
    target: float
    options: str = ""

    @property
    def many_qps(self) -> bool:
        return re.search(r"--qps (?!1\b)", self.options) is not None

    def command(self, times: int = 1) -> str:
        return stream(self.operation, self.size, times * self.count, self.options)

    def row(self, figures: Figures) -> Row:
        if self.size > 64:
            rate = f"{figures['gigabits_per_second']:.1f} Gb/s"
            measure = f"{self.name}, bytes a cycle"
            return Row(measure, figures["bytes_per_cycle"], "at least", self.target, rate)
        cycles = figures["cycles_per_message"]
        rate = f"{250 / cycles:.1f} million a second"
        return Row(f"{self.name}, cycles a message", cycles, "at most", self.target, rate)


LOADS = [
    *(Load(f"64 KiB {it}", it, 65536, 200, 61.5) for it in OPERATIONS),
    *(
        Load(f"64 KiB {it}, each way at once", it, 65536, 200, 55, "--bidirectional")
        for it in OPERATIONS
    ),
    Load("64 B write, 1 QP", "write", 64, 200_000, 4.5),
    Load("64 B write, 1,000 QPs", "write", 64, 200_000, 4.5, "--qps 1000"),
    Load("64 B send with its receive CQE", "send", 64, 20_000, 6),
    Load("64 B write, scattered", "write", 64, 20_000, 8, scattered()),
    Load(
        "64 B write, scattered, 512 QPs and 1,024 keys",
        "write",
        64,
        20_000,
        8,
        scattered(512, "64M", 1024),
    ),
    Load("64 B send, scattered", "send", 64, 20_000, 10, scattered()),
    Load("64 B read, scattered", "read", 64, 20_000, 12, scattered()),
    Load("Atomic, scattered", "atomic", 8, 20_000, 16, scattered(span="64M")),
    Load("Atomic, 1 QP and one page", "atomic", 8, 20_000, 60, scattered(1, "4K")),
    *(Load(f"4 KiB {it}, scattered", it, 4096, 2000, 58, scattered()) for it in OPERATIONS),
]


def rows(simulate: Simulate) -> Iterator[Row]:
    latency = "latency --op write --size 64 --memory-latency 0"
    *results, single = simulate([*(load.command() for load in LOADS), latency])
    rates = [load.row(figures) for load, figures in zip(LOADS, results, strict=True)]
    yield from rates
    measure = "64 B write, cycles from doorbell to remote memory"
    yield Row(measure, single["latency_cycles"], "at most", 80, "with no memory latency")

    longer = simulate([f"{load.command(LONGER)} --seed {OTHER_SEED}" for load in LOADS])
    change, name = max(
        (100 * abs(load.row(figures).value / rate.value - 1), load.name)
        for load, figures, rate in zip(LOADS, longer, rates, strict=True)
    )
    measure = "Largest change at ten times the length and another seed, %"
    yield Row(measure, change, "at most", STEADY_PERCENT, name)

    many = [it for it in zip(LOADS, results, strict=True) if it[0].many_qps]
    slow = simulate([f"{load.command()} --memory-latency {SLOW_MEMORY_CYCLES}" for load, _ in many])
    kept, name = min(
        (100 * figures["cycles_per_message"] / slower["cycles_per_message"], load.name)
        for (load, figures), slower in zip(many, slow, strict=True)
    )
    measure = f"Least of a many-QP rate that is kept at {SLOW_MEMORY_CYCLES} cycles of latency, %"
    yield Row(measure, kept, "at least", KEPT_PERCENT, name)
