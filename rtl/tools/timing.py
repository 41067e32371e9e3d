"""Estimates a netlist's clock period with OpenSTA, and lists its slowest paths.

No open library describes UltraScale+, so one is written here from rounded cell delays and a guess
at the wires. That ranks paths, and proves no clock rate.
"""

import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from netlist import Cell, Netlist, signal_names, store_name, stores

# In ns. docs/fpga.md says where they come from.
NOMINAL_PERIOD = 4.0
LUT = 0.1
FLIP_FLOP = 0.08
CARRY_ENTRY, CARRY_STEP = 0.18, 0.025
LUT_RAM_OUT, LUT_RAM_SETUP = 0.31, 0.18
BLOCK_RAM_OUT, BLOCK_RAM_REGISTER_OUT, BLOCK_RAM_SETUP = 1.0, 0.22, 0.4
DSP = 2.5
NET, LOAD, MOST_LOADS = 0.25, 0.005, 100

ASSUMPTIONS = f"""\
It assumes {LUT} ns for a LUT, {BLOCK_RAM_OUT} ns to read a block RAM, and for each net {NET} ns \
and {LOAD} ns a load,
up to {MOST_LOADS} loads. The clock has no skew, and no time is spent beyond the ports. Nothing was \
placed."""
PATHS_PRINTED = 5
PATHS_KEPT = 200
CLOCK = "CLK"
INNER = "INNER_0"  # an output that stays within its slice, and so has no net's delay


class TimingError(Exception):
    pass


@dataclass
class Model:
    """A cell of the library. Each bit of a port is a pin, such as DI_2."""

    arcs: dict[str, dict[str, float]] = field(default_factory=dict)  # by output, then input
    setups: dict[str, float] = field(default_factory=dict)


@dataclass
class TimedPath:
    period: float  # the shortest at which it would meet timing
    block: str
    end: str
    luts: int
    carry_chains: int
    steps: list[tuple[str, float, int]]  # a signal, when it arrives, and its loads

    def route(self) -> str:
        steps = (
            f"{name} ({time:.2f}{f', {loads} loads' if loads >= MOST_LOADS else ''})"
            for name, time, loads in self.steps
        )
        return f"{' > '.join([*steps, self.end])}; LUTs {self.luts}, carries {self.carry_chains}"


def pins(cell: Cell, direction: str) -> Iterator[tuple[str, int | str]]:
    """Each pin but the clocks, with its bit. A constant is a string."""
    clocks = "C$" if cell["type"].startswith("FD") else "CLK"
    for port, bits in cell["connections"].items():
        if cell["port_directions"][port] == direction and not re.match(clocks, port):
            yield from ((f"{port}_{place}", bit) for place, bit in enumerate(bits))


def has_any(cell: Cell, *parameters: str) -> bool:
    return any("1" in cell["parameters"].get(name, "") for name in parameters)


def kind_of(cell: Cell) -> str:
    """Its type, and those of its parameters that change its timing."""
    registered = has_any(cell, "DOA_REG", "DOB_REG", "MREG", "PREG")
    return f"{cell['type']}{'_REGISTERED' if registered else ''}"


def new_cell(kind: str, inputs: list[int | str], port: str, outputs: list[int]) -> Cell:
    return {
        "type": kind,
        "parameters": {},
        "port_directions": {"I": "input", port: "output"},
        "connections": {"I": inputs, port: outputs},
    }


def split_lut_ram(name: str, cell: Cell, stored: int) -> Iterator[tuple[str, Cell]]:
    """A write port, and a LUT for each read port. OpenSTA would take the whole for a latch."""
    connections = cell["connections"]

    def bits(pattern: str) -> list[int | str]:
        return [
            bit for port in connections if re.fullmatch(pattern, port) for bit in connections[port]
        ]

    write_address = max((port for port in connections if port.startswith("ADDR")), default=r"A\d*")
    written = bits(rf"DI?[A-H]?|WE|WSEL|CE|{write_address}")
    yield name, new_cell("RAM_WRITE", written, "INNER", [stored])
    for port, direction in cell["port_directions"].items():
        if direction == "output":
            address = bits(r"DPRA\d*" if port == "DPO" else rf"ADDR{port[-1]}|A\d*")
            yield f"{name}.{port}", new_cell("LUT_READ", [stored, *address], "O", connections[port])


