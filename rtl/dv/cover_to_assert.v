// A Yosys techmap rule: a cover is reachable exactly when the opposite claim has a counterexample.
module \$cover (input A, input EN);
  \$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
