#!/usr/bin/env bash
# check_spread.sh BELFRY: which devices a rank sees, and what `belfry run` puts in its environment.
set -euo pipefail
belfry=$1

# expect DEVICES VARIABLE=VALUE...
expect() {
  local seen
  seen=$(env "${@:2}" ibv_devices | grep -o 'belfry[0-9]*' | sort | xargs)
  [[ $seen == "$1" ]] || { echo "with ${*:2}: expected $1, but saw $seen"; exit 1; }
}

if [[ ${2:-} == inside ]]; then
  expect "belfry0 belfry1 belfry2" NO_RANK=1
  for variable in OMPI_COMM_WORLD_RANK PMI_RANK PMIX_RANK SLURM_PROCID; do
    expect belfry2 "$variable=2"
    expect belfry1 "$variable=4"
  done
  expect belfry1 SLURM_PROCID=0 PMI_RANK=1
  expect belfry2 BELFRY_HOST=2 PMI_RANK=1
  # A run inside this one is not spread unless it says so.
  [[ $(PMI_RANK=1 "$belfry" run -- ibv_devices | grep -c belfry) == 2 ]]
  exit
fi

unset OMPI_COMM_WORLD_RANK PMI_RANK PMIX_RANK SLURM_PROCID UCX_TLS UCX_FENCE_MODE
"$belfry" run --spread --hosts 3 -- "$0" "$belfry" inside
[[ $("$belfry" run -- printenv UCX_TLS) == rc_verbs,ud_verbs,self ]]
[[ $(UCX_TLS=mine "$belfry" run -- printenv UCX_TLS) == mine ]]
# shellcheck disable=SC2016
[[ $("$belfry" run --spread -- sh -c 'echo "${UCX_FENCE_MODE-unset}"') == unset ]]
for other in --pair --host=0; do
  status=0
  message=$("$belfry" run --spread "$other" -- true 2>&1) || status=$?
  [[ $status == 2 && $message == *"neither --pair nor --host"* ]]
done
