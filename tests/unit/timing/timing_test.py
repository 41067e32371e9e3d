"""Times small netlists whose periods can be added up from the delays in docs/fpga.md."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "rtl/tools"))
import timing

NET = 0.25 + 0.005  # with one load
LAUNCH = 0.08 + NET


def cell(kind, inputs, outputs, **parameters):
    return {
        "type": kind,
        "parameters": parameters,
        "port_directions": dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output"),
        "connections": inputs | outputs,
    }


def flop(data, out):
    return cell("FDRE", {"C": [2], "CE": ["1"], "R": ["0"], "D": [data]}, {"Q": [out]})


def lut(source, out):
    return cell("LUT2", {"I0": [source], "I1": ["0"]}, {"O": [out]})


def carry(carry_in, first, out):
    inputs = {"CI": [carry_in], "CYINIT": ["0"], "S": [first, "0", "0", "0"], "DI": ["0"] * 4}
    return cell("CARRY4", inputs, {"O": [*range(out, out + 4)], "CO": [*range(out + 4, out + 8)]})


def paths(**cells):
    """Bit 10 comes from the register `start`, and bit 20 goes to the register `end`."""
    netlist = {
        "ports": {
            "clk_i": {"direction": "input", "bits": [2]},
            "rst_ni": {"direction": "input", "bits": [3]},
        },
        "cells": cells | {"$1": flop(3, 10), "$2": flop(20, 21)},
        "netnames": {"start": {"bits": [10]}, "middle": {"bits": [11]}, "end": {"bits": [21]}},
    }
    with tempfile.TemporaryDirectory() as out:
        found = timing.slowest_paths(netlist, lambda _: "block", "sta", Path(out))
    return {path.end: path for path in found}


class Timing(unittest.TestCase):
    def takes(self, path, period):
        self.assertAlmostEqual(path.period, period, places=3)

    def test_luts_and_nets_add_up_and_an_inverter_is_free(self):
        found = paths(a=lut(10, 11), b=cell("INV", {"I": [11]}, {"O": [12]}), c=lut(12, 20))
        self.takes(found["end"], LAUNCH + 2 * (0.1 + NET))
        self.assertRegex(found["end"].route(), r"^start \(0.3.\) > middle \(0.69\) > end; LUTs 2, ")
        self.assertEqual(next(iter(found)), "end")

    def test_loads_count_up_to_a_hundred(self):
        for loads, counted in [(40, 40), (300, 100)]:
            others = {f"${100 + n}": flop(20, 100 + n) for n in range(loads - 1)}
            self.takes(paths(a=lut(10, 20), **others)["end"], LAUNCH + 0.35 + 0.005 * counted)

    def test_a_carry_chain_has_no_nets_within(self):
        found = paths(
            a=carry("0", 10, 30), b=carry(37, "0", 40), c=carry(47, "0", 50), d=lut(50, 20)
        )
        self.takes(found["end"], LAUNCH + 0.18 + 2 * 0.025 + NET + 0.1 + NET)
        self.assertEqual((found["end"].luts, found["end"].carry_chains), (1, 1))

    def test_a_lut_ram_is_read_through_and_written_at_the_edge(self):
        inputs = {"WCLK": [2], "WE": ["1"], "DIA": [11], "ADDRA": [12], "ADDRH": ["0"]}
        ram = cell("RAM64M8", inputs, {"DOA": [20]})
        found = paths(a=lut(10, 11), b=lut(10, 12), ram=ram)
        self.takes(found["ram"], LAUNCH + 0.005 + 0.1 + NET + 0.18)
        self.takes(found["end"], LAUNCH + 0.005 + 2 * (0.1 + NET))
        self.takes(paths(ram=ram)["end"], 0.31 + NET)

    def test_a_block_ram_is_slow_without_its_output_register(self):
        for register, delay in [("0", 1.0), ("1", 0.22)]:
            inputs = {"CLKARDCLK": [2], "ADDRARDADDR": [10]}
            found = paths(ram=cell("RAMB36E2", inputs, {"DOUTADOUT": [20]}, DOA_REG=register))
            self.takes(found["ram"], LAUNCH + 0.4)
            self.takes(found["end"], delay + NET)

    def test_an_unknown_cell_is_named(self):
        with self.assertRaisesRegex(timing.TimingError, "URAM288"):
            paths(ram=cell("URAM288", {"A": [10]}, {"B": [20]}))


if __name__ == "__main__":
    unittest.main()
