// DCQCN's settings and units, and the channel from its rates to their limiter.
package congestion_pkg;
  import nic_pkg::*;

  typedef struct packed {
    nic_regs_pkg::dcqcn_control_t  control;
    nic_regs_pkg::dcqcn_decrease_t decrease;
    nic_regs_pkg::dcqcn_increase_t increase;
  } dcqcn_settings_t;

  parameter int LogTickCycles = 6;

  typedef logic [11:0] ticks_t;
  typedef logic [15:0] fraction_t;  // in 65,536ths: of a beat a cycle for a rate, of 1 for alpha

  // Beats that a QP may send, in 256ths. Below zero it is held back.
  parameter int CreditFractionBits = 8;
  typedef logic signed [14+CreditFractionBits:0] credit_t;

  typedef struct packed {
    qp_t     qp;
    logic    limited;  // otherwise it is back at line rate
    credit_t credit;   // earned since its last refill
  } refill_t;

  // A packet that has entered the transmitter.
  typedef struct packed {
    logic       valid;
    logic       request;  // otherwise a read response
    qp_t        qp;
    logic [6:0] beats;
  } charge_t;
endpackage
