"""Runs a command of `belfry run`, and checks in the capture that its data crossed the RTL.

Middleware that falls back to shared memory or TCP passes its own checks too, so a status of 0
proves little.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

# Not the connection manager's, and not those that loop back.
OF_PROGRAMS = "infiniband.bth.destqp != 1 && ip.src != ip.dst"


def bytes_between_hosts(capture: Path) -> Counter[int]:
    """By sender: the frames of programs' QPs that went to another host."""
    command: list[str | Path] = ["tshark", "-n", "-r", capture, "-Y", OF_PROGRAMS, "-T", "fields"]
    command += ["-e", "ip.src", "-e", "frame.len"]
    frames = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    sent: Counter[int] = Counter()
    for source, length in map(str.split, frames.splitlines()):
        sent[int(source.rpartition(".")[2]) - 1] += int(length)
    return sent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("belfry")
    parser.add_argument("out", type=Path)
    parser.add_argument("payload", type=int, help="bytes that the command is known to move")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for `belfry run`")
    options = parser.parse_args()

    shutil.rmtree(options.out, ignore_errors=True)
    command = [options.belfry, "run", "--pcap", "--out", options.out, *options.arguments]
    if status := subprocess.run(command, check=False).returncode:
        return status

    report = json.loads((options.out / "report.json").read_text())
    sent = bytes_between_hosts(options.out / "wire.pcap")
    lost = sum(host["harness_counters"]["frames_lost"] for host in report["hosts"])
    print(f"bytes sent by each host: {dict(sent)}; frames lost: {lost}")
    problems = [
        f"host {host} sent nothing" for host in range(len(report["hosts"])) if not sent[host]
    ]
    if sent.total() < options.payload:
        problems.append(f"the capture holds less than the payload of {options.payload} bytes")
    if report["options"]["loss"] and not lost:
        problems.append("no frame was lost, so recovery was not tested")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
