#!/usr/bin/env bash
# Usage: run.sh [SECONDS [NAME...]]. What a fuzzer has learnt, and any input that fails, stay in build-fuzz/NAME.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:-600}
(($# == 0)) || shift
(($# > 0)) || set -- scene_file formula scene snapshot

for name; do
  corpus=build-fuzz/$name/corpus
  mkdir -p "$corpus"
  case $name in
    scene_file | scene) cp examples/*.json examples/*.yaml tests/snapshots/scenes/*.yaml tests/fuzz/seeds/*.yaml "$corpus" ;;
    formula) split -l 1 tests/fuzz/seeds/formulas.txt "$corpus/seed-" ;;
    snapshot) cp tests/snapshots/v*/*.snapshot "$corpus" ;;
  esac
  "build-fuzz/bin/fuzz-$name" -max_total_time="$seconds" -timeout=30 -rss_limit_mb=4096 -malloc_limit_mb=1024 \
    -max_len="$([[ $name == snapshot ]] && echo 400000 || echo 8000)" -print_final_stats=1 \
    -artifact_prefix="build-fuzz/$name/" "$corpus"
done
