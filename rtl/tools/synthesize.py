#!/usr/bin/env python3
"""Synthesizes the NIC and the switch for UltraScale+ with Yosys, and prints what each block costs.

It also prints the estimate of timing.py. It fails on a latch, on a table that became flip-flops,
and over a budget in constraints/.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import lut_mapping
import timing
from netlist import Cell, Netlist, signal_names, store_name, stores
from rtl_tree import CONFIGURATIONS, INCLUDE_FOLDERS, ROOT, defines, sources

SMALLEST_TABLE = 32  # entries; a shallower array may stay in flip-flops
LUTS_IN_RAM = {
    "RAM32M16": 8,
    "RAM64M8": 8,
    "RAM32M": 4,
    "RAM64M": 4,
    "RAM32X16DR8": 8,
    "RAM64X8SW": 8,
    "RAM64X1D": 2,
    "RAM128X1D": 4,
    "RAM256X1D": 8,
    "RAM128X1S": 2,
    "RAM256X1S": 4,
    "RAM512X1S": 8,
}
PATHS_SHOWN = 12
COLUMNS = ["LUTs", "LUT RAM", "Flip-flops", "RAMB36", "DSPs", "LUT levels"]


@dataclass(frozen=True)
class Design:
    top: str
    folder: str
    opened: tuple[str, ...] = ()  # instances whose children are blocks of their own
    configuration: str = "default"


DESIGNS = {
    "nic": Design("belfry_nic", "nic", ("u_transport",)),
    "switch": Design("belfry_switch", "ntb"),
}


def design_of(module: str) -> Design:
    for file in ROOT.glob(f"rtl/*/**/{module}.sv"):
        return Design(module, file.relative_to(ROOT).parts[1])
    refuse(f"no file under rtl/ is called {module}.sv")


def refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def find_yosys(name: str) -> str:
    path = shutil.which(name)
    command = [path or name, "-p", "help read_slang"]
    if not path or b"--top" not in subprocess.run(command, check=False, capture_output=True).stdout:
        refuse(f"`{name}` is not a Yosys with read_slang; environment.yml pins one")
    return str(Path(path).absolute())


def find_sta(name: str) -> str:
    path = shutil.which(name) or refuse(f"there is no `{name}`; the package opensta has it")
    return str(Path(path).absolute())


def read_command(design: Design) -> str:
    files = set(sources("prim", design.folder))
    names = " ".join(sorted(str(file.relative_to(ROOT)) for file in files))
    includes = " ".join([*(f"-I{it}" for it in INCLUDE_FOLDERS), *defines(design.configuration)])
    limits = "--unroll-limit 1000000 --max-constexpr-steps 100000000"
    return f"read_slang --top {design.top} {includes} {limits} {names}"


def script(design: Design, out: Path) -> str:
    """Blocks are optimised one by one, so that registers and RAMs keep their names.

    LUTs are mapped on the flat design, or a path could use up the slack of each block on its way.
    """
    synth = f"synth_xilinx -family xcup -top {design.top} -flatten -nowidelut -noiopad -noclkbuf"
    parents = [design.top, *(f"{design.top}.{name}" for name in design.opened)]
    keep = "\n".join(
        f"setattr -mod -set keep_hierarchy 1 *${parent}.* *${parent}.*u_*.u_* %d prim_* %d"
        for parent in parents
    )
    return f"""
        {read_command(design)} --keep-hierarchy
        {keep}
        # Before flattening, or a RAM's address register may be taken for a FIFO's output register.
        opt prim_ram*; memory_dff prim_ram*
        {synth} -run :map_ffram
        tee -q -o {out}/unmapped.txt dump t:$mem_v2
        {synth} -run map_ffram:map_luts
        setattr -mod -unset keep_hierarchy
        flatten -noscopeinfo
        {lut_mapping.commands(out)}
        {synth} -run finalize:
        opt_clean -purge
        write_json {out}/netlist.json
    """


def block_of(design: Design, cell_name: str) -> str:
    path = cell_name.replace("$flatten", "").replace("\\", "").split("$")[0].split(".")[:-1]
    path = [name for name in path if not name.startswith("gen_")]  # copies count as one block
    if not path:
        return "(glue)"
    kept = path[:2] if path[0] in design.opened else path[:1]
    return ".".join(name.removeprefix("u_") for name in kept)


def input_bits(cell: Cell, pins: str = "") -> list[int]:
    return [
        bit
        for pin, bits in cell["connections"].items()
        if cell["port_directions"][pin] == "input" and re.match(pins, pin)
        for bit in bits
        if isinstance(bit, int)
    ]


class Paths:
    """Counts the LUTs on the way to each bit. Carry chains count as none, a LUT RAM's read as one."""

    def __init__(self, cells: dict[str, Cell]) -> None:
        self.drivers: dict[int, tuple[int, list[int]]] = {}
        self.levels: dict[int, int] = {}
        for cell in cells.values():
            for pin, bits in cell["connections"].items():
                if cell["port_directions"][pin] == "output":
                    self.add_driver(cell, pin, bits)

    def add_driver(self, cell: Cell, pin: str, bits: list[int]) -> None:
        kind = cell["type"]
        for place, bit in enumerate(bits):
            if kind.startswith("CARRY"):
                lower = [
                    *cell["connections"]["S"][: place + 1],
                    *cell["connections"]["DI"][: place + 1],
                ]
                self.drivers[bit] = (
                    0,
                    input_bits(cell, "C") + [b for b in lower if isinstance(b, int)],
                )
            elif kind.startswith(("LUT", "INV", "MUXF")):
                self.drivers[bit] = int(kind.startswith("LUT")), input_bits(cell)
            elif re.match(r"RAM\d", kind):
                self.drivers[bit] = 1, input_bits(cell, f"ADDR{pin[-1]}|DPRA|A$|A\\d")

    def level(self, bit: int) -> int:
        if bit not in self.levels:
            cost, inputs = self.drivers.get(bit, (0, []))
            self.levels[bit] = cost + max(map(self.level, inputs), default=0)
        return self.levels[bit]

    def deepest_input(self, cell: Cell) -> int:
        return max(input_bits(cell), key=self.level, default=0)

    def trace(self, bit: int) -> list[int]:
        inputs = self.drivers.get(bit, (0, []))[1]
        return [*self.trace(max(inputs, key=self.level)), bit] if inputs else [bit]


