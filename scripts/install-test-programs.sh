#!/bin/sh
# The tests use every engine, a real window and a real server. One whose program cannot be had is skipped, and says so.
here=$(dirname "$0")
missing=
for pair in Xvfb:xvfb xdotool:xdotool chromium:chromium redis-server:redis-server hyperfine:hyperfine curl:curl jq:jq \
  git-lfs:git-lfs; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -z "$missing" ] || sh "$here/apt.sh" $missing

# One at a time, so that a system which lacks one package still gets the other.
found() { "$here/../.venv/bin/python" -c "from twintrace.browser.engines import find; find.find_$1()" 2>/dev/null; }
for pair in firefox:firefox-esr webkit:libwebkit2gtk-4.1-0; do
  engine=${pair%:*}
  found "$engine" || sh "$here/apt.sh" "${pair#*:}"
  found "$engine" || echo "The tests on $engine will be SKIPPED: ${pair#*:} could not be installed."
done
exit 0
