#!/bin/bash
# Linux's own ntb_test.sh, on its unmodified driver. Nearly all of its time goes into reading 64 KiB
# through each window, so with INTx, and in the short form, its `cmp` looks at the first 64 bytes.
set -eu
# shellcheck source=tests/guest/expect.sh
. "$(dirname "$0")/../expect.sh"

mkdir quick
cat >quick/cmp <<'SCRIPT'
#!/bin/sh
exec /usr/bin/cmp -n 64 "$3" "$4"
SCRIPT
chmod +x quick/cmp

# try INTERRUPT PATH OPTION...
try() {
  local interrupt=$1 path=$2
  shift 2
  PATH=$path expect 0 '' "$BELFRY" guest --device ntb --timeout 1200 "$@" -- sh -ec \
    'ntb_test.sh -p 19 -w 65536 0000:00:08.0 0000:00:09.0; grep ntb_irq /proc/interrupts; dmesg'
  (($(grep -c Passed output) == 62)) || fail "not all 62 checks passed"
  (($(grep -cE "^ *[0-9]+: +[1-9][0-9]* +$interrupt" output) == 2)) || fail "no $interrupt interrupts"
  ! grep -E 'Call Trace|nobody cared' output || fail "the kernel complains"
}

[[ -n $SHORT ]] || try IO-APIC "$PWD/quick:$PATH" --intx
try PCI-MSI "${SHORT:+$PWD/quick:}$PATH" --out run

# ntb_perf has just reported success, though none of its 512 KiB has crossed.
holds output "the switch refused 131072 of host 1's accesses as inactive_window"
expect 0 '' "$BELFRY" explain run
holds output 'host 0, through BAR 1: every write \(131072\).*no translation.*BAR 2 entry 0 instead.*ntb_perf'
holds output 'host 1, through BAR 2 entry 0: every write \(131072\).*BAR 1 instead'
! grep 'broke its own rules' output || fail "explain blames the switch"
expect 0 'NTB doorbell: bits 0x80000000' "$BELFRY" log run
# Neither QEMU nor anything else can be run.
expect 0 '' env PATH=/nowhere "$BELFRY" replay run
