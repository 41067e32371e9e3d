"""A group of counters: the type in which their increments arrive, and their list for the RTL."""

from collections.abc import Iterator

from systemrdl.node import RegfileNode

from .registers import RegisterMap
from .text import SpecError, banner, camel, sv_logic


def counter_groups(regs: RegisterMap) -> Iterator[RegfileNode]:
    for _, node in regs.nodes():
        if isinstance(node, RegfileNode) and "counter_list" in node.list_properties():
            offsets = [counter.raw_address_offset for counter in node.registers()]
            if offsets != list(range(0, node.size, 8)):
                raise SpecError(f"the {node.inst_name} must be single, and follow without gaps")
            yield node


def sv_increments(group: RegfileNode) -> Iterator[str]:
    yield f"  parameter int {camel(group.inst_name)}Count = {len(group.registers())};"
    yield "  // What each counter grows by in one cycle."
    yield "  typedef struct packed {"
    for counter in group.registers():
        width = counter.get_property("increment_bits", default=1)
        yield f"    {sv_logic(width)} {counter.inst_name};"
    yield f"  }} {group.inst_name}_increments_t;"


def counter_list(regs: RegisterMap, group: RegfileNode) -> Iterator[str]:
    yield f"// {banner(regs.source)}"
    yield "// COUNTER(name, offset, whether ordinary traffic moves it)"
    for counter in group.registers():
        offset = camel(group.inst_name, counter.inst_name) + "Offset"
        frequent = int(bool(counter.get_property("frequent", default=False)))
        yield f"`COUNTER({counter.inst_name}, {offset}, 1'b{frequent})"
