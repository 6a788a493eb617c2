#!/bin/sh
# The test of `record` uses a real window. Without these it is skipped, and says so.
for program in Xvfb xdotool chromium; do
  command -v $program >/dev/null || { sh "$(dirname "$0")/apt.sh" xvfb xdotool chromium; break; }
done
exit 0
