#!/usr/bin/env bash
# Builds the image, starts its server, and runs a scene against it with the image's own CLI.
set -euo pipefail
cd "$(dirname "$0")/.."

image=orrery-test-image
work=$(mktemp -d)

# Each engine defines: build_image, start_server (which sets `address`), inside, stop_server, health_check and clean_up.
if docker info > /dev/null 2>&1; then
  build_image() { docker build -t $image -f docker/Dockerfile .; }
  start_server() {
    container=$(docker run --detach $image)
    address=127.0.0.1:50051
  }
  inside() { docker exec "$container" "$@"; }
  stop_server() {
    docker stop "$container" > /dev/null
    [[ $(docker inspect --format '{{.State.ExitCode}}' "$container") == 0 ]]
  }
  health_check() { docker inspect --format '{{.Config.Healthcheck.Test}}' $image; }
  clean_up() { [[ -z ${container:-} ]] || docker rm --force "$container" > /dev/null; }
else
  ((EUID == 0)) || { echo "With no Docker engine this needs root, for buildah and debootstrap." >&2 && exit 1; }
  export BUILDAH_ISOLATION=chroot
  builder() { buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }
  build_image() {
    # A minimal Debian stands in for the official base image, so that no registry is needed.
    debootstrap --variant=minbase bookworm "$work/base" > "$work/debootstrap.log"
    local base
    base=$(builder from scratch)
    builder add --quiet "$base" "$work/base" /
    builder commit --quiet --rm "$base" debian:bookworm-slim
    builder bud --format docker --pull-never -t $image -f docker/Dockerfile .
  }
  start_server() {
    container=$(builder from --pull-never $image)
    # A chroot shares this machine's network, so the server takes a free port of loopback. It ends with its input.
    coproc server { builder run "$container" -- orrery-server --listen 127.0.0.1:0 --exit-with-stdin; }
    server_pid=$!
    read -r -t 60 _ _ address <&"${server[0]}"
  }
  inside() { builder run "$container" -- "$@" < /dev/null; }
  stop_server() {
    local input=${server[1]}
    exec {input}>&-
    wait "$server_pid"
  }
  health_check() { builder inspect --type image --format '{{.Docker.Config.Healthcheck.Test}}' $image; }
  clean_up() { :; }
fi
trap 'clean_up; rm -rf "$work"' EXIT

expect() {
  [[ $2 == *"$3"* ]] || { echo "FAILED: $1: no \"$3\" in: $2" >&2 && exit 1; }
  echo "ok: $1"
}

build_image
start_server
for _ in {1..30}; do
  if inside orrery info --server "$address" > /dev/null 2>&1; then break; fi
  sleep 1
done
expect "it does not run as root" "$(inside id -u)" 10001
expect "it has a health check" "$(health_check)" "orrery info"
expect "the health check's command passes" "$(inside orrery info --server "$address")" threads
expect "a scene runs" "$(inside orrery run /usr/share/orrery/examples/dam_break.json --server "$address" \
  --steps 10 --every 10 --jsonl --arrays none --out dam.gif)" '"step": 10, '
expect "it makes a GIF" "$(inside head -c 6 dam.gif)" GIF89a
stop_server
echo "ok: the server ends cleanly"
