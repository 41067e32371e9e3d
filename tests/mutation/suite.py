"""A copy of the project with mutants planted in it, and its CTest tests."""

import json
import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mutants import Mutant, environment_of

ROOT = Path(__file__).resolve().parents[2]
COPIED = ["CMakeLists.txt", "README.md", "cmake", "docs", "examples", "rtl", "sw", "tb", "tests"]
LONGEST_SLEEP = 600  # wall-clock seconds, so many that a busy machine does not pass for a hang
# These tests' exit status is not their verdict.
UNUSUAL = {"WILL_FAIL", "PASS_REGULAR_EXPRESSION"}


class BuildError(Exception):
    def __init__(self, log: Path) -> None:
        super().__init__(f"the build failed; see {log}")
        errors = re.findall(r"^%Error[-\w]*: (rtl/\S+?):(\d+)", log.read_text(), re.MULTILINE)
        self.lines = {(file, int(line)) for file, line in errors}  # that Verilator refused


@dataclass(frozen=True)
class Test:
    name: str
    command: tuple[str, ...]
    folder: str
    environment: tuple[str, ...]

    def run(self, live: Sequence[Mutant], limit: float) -> tuple[bool, float]:
        """Whether it passed within `limit` seconds of processor time, and how many it took."""
        environment = os.environ | dict(entry.split("=", 1) for entry in self.environment)
        process = subprocess.Popen(
            ["prlimit", f"--cpu={math.ceil(limit)}", "--core=0", *self.command],
            cwd=self.folder,
            env=environment | environment_of(live),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        deadline = time.monotonic() + LONGEST_SLEEP
        try:
            while time.monotonic() < deadline:
                pid, status, usage = os.wait4(process.pid, os.WNOHANG)
                if pid:
                    process.returncode = os.waitstatus_to_exitcode(status)
                    return status == 0, usage.ru_utime + usage.ru_stime
                time.sleep(0.005)
            return False, limit
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def project_files() -> dict[str, bytes]:
    paths = [path for name in COPIED for path in [ROOT / name, *sorted((ROOT / name).rglob("*"))]]
    return {
        str(path.relative_to(ROOT)): path.read_bytes()
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts
    }


def write_tree(tree: Path, files: dict[str, bytes]) -> None:
    """Touches only what differs, so that the next build is short."""
    for name in COPIED:
        for path in (tree / name).rglob("*"):
            if path.is_file() and str(path.relative_to(tree)) not in files:
                path.unlink()
    for name, content in files.items():
        path = tree / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            if (ROOT / name).exists():
                path.chmod((ROOT / name).stat().st_mode)


def build(tree: Path, targets: list[str], jobs: int, cmake_options: list[str]) -> dict[str, Test]:
    log = tree.parent / "build.log"
    with log.open("w") as output:
        for command in (
            ["cmake", "-B", "build", "-G", "Ninja", *cmake_options],
            ["cmake", "--build", "build", "-j", str(jobs), "--target", *targets],
        ):
            if subprocess.call(command, cwd=tree, stdout=output, stderr=output) != 0:
                raise BuildError(log)
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=tree / "build")
    tests = {}
    for entry in json.loads(listing)["tests"]:
        properties = {item["name"]: item["value"] for item in entry.get("properties", [])}
        if "command" in entry and not UNUSUAL & properties.keys():
            tests[entry["name"]] = Test(
                entry["name"],
                tuple(entry["command"]),
                properties["WORKING_DIRECTORY"],
                tuple(properties.get("ENVIRONMENT", [])),
            )
    return tests
