#!/bin/sh
# For `belfry guest`. Exports /run/nfs-server over RDMA on host 1's NIC, and mounts it from host 0's
# on /run/nfs. It tells the kernel what exportfs and rpc.mountd would, so it needs no NFS package.
set -eu

client=192.0.2.1 server=192.0.2.2
folder=/run/nfs-server
modprobe -a nfsd nfsv4 rpcrdma
mkdir -p $folder /run/nfs /var/lib/nfs/v4recovery
mount -t tmpfs none $folder
mount -t nfsd none /proc/fs/nfsd

# The client's name; its export, with no root squash and fsid 0; and that fsid's folder.
never=2147483647
options=$((0x2 | 0x400 | 0x2000)) # any port, no subtree check, fsid
echo "nfsd $client $never guest" >/proc/net/rpc/auth.unix.ip/channel
echo "guest $folder $never $options 65534 65534 0" >/proc/net/rpc/nfsd.export/channel
printf '%s\n' "guest 1 \\x00000000 $never $folder" >/proc/net/rpc/nfsd.fh/channel

echo -3 +4 >/proc/fs/nfsd/versions
echo rdma 20049 >/proc/fs/nfsd/portlist
echo 2 >/proc/fs/nfsd/threads
echo Y >/proc/fs/nfsd/v4_end_grace
mount -i -t nfs4 -o vers=4.2,proto=rdma,port=20049,addr=$server,clientaddr=$client $server:/ /run/nfs
