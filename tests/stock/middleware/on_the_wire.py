"""Runs a command of `belfry run`, and checks in the capture that its data crossed the RTL.

Middleware that falls back to shared memory or TCP passes its own checks too, so a status of 0
proves little.
"""

import argparse
import json
import shutil
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

FILE_HEADER, RECORD_HEADER = 24, 16
SOURCE_IP, DESTINATION_IP, UDP_PORT, DESTINATION_QP = 26, 30, 36, 47
ROCE_PORT, MANAGEMENT_QP = 4791, 1


def bytes_between_hosts(capture: bytes) -> Counter[int]:
    """By sender: the frames of programs' QPs that went to another host."""
    sent: Counter[int] = Counter()
    at = FILE_HEADER
    while at < len(capture):
        (length,) = struct.unpack_from("<I", capture, at + 8)
        frame = capture[at + RECORD_HEADER : at + RECORD_HEADER + length]
        at += RECORD_HEADER + length
        source, destination = frame[SOURCE_IP + 3], frame[DESTINATION_IP + 3]
        port = int.from_bytes(frame[UDP_PORT : UDP_PORT + 2], "big")
        qp = int.from_bytes(frame[DESTINATION_QP : DESTINATION_QP + 3], "big")
        if port == ROCE_PORT and qp != MANAGEMENT_QP and source != destination:
            sent[source - 1] += length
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
    sent = bytes_between_hosts((options.out / "wire.pcap").read_bytes())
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
