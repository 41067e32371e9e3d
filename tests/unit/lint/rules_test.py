"""Runs the project's own linters on small trees, each of which breaks one rule."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import ClassVar

ROOT = Path(__file__).resolve().parents[3]


class Linter(unittest.TestCase):
    script = ""
    sound: ClassVar = {}

    def lint(self, changes):
        with tempfile.TemporaryDirectory() as tree:
            for name, text in (self.sound | changes).items():
                if text is not None:
                    (Path(tree) / name).parent.mkdir(parents=True, exist_ok=True)
                    (Path(tree) / name).write_text(text)
            command = [sys.executable, "-B", ROOT / self.script, tree]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr

    def refuses(self, changes, message):
        status, output = self.lint(changes)
        self.assertIn(message, output)
        self.assertEqual(status, 1)


class Layers(Linter):
    script = ".ci/check_layers.py"
    sound: ClassVar = {
        "sw/base/failure.h": "",
        "sw/driver/device.h": '#include "sw/base/failure.h"\n#include <vector>\n',
        "sw/driver/uapi.h": "",
        "sw/verbs/qp.h": '#include "sw/driver/uapi.h"\n',
        "sw/workloads/kit.h": '#include "sw/verbs/qp.h"\n',
        "sw/workloads/ntb/perf.h": '#include "sw/workloads/kit.h"\n',
        "tb/core/pins.h": "",
        "tb/check/model.h": '#include "sw/workloads/kit.h"\n#include "tb/core/pins.h"\n',
    }

    def test_a_sound_tree_passes(self):
        self.assertEqual(self.lint({}), (0, ""))

    def test_shipped_software_may_not_use_the_testbench(self):
        for spelling in ('"tb/core/pins.h"', "<tb/core/pins.h>", '"../../tb/core/pins.h"'):
            self.refuses(
                {"sw/driver/a.cpp": f"\n#include {spelling}\n"},
                "sw/driver/a.cpp:2: sw/driver may not use tb/core/pins.h",
            )

    def test_the_provider_knows_only_the_drivers_interface(self):
        self.refuses({"sw/verbs/a.h": '#include "sw/driver/device.h"\n'}, "for user space")

    def test_a_model_may_not_use_the_driver(self):
        self.refuses({"tb/core/a.h": '#include "sw/driver/device.h"\n'}, "tb/core may not use")

    def test_the_kernel_driver_stands_alone(self):
        self.refuses({"sw/linux/a.c": '#include "sw/base/failure.h"\n'}, "sw/linux may not use")
        self.refuses(
            {"sw/linux/a.h": "", "sw/driver/a.h": '#include "sw/linux/a.h"\n'},
            "sw/driver may not use sw/linux/a.h",
        )

    def test_a_cycle_is_refused_between_layers_and_inside_one(self):
        self.refuses({"sw/driver/a.h": '#include "sw/verbs/qp.h"\n'}, "in a cycle")
        self.refuses(
            {"sw/workloads/a.h": '#include "sw/workloads/ntb/perf.h"\n'},
            "sw/workloads/a.h:1 includes sw/workloads/ntb/perf.h",
        )

    def test_a_new_layer_must_be_declared(self):
        self.refuses({"sw/new/a.h": '#include "sw/base/failure.h"\n'}, "sw/new is a new layer")


def module(body):
    return f"module m (input logic clk_i, output logic x_o);\n{body}\nendmodule\n"


class Rtl(Linter):
    script = "rtl/tools/lint_rules.py"
    sound: ClassVar = {
        "rtl/prim/README.md": "",
        "rtl/prim/prim_cell.sv": "",
        "rtl/ntb/README.md": "",
        "rtl/ntb/ntb_pkg.sv": "",
        "rtl/ntb/ntb_port.sv": "",
        "rtl/nic/README.md": "",
        "rtl/nic/nic_pkg.sv": "",
        "rtl/nic/m.sv": module("""
            import nic_pkg::*;  // and not ntb_pkg::*
            logic [7:0] ram[4], count_d, count_q;
            prim_cell #(.T(logic)) u_cell (.clk_i);
            assign count_d = count_q <= 3 ? count_q + 1 : 0;
            always_ff @(posedge clk_i) begin
              if (count_q <= 2) ram[count_q[1:0]] <= count_d;
              {x_o, count_q} <= count_d;
            end"""),
    }

    def test_a_sound_tree_passes(self):
        self.assertEqual(self.lint({}), (0, ""))

    def test_parts_may_not_use_each_other(self):
        self.refuses({"rtl/prim/m.sv": module("import nic_pkg::*;")}, "prim may not use nic_pkg")
        self.refuses({"rtl/nic/m.sv": module("ntb_port u_port ();")}, "nic may not use ntb_port")

    def test_a_register_ends_in_q(self):
        for target in ("count", "count[3]", "count.low", "{a_q, count}"):
            body = f"logic [7:0] count;\nalways_ff @(posedge clk_i) if (a) {target} <= 0;"
            self.refuses({"rtl/nic/m.sv": module(body)}, "m.sv:3: count is a register")

    def test_only_a_register_ends_in_q(self):
        self.refuses({"rtl/nic/m.sv": module("assign count_q = 0;")}, "has no clock")

    def test_a_next_value_has_its_register(self):
        self.refuses({"rtl/nic/m.sv": module("assign count_d = 0;")}, "there is no count_q")

    def test_a_block_has_a_readme(self):
        self.refuses({"rtl/nic/README.md": None}, "rtl/nic: a block needs a README.md")


if __name__ == "__main__":
    unittest.main()
