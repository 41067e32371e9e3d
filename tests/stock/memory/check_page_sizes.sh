#!/bin/sh
# check_page_sizes.sh BELFRY REGISTER_PAGES KIND: the page sizes that a program's regions get.
set -eu
belfry=$1 program=$2 kind=$3
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# expect "SIZE SIZE" [OPTION...]
expect() {
  wanted=$1
  shift
  "$belfry" run --quiet --out "$out" "$@" -- "$program" "$kind"
  got=$("$belfry" log "$out" | sed -n 's/.*iova=0x200000000000 .*page_size=\([0-9]*\).*/\1/p' | xargs)
  [ "$got" = "$wanted" ] || { echo "with '$*' the pages are of '$got', not '$wanted'"; exit 1; }
}

if [ "$kind" = small ]; then
  expect "4096 4096"
  expect "2097152 2097152" --huge-pages
else
  expect "2097152 4096"
  expect "65536 4096" --max-page-size 64K
fi
