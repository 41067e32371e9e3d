#!/bin/bash
# nvme.sh BYTES
# shellcheck source=tests/guest/nic/inside/common.sh
. "$(dirname "$0")/common.sh"

# A lost frame may cost an ACK time-out of seconds.
disk=$("$examples/nvme.sh" keep_alive_tmo=60)
verified_io "$disk" "$1"
# The target's file is a witness that does not pass through the NICs again.
head -c 65536 /dev/urandom >/run/block
dd if=/run/block of="$disk" bs=65536 seek=3 oflag=direct status=none
cmp -n 65536 /run/block /run/nvme.img 0 $((3 * 65536)) || fail "the target's file lacks what was written"
disconnect
for name in retransmitted_packets early_resends ack_timeouts implied_naks out_of_sequence; do
  echo $(($(counter 0 $name) + $(counter 1 $name))) >$name
done
expect_quiet_kernel ""
