"""The netlist that Yosys writes as JSON: its cells, and the names that the RTL gives them."""

import re
from typing import Any

Cell = dict[str, Any]
Netlist = dict[str, Any]


def signal_names(netlist: Netlist) -> dict[int, str]:
    """The shortest name of each bit that has one."""
    names: dict[int, str] = {}
    for name, net in sorted(netlist["netnames"].items(), key=lambda item: -len(item[0])):
        if "$" not in name:
            names.update(dict.fromkeys(net["bits"], name))
    return names


def stores(cell: Cell) -> bool:
    return bool(cell["type"].startswith(("FD", "RAM", "SRL", "DSP")))


def store_name(name: str, cell: Cell, names: dict[int, str]) -> str:
    """The register or RAM that a cell is part of. Copies count as one."""
    whole = names.get(cell["connections"].get("Q", [0])[0], re.sub(r"[.\d]+$", "", name))
    return re.sub(r"(gen_\w+)\[\d+\]", r"\1[*]", whole)
