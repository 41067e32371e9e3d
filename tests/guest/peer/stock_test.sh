#!/bin/bash
# A guest on one host of `belfry up` talks to a verbs program on another, and then gives its NIC back.
set -eu
# shellcheck source=tests/guest/expect.sh
. "$(dirname "$0")/../expect.sh"
[[ -z $SHORT ]] || exit 77

cc -o read_connect "$(dirname "$0")/read_connect.c" -lrdmacm -libverbs
start_simulator --address 192.0.2.1
"$BELFRY" run --attach --name "$name" --host 0 -- ./read_connect >target.log 2>&1 &
target=$!
await grep -qs listening target.log
expect 2 "a program is using host 0's NIC" "$BELFRY" guest --name "$name" --host 0
expect 2 'whose frames need the switch' "$BELFRY" guest --name "$name" --host 1 --device ntb

# The target never answers, so the guest is switched off while it waits.
"$BELFRY" guest --name "$name" --host 1 -- sh -ec 'modprobe nvme-rdma
  echo transport=rdma,traddr=192.0.2.1,nqn=the-subsystem,hostnqn=the-guest >/dev/nvme-fabrics || sleep 1000' &
guest=$!
await grep -qv listening target.log
wait $target || fail "the target: $(<target.log)"
holds target.log '^the-guest wants the-subsystem$'
expect 0 'a guest has the NIC' "$BELFRY" status --name "$name"
kill $guest
wait $guest || (($? == 143)) || fail "the guest's status"

expect 0 '' "$BELFRY" ping --name "$name" --host 0 127.88.0.2
stop_simulator
