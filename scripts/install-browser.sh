#!/bin/sh
# Makes sure that there is a browser: one that is installed, else the system's package, else Playwright's download.
bin=$1
found() { "$bin/python" -c 'from twintrace.browser.engines.find import find_chromium; find_chromium()' 2>/dev/null; }
found && exit 0

if command -v apt-get >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo "sudo -n")
  echo "Installing chromium-headless-shell"
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends chromium-headless-shell fonts-dejavu-core >/dev/null
  found && exit 0
fi

"$bin/playwright" install chromium-headless-shell
found || "$bin/twintrace" doctor
