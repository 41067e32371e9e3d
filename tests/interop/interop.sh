#!/usr/bin/env bash
# interop.sh BELFRY TRAFFIC FOLDER
# Runs Belfry against Linux Soft-RoCE, over IPv4 and IPv6 and with each side as the client: on a
# clean wire, on one that loses 2% of the frames each way, and on a VLAN. $INTEROP_ROUNDS can name
# fewer of these. FOLDER receives the logs, and each round's record and capture.
set -euo pipefail

belfry=$(realpath "$1") traffic=$(realpath "$2") folder=$3
in_rxe=$(dirname "$(realpath "$0")")/in-rxe
read -ra rounds <<<"${INTEROP_ROUNDS:-clean lossy vlan}"
name=interop-$$
limit=${INTEROP_LIMIT:-120}  # seconds for the guest to boot, and for each program

rm -rf "$folder"/{jobs,logs,clean,lossy,vlan}
mkdir -p "$folder"/{jobs,logs}
cd "$folder"
cp "$traffic" jobs/traffic
sockets=$(mktemp -d)  # a socket's path must be short
started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$sockets"' EXIT

# The guest is reached through a shared folder, which has no way to wake us, so this polls.
await() {
  local deadline=$((SECONDS + limit + 10))
  until "$@"; do
    if ((SECONDS > deadline)) || ! kill -0 "${started[0]}" 2>/dev/null; then
      cat logs/guest logs/*-belfry >&2 || true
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
  local log=logs/${title// /-}-$client_side-client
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

# run_round NAME IPV4_NETWORK IPV6_NETWORK [OPTION...]: Linux is host 1 of each, and Belfry host 2.
run_round() {
  local round=$1 services=(rc ud) loss=0 family network sides server address client service
  # Nothing repeats a lost datagram.
  [[ $round != lossy ]] || services=(rc) loss=2
  on_linux "tc qdisc replace dev eth0 root netem loss $loss%" "logs/$round-netem"
  "$belfry" up --name "$name" --ethernet "$sockets/wire" --address "${2}2,${3}2" --pcap --out "$round" \
    "${@:4}" 2>"logs/$round-belfry" &
  started[1]=$!
  await grep -qs "hosts are up" "logs/$round-belfry"
  for family in "IPv4 $2" "IPv6 $3"; do
    read -r family network <<<"$family"
    for sides in "linux ${network}1 belfry" "belfry ${network}2 linux"; do
      read -r server address client <<<"$sides"
      exchange "$round $family rping" "$server" "rping -s -a $address -V -C 10 -S 5000" \
                                      "$client" "rping -c -a $address -V -C 10 -S 5000"
      for service in "${services[@]}"; do
        exchange "$round $family $service" "$server" "jobs/traffic server $service $address" \
                                           "$client" "jobs/traffic client $service $address"
      done
    done
  done
  "$belfry" counters --name "$name" --vendor >"logs/$round-counters"
  on_linux "tc -s qdisc show dev eth0" "logs/$round-netem"
  kill -INT "${started[1]}"
  wait "${started[1]}" || failures=$((failures + 1))
  unset 'started[1]'
}

"$in_rxe" -c 1 -m 1024 -t $((10 * limit)) -e "$sockets/wire" "$job_loop" >logs/guest 2>&1 &
started+=($!)
await test -e jobs/ready

failures=0
for round in "${rounds[@]}"; do
  case $round in
    clean) run_round clean 192.0.2. 2001:db8:: ;;
    lossy) run_round lossy 192.0.2. 2001:db8:: --loss 0.02 ;;
    vlan) run_round vlan 198.51.100. 2001:db8:5:: --vlan 5 ;;
    *) echo "interop: no round '$round'; choose from clean, lossy and vlan" >&2 && exit 2 ;;
  esac
done

touch jobs/end
wait "${started[0]}"
trap 'rm -rf "$sockets"' EXIT
((failures == 0))
