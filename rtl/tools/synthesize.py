#!/usr/bin/env python3
"""Synthesizes the NIC and the switch for UltraScale+ with Yosys, and prints what each block costs.

It fails on a latch, or on a table that became flip-flops.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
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
COLUMNS = ["LUTs", "LUT RAM", "Flip-flops", "RAMB36", "DSPs", "LUT levels"]

Cell = dict[str, Any]


@dataclass(frozen=True)
class Design:
    top: str
    folder: str
    opened: tuple[str, ...] = ()  # instances whose children are blocks of their own


DESIGNS = {
    "nic": Design("belfry_nic", "nic", ("u_transport",)),
    "switch": Design("belfry_switch", "ntb"),
}


def sources(design: Design) -> list[str]:
    files = [*ROOT.glob("rtl/prim/*.sv"), *ROOT.glob(f"rtl/{design.folder}/**/*.sv")]
    return sorted(str(file.relative_to(ROOT)) for file in files)


def script(design: Design, out: Path) -> str:
    """Blocks are optimised one by one, and then flattened so that paths can be followed."""
    synth = f"synth_xilinx -family xcup -top {design.top} -flatten -nowidelut -noiopad -noclkbuf"
    parents = [design.top, *(f"{design.top}.{name}" for name in design.opened)]
    keep = "\n".join(
        f"setattr -mod -set keep_hierarchy 1 *${parent}.* *${parent}.*.* %d prim_* %d"
        for parent in parents
    )
    return f"""
        read_slang --top {design.top} -Irtl/prim --keep-hierarchy --unroll-limit 1000000 \
            --max-constexpr-steps 100000000 {" ".join(sources(design))}
        {keep}
        {synth} -run :map_ffram
        tee -q -o {out}/unmapped.txt dump t:$mem_v2
        {synth} -run map_ffram:
        setattr -mod -unset keep_hierarchy
        flatten -noscopeinfo
        opt_clean -purge
        write_json {out}/netlist.json
    """


def block_of(design: Design, cell_name: str) -> str:
    path = cell_name.replace("$flatten", "").replace("\\", "").split("$")[0].split(".")[:-1]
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


def logic_levels(cells: dict[str, Cell]) -> dict[str, int]:
    """For each storage cell, the most LUTs on a path into it. Carry chains count as none."""
    drivers: dict[int, tuple[int, list[int]]] = {}
    for cell in cells.values():
        kind = cell["type"]
        for pin, bits in cell["connections"].items():
            if cell["port_directions"][pin] != "output":
                continue
            if kind.startswith(("LUT", "INV", "CARRY", "MUXF")):
                drivers.update(dict.fromkeys(bits, (int(kind.startswith("LUT")), input_bits(cell))))
            elif re.match(r"RAM\d", kind):
                address = f"ADDR{pin[-1]}|DPRA|A$|A\\d"
                drivers.update(dict.fromkeys(bits, (1, input_bits(cell, address))))

    levels: dict[int, int] = {}

    def level(bit: int) -> int:
        if bit not in levels:
            levels[bit] = 0  # ends the false loops that a carry chain's shared pins can make
            cost, inputs = drivers.get(bit, (0, []))
            levels[bit] = cost + max(map(level, inputs), default=0)
        return levels[bit]

    return {
        name: max(map(level, input_bits(cell)), default=0)
        for name, cell in cells.items()
        if cell["type"].startswith(("FD", "RAM", "SRL", "DSP"))
    }


def measure(design: Design, cells: dict[str, Cell]) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(COLUMNS, 0))
    levels = logic_levels(cells)
    for name, cell in cells.items():
        kind = cell["type"]
        for row in (rows[block_of(design, name)], rows["total"]):
            row["LUTs"] += kind.startswith("LUT")
            row["LUT RAM"] += LUTS_IN_RAM.get(kind, 1) if re.match(r"RAM\d|SRL", kind) else 0
            row["Flip-flops"] += kind.startswith("FD")
            row["RAMB36"] += {"RAMB36E2": 1, "RAMB18E2": 0.5}.get(kind, 0)
            row["DSPs"] += kind.startswith("DSP")
            row["LUT levels"] = max(row["LUT levels"], levels.get(name, 0))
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
        if int(size) >= SMALLEST_TABLE
    ]


def synthesize(design: Design, yosys: str, out: Path) -> tuple[str, list[str]]:
    out.mkdir(parents=True, exist_ok=True)
    (out / "synth.ys").write_text(script(design, out))
    command = [yosys, "-q", "-l", str(out / "yosys.log"), "-s", str(out / "synth.ys")]
    if subprocess.run(command, cwd=ROOT, check=False, capture_output=True).returncode != 0:
        return "", [f"Yosys failed; see {out / 'yosys.log'}"]
    cells = json.loads((out / "netlist.json").read_text())["modules"][design.top]["cells"]
    lines = [f"| {design.top} | {' | '.join(COLUMNS)} |", "|---" + "|--:" * len(COLUMNS) + "|"]
    for block, row in measure(design, cells).items():
        lines.append(f"| {block} | {' | '.join(f'{row[column]:,g}' for column in COLUMNS)} |")
    table = "\n".join(lines) + "\n"
    (out / "report.md").write_text(table)
    return table, problems(design, cells, (out / "unmapped.txt").read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=DESIGNS, help="one design instead of both")
    parser.add_argument("--yosys", default="yosys", help="a Yosys that has read_slang")
    parser.add_argument("--out", type=Path, default=ROOT / "build/synth")
    options = parser.parse_args()
    yosys = shutil.which(options.yosys)
    if not yosys or subprocess.run(
        [yosys, "-q", "-p", "read_slang --version"], check=False, capture_output=True
    ).stderr.count(b"No such command"):
        print(
            f"{options.yosys} is not a Yosys with read_slang; environment.yml pins one",
            file=sys.stderr,
        )
        return 2
    sys.setrecursionlimit(20000)
    names = [options.only] if options.only else list(DESIGNS)
    failed = False
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(synthesize, DESIGNS[name], yosys, options.out.resolve() / name)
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