def describe_paths(design: Design, netlist: Netlist, paths: Paths) -> str:
    """For each block, the named signals on the way to its deepest registers and RAMs."""
    names = signal_names(netlist)
    ends: dict[str, dict[str, int]] = defaultdict(dict)
    for name, cell in netlist["cells"].items():
        if stores(cell):
            end = store_name(name, cell, names)
            block = ends[block_of(design, name)]
            block[end] = max(block.get(end, 0), paths.deepest_input(cell), key=paths.level)
    lines = []
    for title, block in sorted(ends.items()):
        lines.append(title)
        for end, bit in sorted(block.items(), key=lambda item: -paths.level(item[1]))[:PATHS_SHOWN]:
            steps = {names[step]: paths.level(step) for step in paths.trace(bit) if step in names}
            route = "".join(f"{name} ({level}) > " for name, level in steps.items())
            lines.append(f"  {paths.level(bit):2}: {route}{end}")
    return "\n".join(lines) + "\n"


def blocks_of_bits(design: Design, cells: dict[str, Cell], paths: Paths) -> dict[int, str]:
    """Flat logic has no block of its own, so it counts for the first whose storage it feeds."""
    blocks: dict[int, str] = {}
    for name, cell in cells.items():
        pending = input_bits(cell) if stores(cell) else []
        while pending:
            if (bit := pending.pop()) not in blocks:
                blocks[bit] = block_of(design, name)
                pending += paths.drivers.get(bit, (0, []))[1]
    return blocks


def measure(design: Design, cells: dict[str, Cell], paths: Paths) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(COLUMNS, 0))
    blocks = blocks_of_bits(design, cells, paths)
    for name, cell in cells.items():
        kind = cell["type"]
        block = block_of(design, name)
        if kind.startswith("LUT"):
            block = blocks.get(cell["connections"]["O"][0], block)
        for row in (rows[block], rows["total"]):
            row["LUTs"] += kind.startswith("LUT")
            row["LUT RAM"] += LUTS_IN_RAM.get(kind, 1) if re.match(r"RAM\d|SRL", kind) else 0
            row["Flip-flops"] += kind.startswith("FD")
            row["RAMB36"] += {"RAMB36E2": 1, "RAMB18E2": 0.5}.get(kind, 0)
            row["DSPs"] += kind.startswith("DSP")
            if stores(cell):
                row["LUT levels"] = max(row["LUT levels"], paths.level(paths.deepest_input(cell)))
    return dict(sorted(rows.items(), key=lambda row: (row[0] == "total", row[0])))


