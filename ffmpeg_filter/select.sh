#!/usr/bin/env bash
# select.sh VIDEO FOLDER [COUNT [OPTION...]]: ffmpeg selects the picks in one pass, and saves them in order of time.
set -euo pipefail
picks=$(bestframe pick -n "${3:-1}" "${@:4}" --print select -- "$1")
mkdir -p -- "$2"
ffmpeg -v error -nostdin -i "file:$1" -vf "$picks" -fps_mode passthrough "file:${2//%/%%}/%04d.png"
