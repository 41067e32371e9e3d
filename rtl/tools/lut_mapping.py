"""Maps logic to LUTs for what `make synth` reports: the fewest levels, and then the fewest LUTs.

Reading a LUT RAM takes a level too. Yosys has no timing arcs for those cells, so ABC would take their
outputs as early, and spend that level again after them. A box with one level's delay therefore stands
on each output, and sees its address, while LUTs are mapped.
"""

from pathlib import Path

# In picoseconds. A level is made so long that the carry chains' delays never outweigh one.
LEVEL = 30_000
LUT_INPUTS = 6
# A round balances the logic before each register, and maps it. A chain shrinks a little in each.
# `&sweep` would remove the boxes.
ROUND = "&st;&if -g -K 6 -t;&st;&dch -f;&if -v"
ROUNDS = 3
PORTS = "ABCDEFGH"
CELLS = {"RAM32M16": (5, 2), "RAM64M8": (6, 1)}  # the address and data bits of each port
WIRE = "module lut_ram_read (output O, input I, input [5:0] A); assign O = I;"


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
            f"lut_ram_read box{p}{bit} (.I(read{p}[{bit}]), .A(ADDR{p}), .O(DO{p}[{bit}]));"
            for p in PORTS
            for bit in range(data_bits)
        ),
        "endmodule\n",
    ])  # fmt: skip


def commands(out: Path) -> str:
    """Yosys's own step, but for xilinx_dffopt, which adds a level where it merges an enable."""
    delay = f"specify (I => O) = {LEVEL}; (A *> O) = {LEVEL}; endspecify"
    (out / "box.v").write_text(f"(* abc9_box, lib_whitebox *) {WIRE} {delay} endmodule\n")
    (out / "add_boxes.v").write_text("".join(with_boxes(it, *CELLS[it]) for it in CELLS))
    (out / "remove_boxes.v").write_text(f"{WIRE} endmodule\n")
    (out / "luts.lib").write_text("".join(f"{n + 1} 1 {LEVEL}\n" for n in range(LUT_INPUTS)))
    return f"""
        read_verilog -lib -specify {out}/box.v
        techmap -max_iter 1 -map {out}/add_boxes.v
        opt_expr -mux_undef -noclkinv
        scratchpad -set abc9.script "+{";".join([ROUND] * ROUNDS)}"
        # That check of ABC against itself takes longer than all the rest.
        scratchpad -set abc9.verify 0
        abc9 -lut {out}/luts.lib
        clean
        xilinx_srl -fixed -minlen 3
        techmap -map +/xilinx/lut_map.v -map +/xilinx/cells_map.v -D LUT_WIDTH={LUT_INPUTS}
        opt_lut_ins -tech xilinx
        techmap -map {out}/remove_boxes.v
    """
