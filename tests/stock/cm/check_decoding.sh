#!/usr/bin/env bash
# check_decoding.sh FOLDER: tshark must decode every frame, in every format, without complaint.
set -euo pipefail

folder=$1
# RoCE has no UDP checksum over IPv6 either, which tshark also holds against Linux's frames. And it
# must not guess at payload: it takes some for broken RPC, and some for broken Ethernet frames.
decode() {
  tshark -r "$folder/wire.pcap" -o ip.check_checksum:TRUE -o udp.ignore_ipv6_zero_checksum:TRUE \
    --disable-heuristic rpcrdma_infiniband --disable-heuristic eth_over_ib "$@" 2>/dev/null
}

# check FILTER WANTED SUBCOMMAND ARGUMENT...: all frames match the filter, and some match WANTED.
check() {
  "$BELFRY" "$3" --pcap --out "$folder" "${@:4}" >/dev/null
  local complaints
  complaints=$(decode -Y "!($1) || _ws.malformed || _ws.expert.severity >= warning")
  [[ -z $complaints ]] || { echo "belfry ${*:3}:"; head <<<"$complaints"; exit 1; }
  [[ -n $(decode -Y "$2") ]] || { echo "belfry ${*:3}: no frame has $2"; exit 1; }
}

datagram='infiniband.bth.opcode == 100'
check 'infiniband && ip && !vlan' "$datagram && ip.dst == 239.0.0.1" sim tour
check 'infiniband && ip && vlan.id == 4094' "$datagram" sim tour --vlan 4094
check 'infiniband && ipv6 && !vlan' "$datagram && ipv6.dst == ff0e::ef00:1 && eth.dst == 33:33:ef:00:00:01" \
  sim tour --ipv6
# tshark 4.0 knows neither XRC's opcodes nor those of flush and atomic write, so it stops at their BTH.
check 'infiniband && ipv6' 'infiniband.bth.opcode == 170' sim random --xrc --iters 60 --size 600 --ipv6
request=infiniband.cm.req
check 'infiniband && ipv6 && vlan.id == 5' \
  "$request.prim_localgid == fd88::7f58:2 && $request.prim_remotegid == fd88::7f58:1 &&
   $request.ip_cm.sip6 == fd88::7f58:2 && $request.ip_cm.dip6 == fd88::7f58:1" \
  sim connect-rate --connections 2 --ipv6 --vlan 5
