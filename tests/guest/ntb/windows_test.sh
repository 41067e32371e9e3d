#!/bin/bash
# Data written through each window arrives, and Linux's clients talk: in one guest, and between two.
set -eu
# shellcheck source=tests/guest/expect.sh
. "$(dirname "$0")/../expect.sh"
side=$(dirname "$0")/one_side

mkdir one two
cd one
# shellcheck disable=SC2016
expect 0 'host 1: ping-pong counts' "$BELFRY" guest --device ntb --timeout 300 -- \
  sh -ec '"$0" 0 & "$0" 1; wait $!' "$side"
[[ -z $SHORT ]] || exit 0

cd ../two
start_simulator --seed 1
"$BELFRY" guest --name "$name" --device ntb --host 0 --timeout 300 -- "$side" 0 &
first=$!
await test -e done-before-ntb_tool.0
expect 2 'another guest has host 0' "$BELFRY" guest --name "$name" --device ntb --host 0
expect 0 'guests have the switch' "$BELFRY" status --name "$name"
expect 0 'host 1: ping-pong counts' \
  "$BELFRY" guest --name "$name" --device ntb --host 1 --intx --timeout 300 -- "$side" 1
wait $first || fail "the first guest"
# Belfry's own drivers have the switch again.
is_linked() { "$BELFRY" status --name "$name" | grep -q 'link to host 0: up'; }
await is_linked
expect 0 '' "$BELFRY" ping --name "$name" 127.88.0.2
stop_simulator
