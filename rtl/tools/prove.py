#!/usr/bin/env python3
"""Proves the RTL's properties for all time, with Yosys and ABC.

Each proof in a block's dv/proofs.toml must hold, must reach its covers, and must fail on each planted bug.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from rtl_tree import INCLUDE_FOLDERS, PARTS, ROOT, sources, with_submodules

SHARED = ROOT / "rtl/dv"
# These parameters are replaced in a copy of the RTL, unless a proof gives its own.
SIZES = {
    "NumQps": 2,
    "NumCqs": 2,
    "NumKeys": 2,
    "NumEqs": 2,
    "NumDoorbellPages": 4,
    "MaxLogCqes": 2,
}
DEEPEST = 80  # cycles within which a cover or a planted bug must show
FAILS = "was asserted in frame"


class ProofError(Exception):
    pass


@dataclass
class Tools:
    yosys: str
    abc: str
    seconds: int

    def run(self, command: list[str], folder: Path, log: str) -> str:
        """The limit is on processor time, so that a busy machine gives the same verdicts."""
        limited = ["sh", "-c", f'ulimit -t {self.seconds}; exec "$@"', "sh", *command]
        with (folder / log).open("w") as file:
            status = subprocess.run(
                limited, cwd=folder, stdout=file, stderr=file, check=False
            ).returncode
        if status in (-signal.SIGKILL, -signal.SIGXCPU):
            raise ProofError(f"no answer in {self.seconds} s; see {folder / log}")
        if status != 0:
            raise ProofError(f"{Path(command[0]).name} failed; see {folder / log}")
        return (folder / log).read_text()


@dataclass(frozen=True)
class Proof:
    """An entry of a proofs.toml. The module NAME_proof, in a file beside it, wraps `module`."""

    name: str
    folder: Path
    module: str
    bugs: list[list[str]]
    sizes: dict[str, int] = field(default_factory=dict)
    time_bits: int = 0
    induction: int = 0

    @property
    def wrapper(self) -> Path:
        return self.folder / f"{self.name}_proof.sv"


def load_proofs() -> dict[str, Proof]:
    """Those by induction over the most cycles come first, as they take longest."""
    proofs: dict[str, Proof] = {}
    for file in sorted(ROOT.glob("rtl/**/dv/proofs.toml")):
        try:
            for name, entry in tomllib.loads(file.read_text()).items():
                if name in proofs:
                    raise ProofError(f"{file.relative_to(ROOT)}: the name {name} is taken")
                proofs[name] = Proof(name, file.parent, **entry)
        except (tomllib.TOMLDecodeError, TypeError) as error:
            raise ProofError(f"{file.relative_to(ROOT)}: {error}") from error
    listed = {proof.wrapper for proof in proofs.values()}
    for wrapper in listed.symmetric_difference(ROOT.glob("rtl/**/dv/*_proof.sv")):
        problem = "is missing" if wrapper in listed else "is not in the proofs.toml beside it"
        raise ProofError(f"{wrapper.relative_to(ROOT)} {problem}")
    return dict(sorted(proofs.items(), key=lambda item: -item[1].induction))


def copy_sources(proof: Proof, bug: list[str], folder: Path) -> list[str]:
    """The real modules, with small tables and perhaps a bug. Packages come first."""
    block = next((file for file in sources(*PARTS) if file.stem == proof.module), None)
    if not block:
        raise ProofError(f"no file under rtl/ is called {proof.module}.sv")
    files = [file for file in with_submodules([proof.wrapper, block]) if file != proof.wrapper]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path in files:
        text = path.read_text()
        for name, value in (SIZES | proof.sizes).items():
            text = re.sub(
                rf"((?:parameter|localparam) int (?:unsigned )?{name} = )[^;,\n]+;",
                rf"\g<1>{value};",
                text,
            )
        if proof.time_bits:
            text = text.replace("[63:0] cycles_t", f"[{proof.time_bits - 1}:0] cycles_t")
        if bug and path == block:
            if text.count(bug[0]) != 1:
                raise ProofError(
                    f"cannot plant a bug: {block.name} has `{bug[0]}` {text.count(bug[0])} times"
                )
            text = text.replace(bug[0], bug[1])
        (folder / path.name).write_text(text)
    return [path.name for path in files]


def write_model(proof: Proof, files: list[str], covers: bool, folder: Path, tools: Tools) -> None:
    """With `covers`, each cover of the proof becomes a claim that it cannot be reached."""
    choose = (
        f"chformal -assert -remove; chformal -cover -remove c:u_*; techmap -map {SHARED}/cover_to_assert.v"
        if covers
        else "chformal -cover -remove"
    )
    includes = " ".join(f"-I{ROOT / name}" for name in ("rtl/dv", *INCLUDE_FOLDERS))
    script = f"""
        read_slang --no-synthesis-define {includes} --unroll-limit 100000 \
            --top {proof.name}_proof {" ".join(files)} {SHARED}/order_checker.sv {proof.wrapper}
        prep -flatten; async2sync; chformal -lower; {choose}
        memory_map; setundef -undriven -anyseq; opt -fast -keepdc; dffunmap; formalff -clk2ff
        rename -witness; write_rtlil design.il
        techmap; setundef -anyseq; aigmap; opt_clean
        write_aiger -zinit -I -B -no-startoffset -map model.aim model.aig
    """
    (folder / "model.ys").write_text(script)
    tools.run([tools.yosys, "-s", "model.ys"], folder, "yosys.log")


def abc(commands: str, folder: Path, tools: Tools) -> str:
    return tools.run([tools.abc, "-c", f"read model.aig; strash; {commands}"], folder, "abc.log")


def holds(cycles: int, folder: Path, tools: Tools) -> bool:
    if cycles:
        log = abc(f"bmc3 -F {cycles + 1}; orpos; ind -F {cycles + 1}", folder, tools)
        proved = (
            f"No output asserted in {cycles + 1} frames" in log and "Networks are equivalent" in log
        )
    else:
        log = abc("scorr; dc2; pdr", folder, tools)
        proved = "Property proved" in log
    if not proved and FAILS not in log:
        raise ProofError(f"ABC gave no verdict; see {folder / 'abc.log'}")
    return proved


def explain(folder: Path, tools: Tools) -> str:
    """Replays the shortest counterexample, for its waves and the names of what it breaks."""
    tools.run(
        [tools.abc, "-c", "read model.aig; strash; bmc3; write_cex -a trace.aiw"],
        folder,
        "trace.log",
    )
    replay = (
        "read_rtlil design.il; sim -multiclock -zinit -r trace.aiw -map model.aim -fst trace.fst"
    )
    log = tools.run([tools.yosys, "-p", replay], folder, "replay.log")
    return (
        ", ".join(dict.fromkeys(re.findall(r"Assertion \w+\.(\S+) .*failed", log)))
        or "an assertion"
    )


def check(proof: Proof, out: Path, tools: Tools) -> str:
    def prepare(step: str, bug: list[str], covers: bool = False) -> Path:
        folder = out / proof.name / step
        write_model(proof, copy_sources(proof, bug, folder), covers, folder, tools)
        return folder

    folder = prepare("proof", [])
    if not holds(proof.induction, folder, tools):
        raise ProofError(f"{explain(folder, tools)} fails; the waves are {folder / 'trace.fst'}")

    folder = prepare("covers", [], covers=True)
    log = abc(f"bmc3 -a -F {DEEPEST}", folder, tools)
    reached = re.search(r"All (\d+) outputs are found to be SAT", log)
    if not reached:
        raise ProofError(f"a cover is out of reach; see {folder / 'abc.log'}")

    for number, bug in enumerate(proof.bugs):
        if FAILS not in abc(f"bmc3 -F {DEEPEST}", prepare(f"bug{number}", bug), tools):
            raise ProofError(f"it still holds with `{bug[1]}` planted for `{bug[0]}`")
    return f"proved; covers reached: {reached[1]}; planted bugs caught: {len(proof.bugs)}"


def main() -> int:
    try:
        proofs = load_proofs()
    except ProofError as error:
        print(error, file=sys.stderr)
        return 2
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(proofs)}")
    parser.add_argument("--yosys", default="yosys", help="a Yosys that has read_slang")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=int, default=900, help="processor seconds for each step")
    parser.add_argument("--out", type=Path, default=ROOT / "build/formal")
    options = parser.parse_args()
    if unknown := set(options.names) - set(proofs):
        parser.error(f"no proof is called {', '.join(sorted(unknown))}")
    yosys = shutil.which(options.yosys)
    if not yosys or not (abc := shutil.which("yosys-abc", path=Path(yosys).parent)):
        parser.error(
            f"cannot find {options.yosys} with yosys-abc beside it; environment.yml pins them"
        )
    tools = Tools(str(Path(yosys).absolute()), str(Path(abc).absolute()), options.timeout)

    def report(name: str) -> bool:
        start = time.monotonic()
        try:
            passed, verdict = True, check(proofs[name], options.out.resolve(), tools)
        except ProofError as error:
            passed, verdict = False, f"FAILED: {error}"
        print(f"{name:14} {time.monotonic() - start:4.0f} s  {verdict}", flush=True)
        return passed

    with ThreadPoolExecutor(max(1, options.jobs)) as pool:
        verdicts = list(pool.map(report, options.names or proofs))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