def problems(design: Design, cells: dict[str, Cell], unmapped: str) -> list[str]:
    latches = Counter(
        block_of(design, name)
        for name, cell in cells.items()
        if cell["type"].startswith("LD") or "LATCH" in cell["type"].upper()
    )
    arrays = re.findall(r"cell \$mem_v2 \\?(\S+).*?parameter \\SIZE (\d+)", unmapped, re.DOTALL)
    return [f"{count} latches in {block}" for block, count in latches.items()] + [
        f"the table {name}, of {size} entries, became flip-flops"
        for name, size in arrays
        if int(size) >= SMALLEST_TABLE and "$auto" not in name  # ROMs that Yosys made of logic
    ]


def synthesize(design: Design, yosys: str, sta: str, out: Path) -> tuple[str, list[str]]:
    out.mkdir(parents=True, exist_ok=True)
    (out / "synth.ys").write_text(script(design, out))
    command = [yosys, "-q", "-l", str(out / "yosys.log"), "-s", str(out / "synth.ys")]
    if subprocess.run(command, cwd=ROOT, check=False, capture_output=True).returncode != 0:
        return "", [f"Yosys failed; see {out / 'yosys.log'}"]
    return report(design, sta, out)


def judge(design: Design, total: dict[str, float]) -> tuple[list[str], list[str]]:
    """Each total beside its aim and budget, and those that are over budget."""
    limits = tomllib.loads((ROOT / "constraints/budgets.toml").read_text()).get(design.top, {})
    if design.configuration != "default":
        return [f"The aims and budgets are not for the configuration {design.configuration}."], []
    aims, budgets = limits.get("aims", {}), limits.get("budgets", {})
    total = total | {"All LUTs": total["LUTs"] + total["LUT RAM"]}
    lines, excesses = [], []
    for name in budgets | aims:
        line = f"{name}: {total[name]:,g}"
        if name in aims:
            line += f"; aim {aims[name]:,}, {'met' if total[name] <= aims[name] else 'missed'}"
        if name in budgets:
            line += f"; budget {budgets[name]:,}"
            if total[name] > budgets[name]:
                excesses.append(f"over budget: {line}")
        lines.append(line)
    return lines, excesses


def report(design: Design, sta: str, out: Path) -> tuple[str, list[str]]:
    netlist = json.loads((out / "netlist.json").read_text())["modules"][design.top]
    cells = netlist["cells"]
    paths = Paths(cells)
    (out / "paths.txt").write_text(describe_paths(design, netlist, paths))
    found = problems(design, cells, (out / "unmapped.txt").read_text())
    try:
        timed = timing.slowest_paths(netlist, lambda name: block_of(design, name), sta, out)
        estimate = list(timing.summary(timed))
    except timing.TimingError as error:
        timed, estimate = [], []
        found.append(str(error))
    (out / "timing.txt").write_text(timing.listing(timed))
    periods = {path.block: f"{path.period:.2f}" for path in reversed(timed)}
    periods["total"] = max(periods.values(), key=float, default="")

    heads = [*COLUMNS, "Estimated ns"]
    lines = [f"| {design.top} | {' | '.join(heads)} |", "|---" + "|--:" * len(heads) + "|"]
    rows = measure(design, cells, paths)
    for block, row in rows.items():
        figures = [*(f"{row[column]:,g}" for column in COLUMNS), periods.get(block, "")]
        lines.append(f"| {block} | {' | '.join(figures)} |")
    verdicts, excesses = judge(design, rows["total"])
    table = "\n".join([*lines, "", *verdicts, *estimate]) + "\n"
    (out / "report.md").write_text(table)
    return table, found + excesses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=DESIGNS, help="one design instead of both")
    parser.add_argument("--module", help="just this module, with its children as the blocks")
    parser.add_argument("--yosys", default="yosys", help="a Yosys that has read_slang")
    parser.add_argument("--sta", default="sta", help="OpenSTA's program")
    parser.add_argument("--config", choices=CONFIGURATIONS, default="default", help="the sizes")
    parser.add_argument("--out", type=Path, default=ROOT / "build/synth")
    options = parser.parse_args()
    yosys = find_yosys(options.yosys)
    sta = find_sta(options.sta)
    sys.setrecursionlimit(20000)
    designs = {options.only: DESIGNS[options.only]} if options.only else DESIGNS
    if options.module:
        designs = {options.module: design_of(options.module)}
    designs = {name: replace(it, configuration=options.config) for name, it in designs.items()}
    names = list(designs)
    failed = False
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(synthesize, designs[name], yosys, sta, options.out.resolve() / name)
            for name in names
        ]
        for name, run in zip(names, runs, strict=True):
            table, found = run.result()
            print(table, flush=True)
            for problem in found:
                print(f"{name}: {problem}", file=sys.stderr)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
