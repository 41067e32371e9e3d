"""Tells ABC that reading a LUT RAM takes a level.

Yosys has no timing arcs for these cells, so ABC would take their outputs as early, and spend that
level again after them. A box with one level's delay stands on each output while LUTs are mapped.
"""

from pathlib import Path

PORTS = "ABCDEFGH"
CELLS = {"RAM32M16": (5, 2), "RAM64M8": (6, 1)}  # the address and data bits of each port
WIRE = "module lut_ram_read (output O, input I); assign O = I;"


def with_boxes(cell: str, address_bits: int, data_bits: int) -> str:
    data, address = f"[{data_bits - 1}:0]", f"[{address_bits - 1}:0]"
    ports = "".join(
        f"output {data} DO{p}, input {data} DI{p}, input {address} ADDR{p}, " for p in PORTS
    )
    names = [*(f"INIT_{p}" for p in PORTS), "IS_WCLK_INVERTED"]
    pins = "".join(f".DO{p}(read{p}), .DI{p}(DI{p}), .ADDR{p}(ADDR{p}), " for p in PORTS)
    return "\n".join([
        f"module {cell} ({ports}input WCLK, WE);",
        *(f"parameter {name} = 0;" for name in names),
        *(f"wire {data} read{p};" for p in PORTS),
        f"{cell} #({', '.join(f'.{name}({name})' for name in names)})",
        f"_TECHMAP_REPLACE_ ({pins}.WCLK(WCLK), .WE(WE));",
        *(
            f"lut_ram_read box{p}{bit} (.I(read{p}[{bit}]), .O(DO{p}[{bit}]));"
            for p in PORTS
            for bit in range(data_bits)
        ),
        "endmodule\n",
    ])  # fmt: skip


def around(mapping: str, picoseconds: int, out: Path) -> str:
    """Yosys's commands: the boxes go in, `mapping` runs, and they come out."""
    delay = f"specify (I => O) = {picoseconds}; endspecify"
    (out / "box.v").write_text(f"(* abc9_box, lib_whitebox *) {WIRE} {delay} endmodule\n")
    (out / "add_boxes.v").write_text("".join(with_boxes(it, *CELLS[it]) for it in CELLS))
    (out / "remove_boxes.v").write_text(f"{WIRE} endmodule\n")
    return f"""
        read_verilog -lib -specify {out}/box.v
        techmap -max_iter 1 -map {out}/add_boxes.v
        {mapping}
        techmap -map {out}/remove_boxes.v
    """
