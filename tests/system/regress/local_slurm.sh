#!/bin/sh
# Runs a command beside a private one-node Slurm, from Debian's slurm-wlm and munge. It listens on
# loopback only, takes jobs from this user only, and is gone when the command ends.
#
#   tests/system/regress/local_slurm.sh build/bin/belfry regress --slurm --seeds 1..20 --out build/farm
#
# SLURM_PORT and the port after it must be free.
set -eu

if [ $# -eq 0 ]; then
  echo "usage: $0 COMMAND..." >&2
  exit 2
fi
PATH=$PATH:/usr/sbin
for program in mungekey munged slurmctld slurmd sbatch; do
  if ! command -v "$program" >/dev/null; then
    echo "$0: $program is missing; install slurm-wlm and munge" >&2
    exit 2
  fi
done

# Slurm can listen on every address, or on that of the machine's name.
address=$(getent ahostsv4 "$(uname -n)" | awk '{ print $1; exit }')
case "$address" in
  127.*) ;;
  *)
    echo "$0: the name $(uname -n) must stand for a loopback address, not for '$address'" >&2
    exit 2
    ;;
esac

port=${SLURM_PORT:-18417}
user=$(id -un)
folder=$(mktemp -d)
daemons=""
stop() {
  if [ -n "$daemons" ]; then
    scancel --user="$user" 2>/dev/null || true
    for daemon in $daemons; do
      kill "$daemon" 2>/dev/null || true
      wait "$daemon" || true
    done
  fi
  rm -rf "$folder"
}
trap stop EXIT
trap 'exit 130' INT TERM HUP

mkdir "$folder/state" "$folder/spool"
export SLURM_CONF="$folder/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=belfry
SlurmctldHost=localhost($address)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=$port
SlurmdPort=$((port + 1))
SlurmUser=$user
SlurmdUser=$user
AuthType=auth/munge
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=$address CPUs=$(nproc) State=UNKNOWN
PartitionName=local Nodes=localhost Default=YES State=UP
END

start() {
  "$@" >>"$folder/log" 2>&1 &
  daemons="$! $daemons"
}
await() {
  for _ in $(seq 120); do
    if "$@"; then return; fi
    sleep 0.5
  done
  echo "$0: Slurm did not start:" >&2
  cat "$folder/log" >&2
  exit 1
}
# shellcheck disable=SC2317 # await calls it
node_is_idle() { [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; }

# The socket's folder is private, which munged takes for a mistake unless it is forced.
mungekey --create --keyfile="$folder/munge.key"
start munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
  --pid-file="$folder/munged.pid" --seed-file="$folder/munge.seed"
await test -S "$folder/munge.socket"
start slurmctld -D
start slurmd -D -N localhost
await node_is_idle

"$@"
