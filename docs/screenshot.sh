#!/bin/sh
# Usage: screenshot.sh VIEW.gtkw PICTURE.png
# Opens a view in GTKWave on a virtual display, and takes its picture.
set -eu

if [ "${1:-}" != --inside ]; then
  exec xvfb-run --auto-servernum --server-args '-screen 0 1500x1000x24' "$0" --inside "$@"
fi
gtkwave --rcvar 'splash_disable on' "$2" &
trap 'kill $!' EXIT
sleep "${WAIT:-10}"
import -window root -crop 1450x900+4+100 +repage +dither -colors 64 "$3"
