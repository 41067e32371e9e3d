#!/usr/bin/env bash
# check_exports.sh LIBRARY
# The preload library must replace every function of the installed libibverbs and librdmacm that
# could be given one of its objects, and export nothing but public C names.
set -euo pipefail

functions() {
  nm -D --defined-only "$1" | awk '$2 == "T" || $2 == "W" { print $3 }'
}

real=$(c++ -print-file-name=libibverbs.so)
ours=$(nm -D --defined-only "$1" | awk '{ print $3 }' | sort -u)
no_object='_str$|rate|sysfs|_kern$|fork_range$|^ibv_register_driver$'
wanted=$(functions "$real" | grep -v PRIVATE | sed 's/@.*//' | grep -Ev "$no_object" | sort -u)
real_cm=$(c++ -print-file-name=librdmacm.so)
wanted=$({ echo "$wanted"; functions "$real_cm" | sed -n 's/^\(rdma_[^@]*\).*/\1/p'; } | sort -u)

missing=$(comm -13 <(echo "$ours") <(echo "$wanted"))
allowed='^(ibv_query_gid_type|listen|madvise|mmap|mmap64|mprotect|mremap|munmap)$'
extra=$(comm -23 <(echo "$ours") <(echo "$wanted") | grep -Ev "$allowed" || true)

[[ -z $missing ]] || echo "not replaced:"$'\n'"$missing"
[[ -z $extra ]] || echo "exported, but not public:"$'\n'"$extra"
[[ -n $wanted && -z $missing && -z $extra ]]
