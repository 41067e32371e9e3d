#!/bin/bash
# shellcheck source=tests/guest/nic/inside/common.sh
. "$(dirname "$0")/common.sh"

size=4200001
sum() { md5sum <"$1"; }

"$examples/nfs.sh"
head -c $size /dev/urandom >/run/original
cp /run/original /run/nfs/copy
[[ $(sum /run/nfs-server/copy) == "$(sum /run/original)" ]] || fail "the server's file differs"
echo 1 >/proc/sys/vm/drop_caches
[[ $(sum /run/nfs/copy) == "$(sum /run/original)" ]] || fail "the file that was read back differs"
for host in 0 1; do
  (($(counter $host rx_bytes) > size)) || fail "the file did not reach host $host's NIC"
done
umount /run/nfs
expect_quiet_kernel "^NFSD: Using"