def timed_cells(cells: dict[str, Cell]) -> Iterator[tuple[str, Cell]]:
    """Gives each wire within a slice a bit of its own. Inverters are left out."""
    spare = count(1 << 30)
    chains = {
        cell["connections"]["CO"][3]: next(spare)
        for cell in cells.values()
        if cell["type"] == "CARRY4"
    }
    for name, cell in cells.items():
        if re.match(r"RAM\d|SRL", cell["type"]):
            yield from split_lut_ram(name, cell, next(spare))
        elif cell["type"] == "CARRY4":
            old = cell["connections"]
            new = {
                "CI": [chains.get(bit, bit) for bit in old["CI"]],
                "INNER": [chains[old["CO"][3]]],
            }
            directions = cell["port_directions"] | {"INNER": "output"}
            yield name, cell | {"connections": old | new, "port_directions": directions}
        elif cell["type"] != "INV":
            yield name, cell


def carry_model() -> Model:
    model = Model()
    for place in range(4):
        arcs = {f"{port}_{n}": CARRY_ENTRY for port in ("S", "DI") for n in range(place + 1)}
        arcs |= {"CYINIT_0": CARRY_ENTRY, "CI_0": CARRY_STEP}
        model.arcs |= {f"O_{place}": arcs, f"CO_{place}": arcs, INNER: arcs}
    return model


def model_of(kind: str, inputs: list[str], outputs: list[str]) -> Model:
    def clocked(out: float, setup: float) -> Model:
        return Model({pin: {CLOCK: out} for pin in outputs}, dict.fromkeys(inputs, setup))

    registered = kind.endswith("_REGISTERED")
    if kind.startswith(("LUT", "MUXF")):
        return Model({pin: dict.fromkeys(inputs, LUT) for pin in outputs})
    if kind == "CARRY4":
        return carry_model()
    if kind.startswith("FD"):
        return clocked(FLIP_FLOP, 0)
    if kind.startswith("RAMB"):
        return clocked(BLOCK_RAM_REGISTER_OUT if registered else BLOCK_RAM_OUT, BLOCK_RAM_SETUP)
    if kind.startswith("DSP") and registered:
        return clocked(BLOCK_RAM_REGISTER_OUT, DSP)
    if kind.startswith("DSP"):
        return Model({pin: dict.fromkeys(inputs, DSP) for pin in outputs})
    if kind == "RAM_WRITE":
        return clocked(LUT_RAM_OUT - LUT, LUT_RAM_SETUP)
    raise TimingError(f"rtl/tools/timing.py has no delays for the cell {kind}")


def liberty_cell(kind: str, inputs: list[str], model: Model) -> Iterator[str]:
    def both_edges(table: str, template: str, values: str) -> str:
        edges = (table.format(edge) for edge in ("rise", "fall"))
        return " ".join(f'{name} ({template}) {{ values ("{values}"); }}' for name in edges)

    yield f"cell ({kind}) {{"
    yield f"pin ({CLOCK}) {{ direction : input; clock : true; }}"
    for pin in inputs:
        yield f"pin ({pin}) {{ direction : input; capacitance : 1;"
        if pin in model.setups:
            yield f'timing () {{ related_pin : "{CLOCK}"; timing_type : setup_rising;'
            yield both_edges("{}_constraint", "scalar", str(model.setups[pin])) + " }"
        yield "}"
    for pin, arcs in model.arcs.items():
        yield f"pin ({pin}) {{ direction : output;"
        most = NET + LOAD * MOST_LOADS
        for source, delay in arcs.items():
            wires = (0, 0, 0) if pin == INNER else (NET, most, most)
            sense = "timing_type : rising_edge" if source == CLOCK else "timing_sense : non_unate"
            yield f'timing () {{ related_pin : "{source}"; {sense};'
            yield both_edges("cell_{}", "by_load", ", ".join(f"{delay + w:g}" for w in wires))
            yield both_edges("{}_transition", "scalar", "0") + " }"
        yield "}"
    yield "}"


