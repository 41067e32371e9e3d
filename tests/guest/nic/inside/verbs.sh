#!/bin/bash
# shellcheck source=tests/guest/nic/inside/common.sh
. "$(dirname "$0")/common.sh"

# The last case fails a NIC. So the second round shows that binding the driver again resets it.
for round in 1 2; do
  insmod linux/test/belfry_test.ko || fail "round $round: $(dmesg | grep belfry_test)"
  rmmod belfry_test
  modprobe -r belfry_ib
  modprobe belfry_ib
  belfry-addresses
  (($(dmesg | grep -c "resetting a NIC") == round)) || fail "the failed NIC alone should be reset"
done
dmesg --notime | grep "belfry_test: ok" | sort -u
# The GSI case sends zeros, of which the peer complains.
expect_quiet_kernel "has overrun|the NIC has failed|unsupported base version 0"
