"""Writes DirectCycle(model): one whole clock cycle without Verilator's scheduler.

For each of a cycle's two edges the scheduler looks at every clock, and then again until none has
moved. With the clock gates that costs more than the logic. Our models need no such loop: every
clock is an input, and only rising edges matter. So DirectCycle settles the inputs, takes each open
gate for an edge, and calls Verilator's own clocked logic once.

Usage: direct_cycle.py FOLDER PREFIX
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

WORD_BITS = 64
# Most of the clocked functions name so few signals that calling them costs more than they do.
FEW_SIGNALS = 60
# One of Verilator's statements that note an edge, in the spellings of 5.006, 5.020 and 5.052.
TRIGGER = re.compile(r"vlSelf->__VactTriggered(?:\.at\(\w+\)=|\.set(?:Bit)?\(|\[\w+\]=)[^;]*;")
RISING = re.compile(
    r"\(IData\)\(vlSelf->(clk_i|\w+gate_pulse)\)&\(~\(IData\)\(vlSelf->__Vtrigr?prev\w+\)\)"
)


class NotDirectError(Exception):
    """The model needs the scheduler, or its code is not what this script understands."""


class Model:
    """The generated code that runs in a cycle."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self.root = f"{prefix}___024root"
        files = sorted(folder.glob(f"{self.root}*.cpp"))
        code = "".join(file.read_text() for file in files if "Slow" not in file.name)
        functions = re.findall(
            rf"^(?:VL_INLINE_OPT )?((?:void|bool) {self.root}___(eval\w*)\(.*\)) {{\n"
            r"((?:.+\n|\n)*?)}\n",
            code,
            re.MULTILINE,
        )
        self.signatures = {name: signature for signature, name, _ in functions}
        self.clocked = dict(re.findall(r"void (\w+___nba_\w+)\(.*\) {\n((?:.+\n|\n)*?)}\n", code))
        self.texts = {name: text for _, name, text in functions}
        self.bodies = {name: statements(body) for _, name, body in functions}

    def call(self, function: str, more: str = "") -> str:
        if function not in self.signatures:
            raise NotDirectError(f"this Verilator's output has no function {function}")
        return f"{self.signatures[function]}; {self.root}___{function}(vlSelf{more});"

    def run(self, function: str) -> str:
        """A call of a clocked function, or its text if that is short and needs no declarations."""
        text = self.clocked[function]
        if text.count("vlSelf") <= FEW_SIGNALS and "ConstPool" not in text:
            return f"{{\n{text}}}"
        return f"void {function}({self.root}*); {function}(vlSelf);"


def statements(body: str) -> str:
    """A function's body, without its preamble or white space."""
    body = re.sub(r"#ifdef VL_DEBUG.*?#endif", "", body.partition("// Body")[2], flags=re.DOTALL)
    return re.sub(r"//.*|\s+", "", body).replace("vlSelfRef.", "vlSelf->")


def settle_inputs(model: Model) -> list[str]:
    if "firstIteration" in model.signatures.get("eval_ico", ""):
        return [model.call("eval_ico", ", true")]
    if "eval_phase__ico" in model.bodies:
        return ["vlSelf->__VicoFirstIteration = true;", model.call("eval_phase__ico")]
    if "eval_ico" in model.bodies:
        calls = [model.call("eval_triggers__ico"), model.call("eval_ico")]
        return ["vlSelf->__VicoIterCount = 0;", *calls]
    if any("__VicoTriggered" in body for body in model.bodies.values()):
        raise NotDirectError("this Verilator settles the inputs in another way")
    return []


def sample(model: Model) -> list[str]:
    """Concurrent assertions read copies that are taken before the edge."""
    if "eval_sample" in model.bodies:
        return [model.call("eval_sample")]
    text = model.texts.get("eval", "")
    copies = re.search(r"// Init\n(.*__Vsampled[^;]*;[\s}]*)", text, re.DOTALL)
    if not copies and any("__Vsampled" in other for other in model.texts.values()):
        raise NotDirectError("this Verilator samples signals in another way")
    return [copies[1]] if copies else []