def liberty(cells: dict[str, Cell]) -> Iterator[str]:
    """Each input is one unit of load, and a net's delay is part of that of its driver."""
    yield 'library (cells) { delay_model : table_lookup; time_unit : "1ns";'
    yield "capacitive_load_unit (1, pf);"
    for edge in ("rise", "fall"):
        yield f"input_threshold_pct_{edge} : 50; output_threshold_pct_{edge} : 50;"
        yield f"slew_lower_threshold_pct_{edge} : 20; slew_upper_threshold_pct_{edge} : 80;"
    yield "lu_table_template (by_load) { variable_1 : total_output_net_capacitance;"
    yield f'index_1 ("0, {MOST_LOADS}, {2 * MOST_LOADS}"); }}'
    inputs: dict[str, dict[str, None]] = defaultdict(dict)
    outputs: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in cells.values():
        inputs[kind_of(cell)] |= {pin: None for pin, bit in pins(cell, "input")}
        outputs[kind_of(cell)] |= {pin: None for pin, bit in pins(cell, "output")}
    for kind, used in inputs.items():
        yield from liberty_cell(kind, list(used), model_of(kind, list(used), list(outputs[kind])))
    yield "}"


class Circuit:
    """The netlist in the plain Verilog that OpenSTA reads, and the way back to the RTL's names."""

    def __init__(self, netlist: Netlist, block_of: Callable[[str], str]) -> None:
        self.names = signal_names(netlist)
        self.ports = netlist["ports"]
        # A vendor's tool folds an inverter into its neighbour.
        self.inverted = {
            cell["connections"]["O"][0]: cell["connections"]["I"][0]
            for cell in netlist["cells"].values()
            if cell["type"] == "INV"
        }
        self.cells = dict(timed_cells(netlist["cells"]))
        self.block_of = block_of
        self.ends: dict[tuple[str, str], int] = {}  # a number for each block and register
        self.driven: dict[str, int] = {}  # the bit of each output pin
        self.logic: dict[int, str] = {}  # what makes each bit that leaves a LUT or a carry chain
        self.loads: dict[int | str, int] = defaultdict(int)

    def source(self, bit: int | str) -> int | str:
        return self.source(self.inverted[bit]) if bit in self.inverted else bit

    def end_number(self, block: str, name: str) -> int:
        return self.ends.setdefault((block, name), len(self.ends))

    def instance(self, number: int, name: str, cell: Cell) -> str:
        """One that can end a path is named eEND_NUMBER."""
        label, links = f"c{number}", []
        if stores(cell):
            store = store_name(name, cell, self.names)
            end = self.end_number(self.block_of(name), store)
            for _, bit in pins(cell, "output"):
                self.names.setdefault(int(bit), store if "$" not in store else cell["type"])
            label, links = f"e{end}_{number}", [f".{CLOCK}(clk_i)"]
        for pin, bit in pins(cell, "input"):
            if isinstance(source := self.source(bit), int):
                links.append(f".{pin}(n{source})")
                self.loads[source] += 1
        for pin, bit in pins(cell, "output"):
            links.append(f".{pin}(n{bit})")
            self.driven[f"{label}/{pin}"] = int(bit)
            if cell["type"].startswith(("LUT", "CARRY")) and pin != INNER:
                self.logic[int(bit)] = "LUT" if cell["type"].startswith("LUT") else "carry"
        return f"{kind_of(cell)} {label} ({', '.join(links)});"

    def verilog(self) -> Iterator[str]:
        inputs = ["clk_i"]
        outputs: dict[str, int] = {}
        for name, port in self.ports.items():
            for bit in map(self.source, port["bits"] if name != "clk_i" else []):
                if port["direction"] == "input":
                    inputs.append(f"n{bit}")
                    self.driven[f"n{bit}"] = int(bit)
                elif isinstance(bit, int):
                    outputs[f"e{self.end_number('(ports)', name)}_p{len(outputs)}"] = bit
        yield f"module top ({', '.join([*inputs, *outputs])});"
        yield from (f"input {name};" for name in inputs)
        yield from (f"output {name};\nassign {name} = n{bit};" for name, bit in outputs.items())
        for number, (name, cell) in enumerate(self.cells.items()):
            yield self.instance(number, name, cell)
        yield "endmodule"

    def path(self, line: str) -> TimedPath:
        """From a line that SCRIPT prints."""
        _, end, slack, *points = line.split()
        block, name = list(self.ends)[int(end)]
        steps = []
        logic = Counter(self.logic.get(self.driven.get(pin, 0)) for pin in points[::2])
        for pin, time in zip(points[::2], points[1::2], strict=True):
            bit = self.driven.get(pin, 0)
            if bit in self.names or self.loads[bit] >= MOST_LOADS:
                steps.append((self.names.get(bit, "a net"), float(time), self.loads[bit]))
        return TimedPath(
            NOMINAL_PERIOD - float(slack), block, name, logic["LUT"], logic["carry"], steps
        )


