#!/usr/bin/env bash
# sysroot.sh ARCHITECTURE FOLDER: unpacks another architecture's builds of the libraries that
# debian/control names. apt keeps its state aside, so this machine's packages are left alone.
set -euo pipefail

architecture=$1 sysroot=$(realpath -m "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,cache/archives/partial,root}
touch "$work/status"
cat >"$work/apt.conf" <<-END
	#clear APT::Architectures;
	#clear APT::Update::Post-Invoke;
	#clear APT::Update::Post-Invoke-Success;
	APT::Architecture "$architecture";
	APT::Sandbox::User "$(id -un)";
	Dir::State::lists "$work/lists";
	Dir::State::status "$work/status";
	Dir::Cache "$work/cache";
END

mapfile -t libraries < <(grep -oE '[a-z0-9-]+-dev\b' "$(dirname "$0")/../../debian/control")
apt-get -c "$work/apt.conf" -qq update
apt-get -c "$work/apt.conf" -qq install --download-only --no-install-recommends \
	libc6-dev "${libraries[@]}"
for package in "$work"/cache/archives/*.deb; do
	dpkg-deb -x "$package" "$work/root"
done

# An absolute link would lead out to this machine's own libraries.
find "$work/root" -type l -lname '/*' | while read -r link; do
	ln -sfnr "$work/root$(readlink "$link")" "$link"
done
mkdir -p "$(dirname "$sysroot")"
mv -T "$work/root" "$sysroot"
