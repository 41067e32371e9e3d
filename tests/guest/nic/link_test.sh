#!/bin/sh
# NVMe outlasts a link that goes down under I/O.
[ -z "${SHORT:-}" ] || exit 77
exec "$BELFRY" guest --kernel "${KERNEL:-6.1}" --timeout 600 --out run -- "$(dirname "$(realpath "$0")")/inside/link.sh"
