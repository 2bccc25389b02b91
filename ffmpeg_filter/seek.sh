#!/usr/bin/env bash
# seek.sh VIDEO FOLDER [COUNT [OPTION...]]: ffmpeg seeks to each pick, and saves 0001.png and so on, best first.
set -euo pipefail
times=$(bestframe pick -n "${3:-1}" "${@:4}" --print ss -- "$1")
mkdir -p -- "$2"
rank=0
for time in $times; do
  printf -v name '%04d.png' $((++rank))
  ffmpeg -v error -nostdin -n -ss "$time" -i "file:$1" -frames:v 1 -update 1 "file:$2/$name"
done
