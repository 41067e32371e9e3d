# shellcheck shell=bash
# What the tests share inside the guest.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../../..")
# shellcheck disable=SC2034
examples=$root/examples/storage
controller=/sys/class/nvme/nvme0
# shellcheck source=tests/guest/expect.sh
. "$root/tests/guest/expect.sh"
trap '(($? == 0)) || dmesg | tail -n 40' EXIT

# counter HOST NAME
counter() { cat "/sys/class/infiniband/belfry$1/ports/1/hw_counters/$2"; }

# verified_io DISK BYTES [OPTION...]: writes that much in mixed sizes, reads it back and compares.
verified_io() {
  fio --name=verify --filename="$1" --size="$2" --io_size="$((2 * $2))" --direct=1 --ioengine=libaio \
    --iodepth=16 --rw=randwrite --bssplit=4k/30:12k/20:36k/20:128k/20:516k/10 --verify=crc32c \
    --verify_fatal=1 --verify_state_save=0 --thread --output=fio.log "${@:3}" ||
    fail "fio: $(cat fio.log)"
}

disconnect() { echo 1 >$controller/delete_controller; }

# expect_quiet_kernel ALLOWED: since the driver was loaded, no WARN, and no message of the level
# warning or worse but those that match.
expect_quiet_kernel() {
  local messages
  (($(</proc/sys/kernel/tainted) >> 9 & 1)) && fail "the kernel has warned"
  messages=$(dmesg --notime --level emerg,alert,crit,err,warn | sed -n '/^belfry_ib: loading out-of-tree/,$p')
  [[ -n $messages ]] || fail "the kernel's log does not reach back to the driver's load"
  messages=$(grep -Ev "loading out-of-tree${1:+|$1}" <<<"$messages") || return 0
  fail "the kernel complained: $messages"
}
