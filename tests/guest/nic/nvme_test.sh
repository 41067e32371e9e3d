#!/bin/bash
# Linux's NVMe-oF host and target between the two NICs, clean and with loss. The short form is
# the run with loss, over less data.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/guest/expect.sh
. "$here/../expect.sh"

# payload RUN SOURCE OPCODES: the UDP bytes of such packets in the capture.
payload() { awk -v from="$2" '$1 == from && $2 ~ /^('"$3"')$/ { sum += $3 } END { print sum + 0 }' "$1.frames"; }

# run NAME BYTES [OPTION...]
run() {
  "$BELFRY" guest --kernel "${KERNEL:-6.1}" --timeout 600 --out "$1" --pcap "${@:3}" -- "$here/inside/nvme.sh" "$2"
  tshark -r "$1/wire.pcap" -T fields -E occurrence=f -e ip.src -e infiniband.bth.opcode -e udp.length >"$1.frames" 2>/dev/null
  (($(payload "$1" 192.0.2.1 100) > 0)) || fail "$1: the capture has no datagram of the CM"
  (($(payload "$1" 192.0.2.1 '13|14|15|16') > $2 / 2)) || fail "$1: the target did not read the host's writes"
  (($(payload "$1" 192.0.2.2 '6|7|8|10') > $2)) || fail "$1: the target did not write the host's reads"
  (($(payload "$1" 192.0.2.2 23) > 0)) || fail "$1: the target invalidated no key"
  # Nothing can start QEMU here.
  PATH=/nonexistent "$BELFRY" replay "$1"
}

if [[ -z ${SHORT:-} ]]; then
  run clean $((16 << 20))
  (($(<ack_timeouts) + $(<implied_naks) + $(<out_of_sequence) == 0)) || fail "a NIC missed a packet, though none was lost"
  # An answer that is merely late may draw an early resend.
  (($(<retransmitted_packets) == 0 || $(<early_resends) > 0)) || fail "packets were sent again for no cause"
fi
run lossy $((${SHORT:-0} ? 2 << 20 : 16 << 20)) --loss 0.01
(($(<retransmitted_packets) > 0)) || fail "no packet was sent again, though some were lost"
