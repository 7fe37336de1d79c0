#!/usr/bin/env bash
# Runs inside the system that run.sh makes, since arm64's libraries would displace some of this machine's own.
set -euo pipefail

packages=(g++-aarch64-linux-gnu qemu-user python3-numpy)
for package in $(ORRERY_ARCHITECTURE=arm64 ./dev packages build); do
  case $package in
    g++ | nodejs | npm) ;;
    lib*-dev | pkg-config) packages+=("$package:arm64") ;;
    *) packages+=("$package") ;;
  esac
done
dpkg --add-architecture arm64
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" > /dev/null

# The live view is the same on every machine, and building it would mean running the CLI.
cmake -S . -B build -G Ninja --toolchain tests/ports/arm64.cmake -DORRERY_BUILD_TESTS=OFF -DORRERY_BUILD_WEB=OFF --log-level=WARNING
cmake --build build --parallel "$(nproc)" --target orrery -- -k 0
exec python3 -B tests/ports/run_scenes.py build/bin
