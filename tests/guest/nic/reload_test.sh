#!/bin/sh
# The driver unloads and loads again, and nothing is left in the kernel or in the NIC.
[ -z "${SHORT:-}" ] || exit 77
exec "$BELFRY" guest --kernel "${KERNEL:-6.1}" --timeout 600 --out run -- "$(dirname "$(realpath "$0")")/inside/reload.sh"