def edges(model: Model) -> list[str]:
    """Verilator's statements, with each rising edge replaced by whether that clock ticks."""

    def ticks(edge: re.Match[str]) -> str:
        return "1U" if edge[1] == "clk_i" else f"vlSelf->{edge[1].removesuffix('pulse')}open"

    found = [RISING.sub(ticks, line) for line in TRIGGER.findall("".join(model.bodies.values()))]
    if not found:
        raise NotDirectError("this Verilator notes clock edges in another way")
    if other := re.search(r"__Vtrigr?prev(?:expr)?_+TOP__(\w+?)(?:__\d+)?\b", "".join(found)):
        raise NotDirectError(
            f"logic waits for {other[1].replace('__DOT__', '.')}, which is not a rising edge of "
            "clk_i or of a prim_clock_gate. Look for a combinational loop, an asynchronous reset, "
            "a falling edge or a divided clock"
        )
    return [line.replace("__VactTriggered", "__VnbaTriggered") for line in found]


def masked_calls(model: Model, flags: list[str]) -> list[str]:
    """Verilator 5.006 tests a flag for each clock that feeds a function. A mask tests them all."""
    lines = [f"QData clocks[{len(flags) // WORD_BITS + 1}] = {{}};"]
    for index, value in re.findall(r"at\((\w+)U\)=([^;]*);", "".join(flags)):
        word, bit = divmod(int(index, 0), WORD_BITS)
        lines.append(f"clocks[{word}] |= QData{{{value}}} << {bit};")
    # Only a trace needs these marks, and a trace is made with eval().
    body = re.sub(r"vlSelf->__Vm_traceActivity\[\w+\]=1U;", "", model.bodies.get("eval_nba", ""))
    group = r"if\(((?:[(|)]|vlSelf->__VnbaTriggered\.at\(\w+\))+)\){((?:\w+\(vlSelf\);)+)}"
    if not body or re.sub(group, "", body):
        raise NotDirectError("this Verilator calls the clocked logic in another way")
    for condition, calls in re.findall(group, body):
        masks: dict[int, int] = defaultdict(int)
        for index in re.findall(r"at\((\w+)U\)", condition):
            word, bit = divmod(int(index, 0), WORD_BITS)
            masks[word] |= 1 << bit
        test = " | ".join(f"(clocks[{word}] & {mask:#x}ULL)" for word, mask in masks.items())
        logic = " ".join(map(model.run, re.findall(r"(\w+)\(vlSelf\);", calls)))
        lines.append(f"if ({test}) {{ {logic} }}")
    return lines


def clocked_logic(model: Model) -> list[str]:
    flags = edges(model)
    if ".at(" in flags[0]:
        return masked_calls(model, flags)
    if "eval_phase__nba" in model.bodies:
        return [*flags, model.call("eval_phase__nba")]
    clears = model.signatures.get("eval_nba", "").startswith("bool")
    return [*flags, model.call("eval_nba"), "" if clears else "vlSelf->__VnbaTriggered.clear();"]


def main() -> None:
    folder, prefix = Path(sys.argv[1]), sys.argv[2]
    model = Model(folder, prefix)
    try:
        lines = [*settle_inputs(model), *sample(model), *clocked_logic(model)]
    except NotDirectError as cause:
        sys.exit(
            f"{prefix} cannot take the direct cycle: {cause}.\n"
            "To use Verilator's own scheduler, which is slower, build with "
            "CMAKE_ARGS=-DBELFRY_DIRECT_CYCLE=OFF."
        )
    body = "".join(f"  {line}\n" for line in lines if line)
    (folder / f"{prefix}__DirectCycle.cpp").write_text(
        f'#include "{prefix}.h"\n#include "{prefix}__Syms.h"\n'
        f"void DirectCycle({prefix}& model) {{\n"
        f"  {model.root}* const vlSelf = model.rootp;\n{body}}}\n"
    )


if __name__ == "__main__":
    main()
