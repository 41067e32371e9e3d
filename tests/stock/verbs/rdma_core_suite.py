"""Runs rdma-core's own tests, from the package python3-pyverbs. Start it with `belfry run`.

A test for an absent feature skips, so a broken capability could hide as a skip. Each test must
therefore pass unless EXPECTED_SKIPS names it.
"""

import argparse
import faulthandler
import gzip
import importlib
import ipaddress
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

SUITE = Path("usr/share/doc/rdma-core/tests")
VENDOR_MODULES = re.compile(r"mlx5|efa|cuda")
SECONDS_PER_TEST = 300

# Patterns of test names, with what Belfry or the machine lacks.
EXPECTED_SKIPS = {
    r"test_flow\.|test_rss_traffic\.|_raw_qp_(ex_)?(no|with)_attr|query_raw_qp": "raw Ethernet",
    r"test_tag_matching\.": "tag matching",
    r"test_shared_pd\.": "importing objects",
    r"DMTest|DeviceMemory": "device memory",
    r"DmaBuf": "dma-buf",
    r"odp_rc_huge|test_huge_page_traffic": "reserved huge pages",
}


def find_suite(scratch: Path) -> Path:
    """Returns the installed suite, or a fetched one where the system drops /usr/share/doc."""
    if ("/" / SUITE / "__init__.py").exists():
        return "/" / SUITE
    if not (scratch / SUITE).exists():
        subprocess.run(["apt-get", "download", "python3-pyverbs"], cwd=scratch, check=True)
        package = next(scratch.glob("python3-pyverbs_*.deb"))
        subprocess.run(["dpkg", "-x", package, scratch], check=True)
    return scratch / SUITE


def unpack(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for file in source.glob("*.py*"):
        name = file.name.removesuffix(".gz")
        if name.startswith("test_") and VENDOR_MODULES.search(name):
            continue
        data = file.read_bytes()
        (target / name).write_bytes(gzip.decompress(data) if file.suffix == ".gz" else data)


class WatchedResult(unittest.TextTestResult):
    """Ends a test that hangs, with its traceback."""

    def startTest(self, test: unittest.TestCase) -> None:
        faulthandler.dump_traceback_later(SECONDS_PER_TEST, exit=True)
        super().startTest(test)


def note_address(test: Any, device: str, port: int, index: int) -> None:
    """Replaces the suite's search of sysfs, where these devices are not, by a look at the GID."""
    context = importlib.import_module("pyverbs.device").Context(name=device)
    address = ipaddress.IPv6Address(context.query_gid(port, index).gid).ipv4_mapped
    context.close()
    test.args.append([device, port, index, str(address), None])


def run(names: list[str]) -> unittest.TestResult:
    sys.argv[1:] = []
    importlib.import_module("args_parser").parser.parse_args()
    importlib.import_module("tests.base").RDMATestCase._get_ip_mac = note_address
    suite = unittest.defaultTestLoader.loadTestsFromNames([f"tests.{name}" for name in names])
    runner = unittest.TextTestRunner(verbosity=2, resultclass=WatchedResult)  # type: ignore[arg-type]
    return runner.run(suite)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unpack-into", type=Path, required=True, metavar="DIR")
    parser.add_argument("--suite", type=Path, metavar="DIR", help="another release's tests")
    parser.add_argument("-k", dest="patterns", action="append", metavar="PATTERN")
    parser.add_argument("names", nargs="*", help="modules or tests, such as test_odp")
    options = parser.parse_args()

    scratch: Path = options.unpack_into.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    unpack(options.suite or find_suite(scratch), scratch / "tests")
    sys.path[:0] = [str(scratch), str(scratch / "tests")]
    faulthandler.enable()
    unittest.defaultTestLoader.testNamePatterns = options.patterns
    result = run(options.names or sorted(file.stem for file in scratch.glob("tests/test_*.py")))

    unexpected = [
        f"{test.id()}: {reason}"
        for test, reason in result.skipped
        if not any(re.search(pattern, test.id()) for pattern in EXPECTED_SKIPS)
    ]
    for line in unexpected:
        print(f"skipped, but should pass: {line}")
    failed = len(result.failures) + len(result.errors)
    passed = result.testsRun - failed - len(result.skipped)
    print(f"{passed} passed, {failed} failed, {len(result.skipped)} skipped")
    return 0 if passed > 0 and result.wasSuccessful() and not unexpected else 1


if __name__ == "__main__":
    sys.exit(main())
