#!/bin/sh
# Installs the packages that are named, where there is apt-get and leave to use it.
command -v apt-get >/dev/null || exit 1
as_root=$([ "$(id -u)" = 0 ] || echo "sudo -n")
echo "Installing $*"
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
