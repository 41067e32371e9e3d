#!/bin/bash
# A command in a guest is as one outside: its arguments, streams, folder, programs and status.
set -eu
# shellcheck source=tests/guest/expect.sh
. "$(dirname "$0")/../expect.sh"

mkdir programs "it's, here"
cat >programs/mine <<'SCRIPT'
#!/bin/sh
printf '%s|' "$@" "$GREETING" >&2
uname -r >made
cat
sleep 1000 &
exit 42
SCRIPT
chmod +x programs/mine
head -c 300000 /dev/urandom >sent
status=0
(
  PATH=$PWD/programs:$PATH
  cd "it's, here"
  GREETING="a 'b'" "$BELFRY" guest --device ntb -- mine 'one two' '' \$3
) <sent >received 2>error || status=$?
cat error
((status == 42)) || fail "the status is $status"
cmp sent received
holds error "^one two\|\|.3\|a 'b'\|$"
holds "it's, here/made" '^6\.1\.'
expect 2 'start it from another folder' env -C / "$BELFRY" guest -- true
[[ -z $SHORT ]] || exit 0

cp programs/mine seed=1
expect 42 '' "$BELFRY" guest --device ntb -- ./seed=1
expect 127 'no-such-program.*No such file' "$BELFRY" guest --device ntb -- no-such-program
# With no command there is a shell, and on a terminal it has one too.
expect 5 '^6\.1\.' "$BELFRY" guest --device ntb <<<'uname -r; exit 5'
expect 6 '/dev/pts/0' script -qec "${BELFRY@Q} guest --device ntb" /dev/null <<<'tty; exit 6'
