#!/bin/bash
# shellcheck source=tests/guest/nic/inside/common.sh
. "$(dirname "$0")/common.sh"

port=/sys/kernel/config/nvmet/ports/1

disk=$("$examples/nvme.sh")
dd if="$disk" of=/dev/null bs=128k count=4 iflag=direct status=none
disconnect
rm $port/subsystems/belfry

# The driver warns of any object or buffer that it still has.
modprobe -r belfry_ib
! grep belfry /proc/interrupts /proc/iomem /proc/net/dev || fail "the driver left that behind"
[[ -z $(ls /sys/class/infiniband) ]] || fail "the driver left a device behind"

# The NIC refuses to make a key, CQ or EQ that it still has, and this load uses the same numbers.
modprobe belfry_ib
belfry-addresses
! dmesg | grep "resetting a NIC" || fail "the driver did not stop a NIC in order"
ln -s /sys/kernel/config/nvmet/subsystems/belfry $port/subsystems
disk=$("$examples/nvme.sh")
verified_io "$disk" $((1 << 20))
(($(counter 0 commands_failed) + $(counter 1 commands_failed) == 0)) || fail "a NIC refused a command"
expect_quiet_kernel ""

# And once with both ends still connected.
modprobe -r belfry_ib
expect_quiet_kernel "^nvme"
