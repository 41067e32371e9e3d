#!/bin/sh
# Usage: screenshot.sh VIEW.gtkw PICTURE.png
# Opens a view in GTKWave on a virtual display, and takes its picture.
set -eu

if [ "${1:-}" != --inside ]; then
  exec timeout 120 xvfb-run --auto-servernum --server-args '-screen 0 1500x1000x24' "$0" --inside "$@"
fi
gtkwave --rcvar 'splash_disable on' "$2" &
trap 'kill $!' EXIT

# It has finished once the traces, which are green, are there and the picture holds still.
last=""
while :; do
  import -window root -crop 1450x900+4+100 +repage +dither -colors 64 "$3"
  now=$(identify -format '%#' "$3")
  green=$(convert "$3" -fuzz 30% -fill black +opaque lime -format '%[fx:maxima.g > 0.5]' info:)
  [ "$green" = 1 ] && [ "$now" = "$last" ] && break
  last=$now
done
