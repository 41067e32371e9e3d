"""Writes a GTKWave view of one block for a bench's waves: its ports by group, then its registers."""

import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rtl_tree import Block, code_of, is_package

NANOSECONDS_PER_CYCLE = 4
RESET_CYCLES = 2
CYCLES_SHOWN = 160
LONGEST_TITLE = 44
# GTKWave's flags for a trace.
BINARY, HEXADECIMAL, ENUM = "28", "22", "100000028"
OPEN_GROUP, CLOSED_GROUP = ("800200", "1000200"), ("c00200", "1401200")


@dataclass(frozen=True)
class Signal:
    path: str  # with its bit range
    code: str
    width: int
    is_enum: bool


@dataclass
class Dump:
    signals: list[Signal]
    rises: dict[str, int]  # by code: when a bit first rose after reset
    end: int  # the time of the last change


def read_dump(waves: Path) -> Dump:
    dump = Dump([], {}, 0)
    scopes: list[str] = []
    is_enum = False
    time = 0
    command = ["fst2vcd", "--extensions", "--fstname", str(waves)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            if line[0] == "#":
                time = int(line[1:])
            elif line[0] in "01b":
                dump.end = time
                if line[0] == "1" and time > RESET_CYCLES * NANOSECONDS_PER_CYCLE:
                    dump.rises.setdefault(line[1:-1], time)
            elif line[0] == "$":
                match line.split():
                    case ["$scope", _, name, _]:
                        scopes.append(name)
                    case ["$upscope", _]:
                        scopes.pop()
                    case ["$attrbegin", "misc", "07", *rest]:
                        is_enum = len(rest) <= 3  # a use of a table, and not its definition
                    case ["$var", _, width, code, *name_and_range, _]:
                        path = ".".join([*scopes, "".join(name_and_range)])
                        dump.signals.append(Signal(path, code, int(width), is_enum))
                        is_enum = False
    return dump


def port_groups(file: Path) -> list[tuple[str, list[str]]]:
    """Blank lines part the groups. A group's title is the start of its comment."""
    header = file.read_text().partition("\nmodule ")[2].partition("\n);")[0]
    groups = []
    for paragraph in header.split("\n\n"):
        ports = re.findall(r"\b\w+_n?[io]\b", re.sub(r"//.*", "", paragraph))
        if ports:
            comment = re.match(r"\s*// ([^.:;,\n]+)", paragraph)
            title = comment[1] if comment else re.sub(r"(_valid)?_[io]$", "", ports[0])
            groups.append((file.stem if "clk_i" in ports else title[:LONGEST_TITLE], ports))
    return groups


def registers_of(file: Path) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?<![.\w])\w+_q\b", code_of(file))))


def scope_of(file: Path, signals: list[Signal]) -> str | None:
    """Waves name instances and not modules, so this finds the one with the module's signals."""
    ports = {port for _, group in port_groups(file) for port in group}
    registers = registers_of(file)
    scopes: dict[str, set[str]] = {}
    for signal in signals:
        if found := re.search(r"\.(\w+_(?:n?[io]|q))\b", signal.path):
            scopes.setdefault(signal.path[: found.start()], set()).add(found[1])
    return min(
        (scope for scope, names in scopes.items() if ports <= names),
        key=lambda scope: (len(scopes[scope].symmetric_difference([*ports, *registers])), scope),
        default=None,
    )


def group(title: str, flags: tuple[str, str], body: str) -> str:
    return f"@{flags[0]}\n-{title}\n{body}@{flags[1]}\n-{title}\n" if body else ""


def traces(scope: str, name: str, signals: list[Signal]) -> str:
    """One port or register. A large struct or array is folded."""
    own = re.compile(rf"{re.escape(scope)}\.({name}(?:[.\[].*)?)")
    lines = []
    for signal in signals:
        if found := own.fullmatch(signal.path):
            flags = ENUM if signal.is_enum else BINARY if signal.width == 1 else HEXADECIMAL
            label = re.sub(r"\[\d+:\d+\]$", "", found[1])
            label = label.replace(".", " ")  # GTKWave would show only what follows the last dot
            lines.append(f"@{flags}\n+{{{label}}} {signal.path}\n")
    return group(name, CLOSED_GROUP, "".join(lines)) if len(lines) > 4 else "".join(lines)


def module_traces(file: Path, scope: str, signals: list[Signal]) -> str:
    text = ""
    for title, ports in port_groups(file):
        text += group(title, OPEN_GROUP, "".join(traces(scope, port, signals) for port in ports))
    body = "".join(traces(scope, name, signals) for name in registers_of(file))
    return text + group(f"Registers of {file.stem}", OPEN_GROUP, body)


def write_view(block: Block, waves: Path, at_end: bool) -> Path:
    """The view opens at the first transfer, or with `at_end` where a failed case stopped."""
    dump = read_dump(waves)
    text = ""
    transfers = []
    tops = block.top_modules
    for file in [*tops, *(f for f in block.files if f not in tops and not is_package(f))]:
        if scope := scope_of(file, dump.signals):
            inside = [signal for signal in dump.signals if signal.path.startswith(scope + ".")]
            own = module_traces(file, scope, inside)
            text += own if file in tops else group(file.stem, CLOSED_GROUP, own)
            valids = (signal.code for signal in inside if signal.path.endswith("valid_i"))
            transfers += [dump.rises[code] for code in valids if code in dump.rises]

    span = CYCLES_SHOWN * NANOSECONDS_PER_CYCLE
    cursor = dump.end if at_end else min(transfers, default=0)
    start = max(0, cursor - (span * 9 // 10 if at_end else span // 20))
    zoom = -math.log2(span / 5)  # at zoom z, a fifth of the window shows 2^-z nanoseconds
    view = waves.with_suffix(".gtkw")
    # GTKWave looks for the waves beside the view, as the two names here are beside each other.
    view.write_text(
        f'[dumpfile] "/{waves.name}"\n[savefile] "/{view.name}"\n[timestart] {start}\n'
        "[size] 1450 950\n[sst_expanded] 0\n[sst_width] 1\n[signals_width] 380\n"
        f"*{zoom:.3f} {cursor}{' -1' * 26}\n{text}"
    )
    return view
