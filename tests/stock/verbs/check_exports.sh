#!/usr/bin/env bash
# check_exports.sh LIBRARY
# The preload library stands under rdma-core, so it must export nothing but functions of libc.
set -euo pipefail

names() {
  nm -D --defined-only "$1" | awk '{ sub(/@.*/, "", $3); print $3 }' | sort -u
}

ours=$(names "$1")
extra=$(comm -23 <(echo "$ours") <(names "$(c++ -print-file-name=libc.so.6)"))

[[ -z $extra ]] || echo "exported, but not libc's:"$'\n'"$extra"
[[ -n $ours && -z $extra ]]
