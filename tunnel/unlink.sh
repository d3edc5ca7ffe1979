# shellcheck shell=sh
if [ -S "$1" ]; then rm -f -- "$1"; fi
