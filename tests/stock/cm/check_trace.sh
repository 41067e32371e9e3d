#!/usr/bin/env bash
# check_trace.sh FOLDER TRAFFIC: `belfry log` must show a client's life in order, and a good run
# must complain of nothing.
set -euo pipefail

complaints=$("$BELFRY" run --pair --quiet --out "$1" -- "$(dirname "$0")/pair.sh" \
  "$2 server rc 127.88.0.1" "$2 client rc 127.88.0.1" 2>&1 >/dev/null)
diff /dev/null <(printf %s "$complaints")
"$BELFRY" log "$1" >"$1/log"

grep -q 'cm_add_one.*device=belfry1' "$1/log"
grep -q 'cm_event_done.*src=127.88.0.2:[0-9]* dst=127.88.0.1:7471 tos=0 event=ROUTE_RESOLVED waited_ns=' "$1/log"
# The library of each side makes one id to try AF_IB, and the listener is id 2.
diff - <(grep 'cm\.id=4 ' "$1/log" | grep -v 'cm_event_done\|TIMEWAIT' |
  sed -E 's/.*event=([A-Z_]+).*/\1/; s/.*\b(cm_[a-z_]+).*/\1/') <<LIFE
cm_id_create
cm_id_attach
ADDR_RESOLVED
ROUTE_RESOLVED
cm_send_req
cm_send_mra
CONNECT_RESPONSE
cm_send_rtu
cm_disconnect
cm_sent_dreq
DISCONNECTED
cm_id_destroy
LIFE
