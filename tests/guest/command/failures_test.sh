#!/bin/bash
# What keeps a guest from starting, or ends it, is named.
set -eu
# shellcheck source=tests/guest/expect.sh
. "$(dirname "$0")/../expect.sh"

mkdir programs
expect 2 'install the package qemu-system-x86' env PATH="$PWD/programs" "$BELFRY" guest
printf '#!/bin/sh\necho "QEMU emulator version 10.0.2 (Debian)"\n' >programs/qemu-system-x86_64
chmod +x programs/*
expect 2 'QEMU 10.0.2 cannot be used' env PATH="$PWD/programs:$PATH" "$BELFRY" guest
expect 2 'no package linux-image-5.3-amd64' env XDG_CACHE_HOME="$PWD/cache" "$BELFRY" guest --kernel 5.3
expect 2 'this is no kernel module' "$BELFRY" guest --module "$0"
expect 2 'takes nic or ntb' "$BELFRY" guest --device disk
expect 2 'untagged IPv4' "$BELFRY" guest --vlan 5
expect 2 'hosts 0 to 1' "$BELFRY" guest --seed 2 --host 2
expect 2 'no simulator named' "$BELFRY" guest --name "absent-$$"
[[ -z $SHORT ]] || exit 0

expect 1 'failed at cycle [0-9]+: the guest panicked' "$BELFRY" guest --device ntb --out panic -- \
  sh -c 'echo c >/proc/sysrq-trigger'
holds output 'sysrq triggered crash'
holds panic/console.log 'sysrq triggered crash'
expect 124 'did not end within 1 s' "$BELFRY" guest --device ntb --timeout 1 -- sleep 1000

# A user's own driver, which makes a mistake on request.
mkdir module
cp "$(dirname "$0")"/{Kbuild,mine.c} module
make -s -C "$("$BELFRY" guest --headers)" M="$PWD/module" CONFIG_DEBUG_INFO_BTF_MODULES= modules
guest=("$BELFRY" guest --module module/mine.ko)
mistake() { echo "dmesg >dmesg; ls /sys/module >modules; echo $1 >/sys/bus/pci/devices/0000:00:08.0/mistake; sleep 1000"; }
expect 1 'wrote 2 bytes at 0x100 in the NIC' "${guest[@]}" -- sh -c "$(mistake narrow)"
holds dmesg 'mine 0000:00:08.0: BLFY, 16 vectors, argument 1122334455667788, reset 0, transport 1 then 0'
holds dmesg 'mine 0000:00:09.0: BLFY'
! grep -qx belfry_ib modules || fail "belfry_ib was loaded too"
expect 1 'the guest hangs' "${guest[@]}" --patience 30 -- sh -c "$(mistake spin)"
holds output '^  .*mine: spinning'
