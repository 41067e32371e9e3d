"""Runs Belfry and Soft-RoCE, and reads their figures."""

import json
import re
import shlex
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

IN_RXE = Path(__file__).resolve().parents[1] / "interop" / "in-rxe"
TIME_LIMIT_SECONDS = 1800


class RunError(Exception):
    """A command failed, so there is no figure."""


@dataclass(frozen=True)
class Simulation:
    figures: dict[str, float]
    series: dict[str, list[float]]  # over time
    cycles: int  # evaluated, not skipped
    seconds: float  # of processor time
    wall_seconds: float
    megabytes: float  # peak resident memory


def output_of(command: list[str], folder: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(str(error)) from error
    if done.returncode != 0:
        raise RunError(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def simulate(belfry: Path, arguments: str, record: bool = False) -> Simulation:
    with tempfile.TemporaryDirectory() as folder:
        # A direct child's peak memory would include this interpreter's, from before its exec.
        usage = Path(folder) / "usage"
        timed = ["/usr/bin/time", "--output", str(usage), "--format", "%U %S %e %M", str(belfry)]
        outputs = ["--out", f"{folder}/run", *([] if record else ["--no-record"])]
        output_of([*timed, "sim", *arguments.split(), *outputs])
        user, system, wall, kibibytes = map(float, usage.read_text().split())
        report = json.loads((Path(folder) / "run" / "report.json").read_text())
    return Simulation(
        figures=report["figures"],
        series=report.get("series", {}),
        cycles=report["evaluated_cycles"],
        seconds=user + system,
        wall_seconds=wall,
        megabytes=kibibytes * 1024 / 1e6,
    )


def seconds_to_list_devices(belfry: Path) -> float:
    start = time.monotonic()
    output_of([str(belfry), "run", "--", "ibv_devices"])
    return time.monotonic() - start


@dataclass(frozen=True)
class Writes:
    """One run of the stock ib_write_bw."""

    size: int
    count: int

    def command(self) -> str:
        return f"ib_write_bw -F -N -s {self.size} -n {self.count}"

    def rates_in(self, output: str) -> list[float]:
        """Messages a second, from each result line: size, count, peak, average, Mpps."""
        line = rf"^ *{self.size}\s+{self.count}\s+\S+\s+\S+\s+([\d.]+)\s*$"
        rates = [float(millions) * 1e6 for millions in re.findall(line, output, re.MULTILINE)]
        if not rates:
            raise RunError(f"{self.command()} printed no result:\n{output}")
        return rates


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def rates_on_belfry(belfry: Path, writes: Writes, repeats: int) -> list[float]:
    pair = [str(belfry), "run", "--pair", "--", *writes.command().split()]
    return [writes.rates_in(output_of([*pair, "-p", str(free_port())]))[-1] for _ in range(repeats)]


def rates_on_rxe(runs: list[Writes], repeats: int) -> dict[Writes, list[float]]:
    """All in one boot of the guest, between its two devices."""
    script = "".join(
        f"{writes.command()} -d rxe0 -x 1 -p {port} >/dev/null &\n"
        f"until ss -Hltn sport = {port} | grep -q .; do sleep 0.1; done\n"
        f"{writes.command()} -d rxe1 -x 1 -p {port} 127.0.0.1 || exit\n"
        "wait\n"
        for port, writes in enumerate(runs * repeats, start=18515)
    )
    with tempfile.TemporaryDirectory() as folder:
        output = output_of([str(IN_RXE), "-w", folder, script])
    return {writes: writes.rates_in(output) for writes in runs}
