#!/bin/bash
# On the Ethernet fabric the driver turns on DCQCN, whose frames are ECN-capable.
set -euo pipefail
[[ -z ${SHORT:-} ]] || exit 77
here=$(dirname "$(realpath "$0")")

"$BELFRY" guest --kernel "${KERNEL:-6.1}" --timeout 600 --fabric ethernet --pfc --out run --pcap -- \
  "$here/inside/nvme.sh" $((2 << 20))
tshark -r run/wire.pcap -Y 'ip.len > 4096' -T fields -e ip.src -e ip.dsfield.ecn | sort -u >senders
grep -E '192.0.2.1\s[123]' senders && grep -E '192.0.2.2\s[123]' senders && ! grep -E '\s0$' senders
