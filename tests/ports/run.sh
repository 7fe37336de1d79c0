#!/usr/bin/env bash
# Checks Orrery on another system, inside a fresh Debian that debootstrap makes under .cache/ports. Needs root.
#
#   run.sh debian13 [CTEST FLAG...]  runs ./dev test on Debian 13
#   run.sh arm64                     cross-builds for arm64, and runs a scene of each solver under qemu-user
set -euo pipefail
cd "$(dirname "$0")/../.."

port=${1:-}
case $port in
  debian13) suite=trixie command=(./dev test "${@:2}") ;;
  arm64) suite=bookworm command=(tests/ports/arm64.sh) ;;
  *) echo "Usage: ./dev test-port debian13 [CTEST FLAG...] | arm64" >&2 && exit 2 ;;
esac
((EUID == 0)) || { echo "This needs root, for debootstrap and chroot." >&2 && exit 1; }

system=$PWD/.cache/ports/$port
if [[ ! -d $system ]]; then
  rm -rf "$system.partial"
  mkdir -p "$system.partial"
  debootstrap --variant=minbase --include=ca-certificates "$suite" "$system.partial" > "$system.log"
  mv "$system.partial" "$system"
fi
cp --dereference /etc/hosts /etc/resolv.conf "$system/etc"

# On a network with a certificate authority of its own, npm must trust in there what it trusts here.
environment=(HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8)
if [[ -f ${NODE_EXTRA_CA_CERTS:-} ]]; then
  cp "$NODE_EXTRA_CA_CERTS" "$system/etc/extra-ca.pem"
  environment+=(NODE_EXTRA_CA_CERTS=/etc/extra-ca.pem)
fi

# The system keeps its ccache, so a second run compiles only what has changed.
mkdir -p "$system/orrery"
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c | tar -x --touch -C "$system/orrery"

# The mounts are private to this command, and end with it.
# shellcheck disable=SC2016 # The inner shell expands them.
exec unshare --mount bash -ec 'mount --bind "$0" "$0"; for folder in proc sys dev; do mount --rbind "/$folder" "$0/$folder"; done
  exec chroot "$0" env -i -C /orrery "$@"' "$system" "${environment[@]}" "${command[@]}"
