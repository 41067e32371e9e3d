// What is private to the register port and the device's own registers.
package registers_pkg;
  parameter int ClockMhz = 250;  // nominal: the driver turns cycles into time with it

  // The AXI4-Lite port has one read open at a time.
  typedef enum logic [1:0] {ReadIdle, ReadQueued, ReadRunning, ReadAnswered} read_phase_e;

  // A function-level reset waits for three things in turn, and then lasts two cycles.
  typedef enum logic [2:0] {
    ResetIdle, ResetEndFrame, ResetEndBursts, ResetEndAccess, ResetFirstCycle, ResetLastCycle
  } reset_phase_e;

  typedef struct packed {
    logic [7:0]  strobe;
    logic [63:0] data;
  } write_data_t;
endpackage
