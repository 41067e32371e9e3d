#!/bin/bash
# Follows docs/nvme-read.md, as far as GTKWave.
set -euo pipefail
[[ -z ${SHORT:-} ]] || exit 77
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/guest/expect.sh
. "$here/../expect.sh"

ln -s "$here/../../../examples" examples
# shellcheck disable=SC2016
"$BELFRY" guest --timeout 600 --out read -- \
  sh -c 'dd if=$(examples/storage/nvme.sh) of=/dev/null bs=8k count=1 iflag=direct'
"$BELFRY" log read >requests
holds requests '^host 1, .*: write to .*\+8192 with rkey 0x[0-9a-f]+: succeeded'
read -r qp request key < <(sed -En 's/^host 1, QP (.*), request (.*): write .*\+8192 with rkey (.*): .*/\1 \2 \3/p' requests)
from=$(grep -A1 "registration of key $key " requests | awk 'END { print $2 }')
to=$("$BELFRY" log read --host 1 --qp "$qp" --request "$request" | awk '/interrupt/ { print $2 }')

expect 0 "Every output of the RTL is as recorded" "$BELFRY" replay read --from "$from" --to $((to + 100)) --waves
holds read/round-trip.gtkw "fast key invalidated"
! grep "no such signal" read/round-trip.gtkw || fail "the view names a signal that the RTL lacks"
