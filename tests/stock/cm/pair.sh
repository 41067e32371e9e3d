#!/usr/bin/env bash
# belfry run --pair -- pair.sh 'SERVER' 'CLIENT'
# For programs whose two command lines differ by more than the address that --pair adds.
set -euo pipefail

command=$1
(($# == 2)) || command=$2
# shellcheck disable=SC2086  # the command is a list of words
exec $command
