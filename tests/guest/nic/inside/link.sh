#!/bin/bash
# shellcheck source=tests/guest/nic/inside/common.sh
. "$(dirname "$0")/common.sh"

is_live() { [[ $(<$controller/state) == live ]]; }
has_noticed() { ! is_live; }
has_written() { (($(counter 1 rx_bytes) > 200000)); }
# Pooled CQs and the target's PD stay until the module goes.
connections() { rdma resource show qp | sed /GSI/d; rdma resource show mr; }
has_only() { [[ $(connections) == "$1" ]]; }

idle=$(connections)
disk=$("$examples/nvme.sh" keep_alive_tmo=5,reconnect_delay=1)
# The limit keeps writes coming for longer than it takes to cut the link.
verified_io "$disk" $((3 << 20)) --rate=,512k &
io=$!
await has_written
belfry-link 1 down
await has_noticed
kill -0 $io || fail "the I/O ended before the link went down"
belfry-link 1 up
await is_live
wait $io
disconnect
await has_only "$idle"
modprobe -r belfry_ib
expect_quiet_kernel "^nvme|^block nvme"
