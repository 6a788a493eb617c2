#!/bin/sh
# Makes sure that there is a browser: one that is installed, else the system's package, else Playwright's download.
bin=$1
found() { "$bin/python" -c 'from twintrace.browser.engines.find import find_chromium; find_chromium()' 2>/dev/null; }

found || sh "$(dirname "$0")/apt.sh" chromium-headless-shell fonts-dejavu-core
found || "$bin/playwright" install chromium-headless-shell
found || "$bin/twintrace" doctor
