"""cmake/direct_cycle.py takes what it can clock, and names what it cannot.

Usage: direct_cycle_test.py VERILATOR
"""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
VERILATOR = sys.argv.pop(1)


def direct_cycle(body):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "top.sv"
        source.write_text(
            "module top(input logic clk_i, rst_ni, input logic [99:0] a, output logic [99:0] b);\n"
            f"{body}\nendmodule\n"
        )
        gate = ROOT / "tb/core/prim_clock_gate.sv"
        verilate = [VERILATOR, "--cc", "--assert", "-Wno-fatal", "--top-module", "top"]
        subprocess.run([*verilate, "--Mdir", folder, source, gate], check=True, capture_output=True)
        script = [sys.executable, "-B", ROOT / "cmake/direct_cycle.py", folder, "Vtop"]
        done = subprocess.run(script, capture_output=True, text=True, check=False)
        written = Path(folder) / "Vtop__DirectCycle.cpp"
        return done.returncode, written.read_text() if written.exists() else done.stderr


class DirectCycleTest(unittest.TestCase):
    def test_more_gates_than_a_word_has_bits(self):
        status, code = direct_cycle(
            """for (genvar i = 0; i < 100; i++) begin : g
                 logic clk, q;
                 prim_clock_gate u(.clk_i, .rst_ni, .enable_i(a[i]), .clk_o(clk));
                 always_ff @(posedge clk) q <= !q;
                 assign b[i] = q;
               end"""
        )
        self.assertEqual(status, 0, code)
        self.assertEqual(code.count("gate_open"), 100)

    def test_a_concurrent_assertion_gets_its_samples(self):
        status, code = direct_cycle(
            """always_ff @(posedge clk_i) b <= a;
               assert property (@(posedge clk_i) rst_ni |=> b == $past(a));"""
        )
        self.assertEqual(status, 0, code)
        self.assertRegex(code, "__Vsampled|eval_sample")

    def test_other_events_are_refused_by_name(self):
        for name, body in [
            ("rst_ni", "always_ff @(posedge clk_i or negedge rst_ni) b <= rst_ni ? a : '0;"),
            ("clk_i", "always_ff @(negedge clk_i) b <= a;"),
            (
                "top.half",
                """logic half;
                   always_ff @(posedge clk_i) half <= !half;
                   always_ff @(posedge half) b <= a;""",
            ),
        ]:
            with self.subTest(name):
                status, message = direct_cycle(body)
                self.assertNotEqual(status, 0)
                self.assertIn(f"logic waits for {name},", message)
                self.assertIn("BELFRY_DIRECT_CYCLE=OFF", message)


if __name__ == "__main__":
    unittest.main()
