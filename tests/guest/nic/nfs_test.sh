#!/bin/sh
# A file goes to Linux's NFS server over RDMA, and comes back.
[ -z "${SHORT:-}" ] || exit 77
exec "$BELFRY" guest --kernel "${KERNEL:-6.1}" --timeout 600 --out run -- "$(dirname "$(realpath "$0")")/inside/nfs.sh"
