# shellcheck shell=bash
# What the tests of guests share. Source it.

fail() {
  echo "failed: $*" >&2
  exit 1
}

# expect STATUS PATTERN COMMAND...: leaves both of the command's streams in the file `output`.
expect() {
  local wanted=$1 pattern=$2 status=0
  shift 2
  echo "+ $*"
  "$@" >output 2>&1 || status=$?
  cat output
  ((status == wanted)) || fail "the status is $status, not $wanted"
  [[ -z $pattern ]] || holds output "$pattern"
}

holds() { grep -qE -- "$2" "$1" || fail "$1 lacks '$2'"; }

# await COMMAND...: until it succeeds, for two minutes at most.
await() {
  local end=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < end)) || fail "still waiting for: $*"
    sleep 0.1
  done
}

# start_simulator OPTION...: a `belfry up` named $name, which ends with the test or stop_simulator.
start_simulator() {
  name=guest-test-$$
  "$BELFRY" up --name "$name" "$@" 2>up.log &
  simulator=$!
  trap 'kill "$simulator" 2>/dev/null' EXIT
  await grep -qs 'hosts are up' up.log
}

stop_simulator() {
  trap - EXIT
  kill "$simulator"
  wait "$simulator" || fail "the simulator: $(<up.log)"
}
