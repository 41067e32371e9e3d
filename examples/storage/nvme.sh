#!/bin/sh
# nvme.sh [OPTION,...]
# For `belfry guest`. Offers the file /run/nvme.img as an NVMe disk on host 1's NIC, connects to it
# from host 0's, and prints the disk's device. Options, such as reconnect_delay=1, go to Linux's host.
set -eu

target=192.0.2.2
config=/sys/kernel/config/nvmet
modprobe -a nvmet-rdma nvme-rdma
[ -d $config ] || mount -t configfs none /sys/kernel/config

if [ ! -d $config/ports/1 ]; then
  truncate -s 32M /run/nvme.img
  disk=$config/subsystems/belfry
  mkdir $disk $disk/namespaces/1 $config/ports/1
  echo 1 >$disk/attr_allow_any_host
  echo /run/nvme.img >$disk/namespaces/1/device_path
  echo 1 >$disk/namespaces/1/buffered_io
  echo 1 >$disk/namespaces/1/enable
  echo rdma >$config/ports/1/addr_trtype
  echo ipv4 >$config/ports/1/addr_adrfam
  echo $target >$config/ports/1/addr_traddr
  echo 4420 >$config/ports/1/addr_trsvcid
  ln -s $disk $config/ports/1/subsystems
fi

# This is what `nvme connect` writes. The disk appears once Linux has scanned the controller.
echo "transport=rdma,traddr=$target,trsvcid=4420,nqn=belfry${1:+,$1}" >/dev/nvme-fabrics
tries=600
until [ -b /dev/nvme0n1 ]; do
  [ $((tries -= 1)) -gt 0 ] || { echo "nvme.sh: the disk did not appear" >&2; exit 1; }
  sleep 0.1
done
echo /dev/nvme0n1