# It prints the worst path to each register, worst first.
SCRIPT = rf"""
read_liberty cells.lib
read_verilog timing.v
link_design top
create_clock -name clk -period {NOMINAL_PERIOD} clk_i
set_input_delay 0 -clock clk [get_ports n*]
set_output_delay 0 -clock clk [all_outputs]
foreach path [find_timing_paths -group_count 1000000 -endpoint_count 1 -sort_by_slack] {{
  regexp {{^e(\d+)_}} [get_full_name [[$path vertex] pin]] whole end
  if {{[info exists seen($end)]}} continue
  set seen($end) 1
  set line "path $end [expr {{[$path slack] * 1e9}}]"
  foreach point [get_property $path points] {{
    append line " [get_full_name [$point pin]] [expr {{[$point arrival] * 1e9}}]"
  }}
  puts $line
}}
puts finished
"""


def slowest_paths(
    netlist: Netlist, block_of: Callable[[str], str], sta: str, out: Path
) -> list[TimedPath]:
    """One for each register, RAM and output, the slowest first. Throws TimingError."""
    circuit = Circuit(netlist, block_of)
    (out / "cells.lib").write_text("\n".join(liberty(circuit.cells)) + "\n")
    (out / "timing.v").write_text("\n".join(circuit.verilog()) + "\n")
    (out / "timing.tcl").write_text(SCRIPT)
    log = out / "sta.log"
    with log.open("w") as file:
        command = [sta, "-no_init", "-no_splash", "-exit", "timing.tcl"]
        subprocess.run(
            command, cwd=out, stdin=subprocess.DEVNULL, stdout=file, stderr=file, check=False
        )
    # Its status is 0 after an error too, and a warning means that some part went untimed.
    *lines, last = log.read_text().splitlines() or [""]
    if last != "finished" or not all(line.startswith("path ") for line in lines):
        raise TimingError(f"OpenSTA failed; see {log}")
    return [circuit.path(line) for line in lines]


def summary(paths: list[TimedPath]) -> Iterator[str]:
    if not paths:
        yield "Estimated period: none, as no path ends in a register or an output"
        return
    period = paths[0].period
    verdict = "met" if period <= NOMINAL_PERIOD else "missed"
    yield (
        f"Estimated period: {period:.2f} ns ({1000 / period:.0f} MHz); "
        f"aim {NOMINAL_PERIOD:.2f} ns, {verdict}"
    )
    yield ASSUMPTIONS
    yield "\nThe slowest paths, with the ns at which each signal arrives; timing.txt has more:"
    yield from (f"  {path.period:.2f}: {path.route()}" for path in paths[:PATHS_PRINTED])


def listing(paths: list[TimedPath]) -> str:
    """The slowest of all, and each block's own."""
    firsts = {path.block: path for path in reversed(paths)}
    kept = (it for rank, it in enumerate(paths) if rank < PATHS_KEPT or it is firsts[it.block])
    return "".join(f"{path.period:.2f} in {path.block}: {path.route()}\n" for path in kept)
