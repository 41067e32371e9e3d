// Work queue entries: their generated layouts (docs/layouts.md), and how large one is.
package wqe_pkg;
  `include "layouts/wqe.svh"

  parameter int MaxSendUnits = 16;
  parameter int MaxReceiveUnits = 8;

  // WQEs are counted in 16-byte slots: header and OOB, then one for each SGE.
  function automatic logic [1:0] first_sge_slot(oob_size_e oob_size);
    return oob_size == OobSize40 ? 2'd3 : oob_size == OobSize24 ? 2'd2 : 2'd1;
  endfunction

  function automatic logic [7:0] wqe_units(oob_size_e oob_size, logic [7:0] slots);
    return 8'((9'(first_sge_slot(oob_size)) + 9'(slots) + 9'd1) >> 1);
  endfunction

  // Writes, reads, atomics and binds have it in the same place.
  function automatic logic [63:0] remote_address(send_wqe_operands_t operands);
    return {operands.rdma.address_high, operands.rdma.address_low};
  endfunction
endpackage
