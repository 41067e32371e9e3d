"""Writes DirectCycle(model): one whole clock cycle without Verilator's scheduler.

Verilator 5.006 keeps a flag for each clock and loops over all of them several times an edge, which
with the clock gates costs more than the logic. Our models need no loop: every clock is an input,
and only rising edges matter. So this calls the same generated functions in the same order, chosen
by one mask. For output of any other shape, newer Verilators' included, DirectCycle returns false
and the harness calls eval().

Usage: direct_cycle.py FOLDER PREFIX
"""

import re
import sys
from pathlib import Path


class OtherShapeError(Exception):
    """The generated code is not what this script understands."""


def statements(code: str, function: str) -> str:
    """A function's body, without its preamble or white space."""
    found = re.search(rf"void {function}\([^)]*\) {{\n(.*?)\n}}\n", code, re.DOTALL)
    if not found or "// Body" not in found[1]:
        return ""
    body = re.sub(r"#ifdef VL_DEBUG.*?#endif", "", found[1].split("// Body")[1], flags=re.DOTALL)
    # Only a trace needs these marks, and a trace is made with eval().
    return re.sub(r"vlSelf->__Vm_traceActivity\[\w+\]=1U;", "", re.sub(r"\s+", "", body))


def number(literal: str) -> int:
    return int(literal.rstrip("U"), 0)


def input_calls(code: str, root: str) -> str:
    """The logic that depends on the inputs."""
    if "__VicoTriggered" not in code:
        return ""
    group = r"if\(vlSelf->__VicoTriggered\.at\(0U\)\){((?:\w+\(vlSelf\);)+)}"
    found = re.fullmatch(group, statements(code, f"{root}___eval_ico"))
    if not found:
        raise OtherShapeError
    return found[1]


def ticking_clocks(code: str, root: str) -> list[str]:
    """Statements that set a bit of `clocks` for each clock with an edge in this cycle."""
    body = statements(code, f"{root}___eval_triggers__act")
    rising = (
        r"vlSelf->__VactTriggered\.at\((\w+)\)="
        r"\(\(IData\)\(vlSelf->(\w+)\)&\(~\(IData\)\(vlSelf->__Vtrigrprev__\w+\)\)\);"
    )
    edges = re.findall(rising, body)
    if not edges or len(edges) != body.count("__VactTriggered") or len(edges) > 64:
        raise OtherShapeError
    lines = []
    for index, clock in edges:
        if clock != "clk_i" and not clock.endswith("gate_pulse"):
            raise OtherShapeError
        ticks = "1" if clock == "clk_i" else f"vlSelf->{clock.removesuffix('pulse')}open"
        lines.append(f"clocks |= QData{{{ticks}}} << {number(index)};")
    return lines


def guarded_calls(code: str, root: str) -> list[str]:
    """The clocked logic and what follows from it, each part under a test of `clocks`."""
    body = statements(code, f"{root}___eval_nba")
    group = r"if\(((?:[(|)]|vlSelf->__VnbaTriggered\.at\(\w+\))+)\){((?:\w+\(vlSelf\);)+)}"
    if not body or re.sub(group, "", body):
        raise OtherShapeError
    lines = []
    for condition, calls in re.findall(group, body):
        mask = sum({1 << number(index) for index in re.findall(r"at\((\w+)\)", condition)})
        lines.append(f"if (clocks & {mask:#x}ULL) {{ {calls} }}")
    return lines


def cycle(code: str, root: str) -> list[str]:
    if "__Vsampled" in code:
        print(f"warning: $past or a concurrent assertion slows {root}", file=sys.stderr)
        raise OtherShapeError
    if "__VpreTriggered.at" in code:
        raise OtherShapeError
    if statements(code, f"{root}___eval_act"):
        raise OtherShapeError
    return [
        input_calls(code, root),
        "QData clocks = 0;",
        *ticking_clocks(code, root),
        *guarded_calls(code, root),
    ]


def source(code: str, prefix: str) -> str:
    root = f"{prefix}___024root"
    try:
        lines = [f"{root}* const vlSelf = model.rootp;", *cycle(code, root), "return true;"]
    except OtherShapeError:
        lines = ["return false;"]
    body = "".join(f"  {line}\n" for line in lines)
    declarations = "".join(
        f"void {name}({root}*);\n" for name in re.findall(r"(\w+)\(vlSelf\)", body)
    )
    return (
        f'#include "{prefix}.h"\n#include "{root}.h"\n{declarations}'
        f"bool DirectCycle({prefix}& model) {{\n{body}}}\n"
    )


def main() -> None:
    folder, prefix = Path(sys.argv[1]), sys.argv[2]
    files = sorted(folder.glob(f"{prefix}___024root*.cpp"))
    code = "".join(file.read_text() for file in files if "Slow" not in file.name)
    (folder / f"{prefix}__DirectCycle.cpp").write_text(source(code, prefix))


if __name__ == "__main__":
    main()
