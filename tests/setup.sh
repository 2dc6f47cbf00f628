#!/usr/bin/env bash
# Installs the Debian packages that are missing for the given purposes, which are the keys below.
set -euo pipefail

declare -A packages=(
	[build]="gcc make libc6-dev pkg-config protobuf-c-compiler
		$(grep -oE '[a-z0-9-]+-dev\b' "$(dirname "$0")/../debian/control")"
	[test]="python3 python3-pytest python3-pytest-xdist python3-msgpack python3-zstandard zstd
		tmux chromium systemd bash-completion zsh lmdb-utils"
	[deb]="build-essential debhelper"
	[install]="git lintian man-db"
	[cross]="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
	[fuzz]="clang libclang-rt-dev"
	[fleet]="clickhouse-server prometheus"
	[lint]="clang-format clang-tidy flake8 mypy shellcheck eslint node-typescript"
)

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian, so install your system's equivalents of these yourself:" >&2
	for purpose in "$@"; do echo "${packages[$purpose]}" | xargs >&2; done
	exit 0
fi

missing=()
for purpose in "$@"; do
	for package in ${packages[$purpose]}; do
		status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
		[[ $status == installed ]] || missing+=("$package")
	done
done
((${#missing[@]})) || exit 0

echo "Installing missing packages: ${missing[*]}" >&2
as_root=()
((EUID == 0)) || as_root=(sudo)

# Debian starts a server as it installs it, on every interface. The tests start their own.
servers=()
for package in "${missing[@]}"; do
	if [[ -d /run/systemd/system && " ${packages[fleet]} " == *" $package "* ]]; then
		servers+=("$package.service")
	fi
done
leave_servers_off() {
	"${as_root[@]}" systemctl -q unmask --runtime "${servers[@]}"
	"${as_root[@]}" systemctl -q disable "${servers[@]}"
}
if ((${#servers[@]})); then
	"${as_root[@]}" systemctl -q mask --runtime "${servers[@]}"
	trap leave_servers_off EXIT
fi

"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
	apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
