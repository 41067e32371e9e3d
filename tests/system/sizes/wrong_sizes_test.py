"""Sizes that cannot work are refused before anything runs."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(ROOT / "rtl/tools"))
from rtl_tree import INCLUDE_FOLDERS, with_submodules

REGISTERS = "rtl/nic/registers/device_registers.sv"


def run(*command):
    # An outer make would pass on its own variables.
    clean = {name: value for name, value in os.environ.items() if name == "PATH"}
    return subprocess.run(command, cwd=ROOT, env=clean, capture_output=True, text=True, check=False)


def elaborate(top, **sizes):
    with tempfile.TemporaryDirectory() as folder:
        copies = []
        for file in with_submodules([ROOT / top]):
            text = file.read_text()
            for name, value in sizes.items():
                text = re.sub(rf"(parameter int {name} = )\d+", rf"\g<1>{value}", text)
            copies.append(Path(folder, file.name))
            copies[-1].write_text(text)
        options = ["--lint-only", "-Wno-fatal", "-Werror-USERERROR", "--top-module", Path(top).stem]
        return run("verilator", *options, *(f"-I{it}" for it in INCLUDE_FOLDERS), *copies)


class WrongSizes(unittest.TestCase):
    def refused(self, result, message):
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(message, result.stderr)

    def test_a_wrong_parameter_is_named(self):
        self.assertEqual(elaborate(REGISTERS).returncode, 0)
        for name, value in [("NumQps", 1000), ("NumKeys", 65536), ("MaxReads", 32), ("NumEqs", 2)]:
            self.refused(elaborate(REGISTERS, **{name: value}), f"{name} must be")
        self.refused(elaborate("rtl/ntb/belfry_switch.sv", NumPorts=7), "NumPorts must be 2 to 6")

    def test_a_wrong_config_lists_the_right_ones(self):
        for value in ["huge", "", "small large", "%"]:
            self.refused(run("make", "help", f"CONFIG={value}"), "small, default or large")
        self.assertEqual(run("make", "help", "CONFIG=large").returncode, 0)


if __name__ == "__main__":
    unittest.main()
