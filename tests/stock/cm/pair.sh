#!/usr/bin/env bash
# pair.sh 'SERVER' 'CLIENT'
# Under `belfry run`: runs an rdma_cm server on host 0 and a client on host 1; both must exit 0.
# It is for the programs whose two command lines differ by more than `belfry run --pair` adds.
set -euo pipefail

# shellcheck disable=SC2086  # each command is a list of words
BELFRY_HOST=0 $1 &
server=$!
trap 'kill $server 2>/dev/null' ERR
until "$BELFRY" status | grep -q listening; do
  kill -0 $server
  sleep 0.1
done
# shellcheck disable=SC2086
BELFRY_HOST=1 $2
wait $server
