#!/bin/sh
# Installs whichever of the distribution's packages are missing from the named sets.
set -eu

wanted=""
for set in "$@"; do
  case "$set" in
    build) wanted="$wanted cmake g++ libcli11-dev libfmt-dev libibverbs-dev liblz4-dev libpcap-dev
      librdmacm-dev libtomlplusplus-dev liburing-dev libzstd-dev ninja-build nlohmann-json3-dev
      catch2 ccache make python3 verilator zlib1g-dev" ;;
    test) wanted="$wanted gtkwave ibverbs-utils libfabric-bin libfabric-dev libmpich-dev
      libopenmpi-dev libtcmalloc-minimal4 mpich
      openmpi-bin opensta perftest python3 python3-pyverbs qperf rdmacm-utils tshark ucx-utils" ;;
    bench) wanted="$wanted busybox-static ibverbs-providers ibverbs-utils iproute2 perftest
      python3-matplotlib qemu-system-x86 time" ;;
    interop) wanted="$wanted busybox-static ibverbs-providers iproute2 qemu-system-x86 rdmacm-utils" ;;
    guest) wanted="$wanted busybox-static fio gcc iproute2 kmod qemu-system-x86 tshark xz-utils" ;;
    fuzz) wanted="$wanted clang libclang-rt-dev" ;;
    package) wanted="$wanted dpkg-dev file" ;;
    synth) wanted="$wanted opensta" ;;
    waves) wanted="$wanted gtkwave" ;;
    screenshot) wanted="$wanted gtkwave imagemagick xauth xvfb" ;;
    tutorial) wanted="$wanted git gtkwave python3 xauth xvfb" ;;
    venv) wanted="$wanted python3-venv" ;;
    lint) wanted="$wanted clang-format clang-tidy git shellcheck" ;;
    *) echo "$0: there is no set of packages named $set" >&2; exit 2 ;;
  esac
done

# Elsewhere, and for those who bring their own tools, CMake says what it cannot find.
if [ -n "${BELFRY_NO_INSTALL:-}" ] || ! command -v dpkg-query >/dev/null; then exit 0; fi

# shellcheck disable=SC2086
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $wanted 2>/dev/null || true)
missing=""
for package in $wanted; do
  if [ "$package" = verilator ] && command -v verilator >/dev/null; then continue; fi
  echo "$installed" | grep -qxF "installed $package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Missing packages:$missing"
as_root=""
if [ "$(id -u)" != 0 ]; then
  as_root=sudo
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo. As root, run: apt-get install$missing" >&2
    exit 2
  fi
fi
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
