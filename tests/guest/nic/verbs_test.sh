#!/bin/bash
# On each kernel: belfry_ib builds without a warning, and passes the cases of sw/linux/test.
set -euo pipefail
[[ -z ${SHORT:-} ]] || exit 77
here=$(dirname "$(realpath "$0")")
root=$here/../../..

for kernel in ${KERNEL:-6.1 6.12}; do
  headers=$("$BELFRY" guest --kernel "$kernel" --headers)
  rm -rf linux
  cp -R "$root/sw/linux" linux
  for folder in linux linux/test; do
    make -s -j"$(nproc)" -C "$headers" M="$PWD/$folder" CONFIG_DEBUG_INFO_BTF_MODULES= W=1 KCFLAGS=-Werror modules
  done
  "$BELFRY" guest --kernel "$kernel" --timeout 600 --out "run-$kernel" -- "$here/inside/verbs.sh"
done
