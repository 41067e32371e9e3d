#!/usr/bin/env bash
# check_commands.sh: belfry ping, counters and status, against one simulator.
set -euo pipefail

[[ -n ${BELFRY_SOCKET:-} ]] || exec "$BELFRY" run --quiet --ipv6 -- "$0"

# expect STATUS PATTERN ARGUMENT...
expect() {
  local output status=0
  output=$("$BELFRY" "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output =~ $2 ]] || { echo "belfry ${*:3}: status $status: $output"; exit 1; }
}

expect 0 'Pong from belfry1 .*2 sent, 2 answered' ping 127.88.0.2 --count 2
expect 0 'PortRcvPkts:\.+3$' counters 127.88.0.2 --reset
expect 0 'PortRcvPkts:\.+1$' counters 127.88.0.2
expect 0 'PortUnicastRcvPkts:\.+6' counters --extended 127.88.0.2
expect 0 'retransmitted_packets:\.+0.*tx_tlb_misses' counters --vendor --host 1
expect 0 'belfry1: port=ACTIVE.*address 127.88.0.2.*link to host 0: up.*qp 1: UD RTS' status
expect 0 'address 127.88.0.2 and fd88::7f58:2 ' status
expect 0 'Pong from belfry1 .fd88::7f58:2.' ping fd88::127.88.0.2 --count 1
expect 1 'No answer from 127.88.0.9' ping 127.88.0.9 --count 1 --timeout 20
expect 1 'does not answer' counters 127.88.0.9 --timeout 20
expect 2 'unicast IPv4 or IPv6 address' ping 127.88.0
expect 2 'no address' ping
expect 2 'hosts 0 to 1' ping --host 3 127.88.0.1
expect 2 'cannot connect to /nonexistent' run --ethernet /nonexistent -- true
expect 2 'unicast IPv4 or IPv6 address' run --address 224.0.0.1 -- true
expect 2 'cannot be in fd88::/96' run --address 192.0.2.2,fd88::9 -- true
expect 2 'started with --ipv6' run -- "$BELFRY" ping fd88::7f58:2

# A ping that is interrupted while it waits ends at once, and leaves nothing.
before=$("$BELFRY" status)
"$BELFRY" ping 127.88.0.9 --timeout 100000 &
while [[ $("$BELFRY" status) == "$before" ]]; do kill -0 $!; done
kill $!
status=0
wait $! || status=$?
[[ $status == 143 && $("$BELFRY" status) == "$before" ]]
