"""A register map as a SystemVerilog package."""

from collections.abc import Iterator

from systemrdl.node import RegNode

from .counters import counter_groups, sv_increments
from .registers import RegisterMap, placement, reset_value
from .text import banner, camel, sv_logic

AMS_KEYWORDS = {"units"}  # Verible reserves them


def sv_struct(name: str, register: RegNode) -> Iterator[str]:
    def member(width: int, member_name: str) -> str:
        return f"    {sv_logic(width)} {member_name}{'_' * (member_name in AMS_KEYWORDS)};"

    yield "  typedef struct packed {"
    above = register.get_property("regwidth")
    for field in reversed(list(register.fields())):
        if field.msb + 1 < above:
            yield member(above - field.msb - 1, f"reserved{field.msb + 1}")
        yield member(field.width, field.inst_name.lower())
        above = field.lsb
    if above:
        yield member(above, "reserved0")
    yield f"  }} {name}_t;"


def sv_package(regs: RegisterMap) -> Iterator[str]:
    yield f"// {banner(regs.source)}"
    yield "/* verilator lint_off UNUSEDPARAM */\n/* verilator lint_off SYMRSVDWORD */"
    yield f"package {regs.output('sv_package').stem};"
    for enum, width in regs.enums():
        for member in enum:
            name = camel(enum.type_name, member.name)
            yield f"  parameter logic [{width - 1}:0] {name} = {width}'h{member.value:x};"
        yield ""
    for path, node in regs.nodes():
        for what, value in placement(node):
            yield f"  parameter int {camel(*path)}{what} = 'h{value:x};"
        if not isinstance(node, RegNode):
            continue
        width = node.get_property("regwidth")
        if reset := reset_value(node):
            yield f"  parameter logic [{width - 1}:0] {camel(*path)}Reset = {width}'h{reset:x};"
        if next(iter(node.fields())).width != width:
            yield from sv_struct("_".join(path).lower(), node)
    for group in counter_groups(regs):
        yield from sv_increments(group)
    yield "endpackage"
    yield "/* verilator lint_on SYMRSVDWORD */\n/* verilator lint_on UNUSEDPARAM */"
