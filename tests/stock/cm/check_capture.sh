#!/usr/bin/env bash
# check_capture.sh FOLDER: tshark must find in our CM messages what rping asked for.
set -euo pipefail

"$BELFRY" run --pair --quiet --pcap --out "$1" -- "$(dirname "$0")/pair.sh" \
  "rping -s -p 7000 -C 1" "rping -c -a 127.88.0.1 -p 7000 -C 1"
decode() { tshark -r "$1/wire.pcap" -Y "$2" -T fields -E separator=' ' "${@:3}" 2>/dev/null; }
cm=infiniband.cm

[[ -z $(decode "$1" _ws.malformed -e frame.number) ]]
diff <(decode "$1" infiniband.mad -e infiniband.mad.attributeid | sort -u) - <<<$'0x0010\n0x0013\n0x0014\n0x0015\n0x0016'
diff - <(decode "$1" $cm.req -e $cm.req.serviceid.protocol -e $cm.req.serviceid.dport -e $cm.req.prim_localgid_ipv4 \
  -e $cm.req.ip_cm.dip4 -e $cm.req.pppmtu -e $cm.req.responderres -e $cm.req.retrcount) \
  <<<"0x06 0x1b58 127.88.0.2 127.88.0.1 0x05 0x01 0x07"

# The client's first Send goes to the QP, and from the PSN, that the REP named.
read -r qpn psn < <(decode "$1" $cm.rep -e $cm.rep.localqpn -e $cm.rep.startpsn)
[[ -n $(decode "$1" "ip.src == 127.88.0.2 && infiniband.bth.opcode == 4 && \
  infiniband.bth.destqp == $qpn && infiniband.bth.psn == $psn" -e frame.number) ]]
