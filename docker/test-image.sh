#!/usr/bin/env bash
# Builds the image, starts its server, runs a scene against it with the image's own CLI, and restarts it.
set -euo pipefail
cd "$(dirname "$0")/.."

image=orrery-test-image
work=$(mktemp -d)

# Each engine defines: build_image, start_server (which sets `address`), inside, stop_server, printed, health_check,
# in_worker_image and clean_up.
if docker info > /dev/null 2>&1; then
  build_image() { docker build -t $image -f docker/Dockerfile .; }
  in_worker_image() {
    docker build -t $image-worker --target worker -f docker/Dockerfile . >&2
    docker run --rm $image-worker "$@"
  }
  start_server() {
    container=${container:-$(docker create $image)}
    docker start "$container" > /dev/null
    address=127.0.0.1:50051
  }
  inside() { docker exec "$container" "$@"; }
  stop_server() {
    docker stop "$container" > /dev/null
    [[ $(docker inspect --format '{{.State.ExitCode}}' "$container") == 0 ]]
  }
  printed() { docker logs "$container" 2> /dev/null; }
  health_check() { docker inspect --format '{{.Config.Healthcheck.Test}}' $image; }
  clean_up() { [[ -z ${container:-} ]] || docker rm --force "$container" > /dev/null; }
else
  ((EUID == 0)) || { echo "With no Docker engine this needs root, for buildah and debootstrap." >&2 && exit 1; }
  export BUILDAH_ISOLATION=chroot
  builder() { buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }
  in_container() { builder run "$container" -- "$@"; }
  build_image() {
    # A minimal Debian stands in for the official base image, so that no registry is needed.
    debootstrap --variant=minbase bookworm "$work/base" > "$work/debootstrap.log"
    local base
    base=$(builder from scratch)
    builder add --quiet "$base" "$work/base" /
    # On a network with a certificate authority of its own, npm must trust in there what it trusts here.
    if [[ -f ${NODE_EXTRA_CA_CERTS:-} ]]; then
      builder add --quiet "$base" "$NODE_EXTRA_CA_CERTS" /etc/extra-ca.pem
      builder config --env NODE_EXTRA_CA_CERTS=/etc/extra-ca.pem "$base"
    fi
    builder commit --quiet --rm "$base" debian:bookworm-slim
    builder bud --format docker --pull-never -t $image -f docker/Dockerfile .
  }
  in_worker_image() {
    # On top of the image that is there, since this store keeps no layers to use again.
    sed -n "/^FROM server AS worker/,/^CMD/{s/^FROM server/FROM $image/;p}" docker/Dockerfile > "$work/Worker"
    builder bud --format docker --pull-never -t $image-worker -f "$work/Worker" . >&2
    builder run "$(builder from --pull-never $image-worker)" -- "$@" < /dev/null
  }
  start_server() {
    container=${container:-$(builder from --pull-never $image)}
    # A chroot shares this machine's network, so the server takes free ports of loopback. It ends with its input.
    coproc server { in_container orrery-server --listen 127.0.0.1:0 --http 127.0.0.1:0 --exit-with-stdin; }
    server_pid=$!
    local line=
    until [[ $line == listening* ]]; do
      read -r -t 60 line <&"${server[0]}"
      echo "$line" >> "$work/printed"
    done
    address=${line##* }
  }
  inside() { in_container "$@" < /dev/null; }
  stop_server() {
    local input=${server[1]}
    exec {input}>&-
    wait "$server_pid"
  }
  printed() { cat "$work/printed"; }
  health_check() { builder inspect --type image --format '{{.Docker.Config.Healthcheck.Test}}' $image; }
  clean_up() { :; }
fi
trap 'clean_up; rm -rf "$work"' EXIT

expect() {
  [[ $2 == *"$3"* ]] || { echo "FAILED: $1: no \"$3\" in: $2" >&2 && exit 1; }
  echo "ok: $1"
}

start_and_wait() {
  start_server
  for _ in {1..30}; do
    if inside orrery info --server "$address" > /dev/null 2>&1; then break; fi
    sleep 1
  done
}

build_image
start_and_wait
expect "it does not run as root" "$(inside id -u)" 10001
expect "it has a health check" "$(health_check)" "orrery info"
expect "the health check's command passes" "$(inside orrery info --server "$address")" threads
expect "a scene runs" "$(inside orrery run /usr/share/orrery/examples/dam_break.json --server "$address" \
  --steps 10 --every 10 --jsonl --arrays none --out dam.gif)" '"step": 10, '
expect "it makes a GIF" "$(inside head -c 6 dam.gif)" GIF89a
web=$(inside orrery info --server "$address" | sed -n 's/^live view.*://p')
# shellcheck disable=SC2016 # The shell in the container expands it.
expect "it serves the live view" "$(inside bash -c \
  'exec 3<> "/dev/tcp/127.0.0.1/$0"; printf "GET / HTTP/1.0\r\n\r\n" >&3; cat <&3' "$web")" "<title>Orrery"
expect "a wrong token is refused" "$(inside orrery info --server "$address" --token wrong 2>&1 || true)" "does not know"
id=$(inside orrery create /usr/share/orrery/examples/dam_break.json --server "$address")
inside orrery step "$id" --steps 3 --server "$address" > /dev/null
stop_server
echo "ok: the server ends cleanly"

start_and_wait
expect "the token is printed once" "[$(printed | grep -c 'new token')]" "[1]"
token=$(printed | sed -n 's/^new token.*: //p')
expect "the token and the session outlive a restart" \
  "$(inside orrery step "$id" --steps 0 --jsonl --arrays none --server "$address" --token "$token")" '"step": 3, '
stop_server

# shellcheck disable=SC2016 # The shell in the container expands it.
expect "the worker's image runs a sweep" "$(in_worker_image bash -c 'on=(--host 127.0.0.1 --no-dashboard --scheduler-file /shared/s.json)
  dask scheduler "${on[@]}" --port 0 --dashboard-address 127.0.0.1:0 &> /dev/null &
  dask worker "${on[@]}" --nthreads 1 &> /dev/null &
  timeout 120 python3 -c "$0"; kill $(jobs -p)' 'import distributed, orrery
fleet = distributed.Client(scheduler_file="/shared/s.json")
table = orrery.sweep("/usr/share/orrery/examples/dam_break.json", {"seed": [1, 2]}, steps=2, client=fleet, checkpoint_dir="/shared")
print(*table["status"])')" "ok ok"
