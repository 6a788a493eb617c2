#!/bin/sh
# The tests use a real window and a real server. One whose program cannot be had is skipped, and says so.
missing=
for pair in Xvfb:xvfb xdotool:xdotool chromium:chromium redis-server:redis-server hyperfine:hyperfine; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -z "$missing" ] || sh "$(dirname "$0")/apt.sh" $missing
exit 0
