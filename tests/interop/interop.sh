#!/usr/bin/env bash
# interop.sh BELFRY TRAFFIC FOLDER
# Runs Belfry against Linux Soft-RoCE, with each side as the client. FOLDER receives the logs, and
# the simulator's record and capture.
set -euo pipefail

belfry=$(realpath "$1") traffic=$(realpath "$2") folder=$3
in_rxe=$(dirname "$(realpath "$0")")/in-rxe
linux=192.0.2.1 ours=192.0.2.2
name=interop-$$
limit=${INTEROP_LIMIT:-120}  # seconds for the guest to boot, and for each program

rm -rf "$folder"/{jobs,logs,run}
mkdir -p "$folder"/{jobs,logs}
cd "$folder"
cp "$traffic" jobs/traffic
sockets=$(mktemp -d)  # a socket's path must be short
started=()
trap 'kill "${started[@]}" 2>/dev/null; wait; rm -rf "$sockets"' EXIT

# The guest is reached through a shared folder, which has no way to wake us, so this polls.
await() {
  local deadline=$((SECONDS + limit + 10))
  until "$@"; do
    if ((SECONDS > deadline)) || ! kill -0 "${started[0]}" 2>/dev/null; then
      cat logs/guest logs/belfry >&2 || true
      echo "interop: gave up waiting for: $*" >&2
      exit 1
    fi
    sleep 0.2
  done
}

# The guest runs each script that appears under this name, and leaves its status.
# shellcheck disable=SC2016
job_loop='touch jobs/ready
  until [ -e jobs/end ]; do
    if [ -e jobs/next ]; then mv jobs/next jobs/now; bash jobs/now; echo $? >jobs/s; mv jobs/s jobs/status; fi
    sleep 0.2
  done'

on_linux() {
  rm -f jobs/status
  cat >jobs/draft <<JOB
timeout $limit $1 >>$2 2>&1 &
while [ "${3:-}" = server ] && [ -d /proc/\$! ] && [ ! -e jobs/listening ]; do
  if rdma resource show cm_id | grep -q LISTEN; then touch jobs/listening; fi
done
wait \$!
JOB
  mv jobs/draft jobs/next
  await test -e jobs/status
  return "$(<jobs/status)"
}

on_belfry() {
  # shellcheck disable=SC2086  # the command is a list of words
  "$belfry" run --attach --name "$name" --host 0 -- timeout "$limit" $1 >>"$2" 2>&1
}

linux_listens() { test -e jobs/listening; }
belfry_listens() { [[ $("$belfry" status --name "$name") == *listening* ]]; }
listens_or_ended() { "$1_listens" || ! kill -0 "$2" 2>/dev/null; }

exchange() {
  local title=$1 server_side=$2 server=$3 client_side=$4 client=$5 status=0
  local log=logs/$title-$client_side-client
  rm -f jobs/listening
  "on_$server_side" "$server" "$log.server" server &
  local serving=$!
  await listens_or_ended "$server_side" "$serving"
  "on_$client_side" "$client" "$log.client" || status=$?
  if wait "$serving" && ((status == 0)); then
    echo "passed: $title, with $client_side as the client"
  else
    tail -n 20 "$log".*
    echo "FAILED: $title, with $client_side as the client"
    failures=$((failures + 1))
  fi
}

"$in_rxe" -c 1 -m 1024 -t $((10 * limit)) -e "$sockets/wire" "$job_loop" >logs/guest 2>&1 &
started+=($!)
await test -e jobs/ready
"$belfry" up --name "$name" --ethernet "$sockets/wire" --address $ours --pcap --out run 2>logs/belfry &
started+=($!)
await grep -qs "hosts are up" logs/belfry

failures=0
for sides in "linux $linux belfry" "belfry $ours linux"; do
  read -r server address client <<<"$sides"
  exchange rping "$server" "rping -s -a $address -V -C 10 -S 5000" \
                 "$client" "rping -c -a $address -V -C 10 -S 5000"
  for service in rc ud; do
    exchange $service "$server" "jobs/traffic server $service $address" \
                      "$client" "jobs/traffic client $service $address"
  done
done

"$belfry" counters --name "$name" --vendor >logs/counters
kill -INT "${started[1]}"
wait "${started[1]}" || failures=$((failures + 1))
touch jobs/end
wait "${started[0]}"
trap 'rm -rf "$sockets"' EXIT
((failures == 0))
