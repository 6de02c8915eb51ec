# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Downloads and unpacks Debian packages without installing them. Package lists are private to the
# cache, so this needs no root and never adds a foreign architecture to the host.

APT_OPTIONS=()

# apt_open ARCH: point the functions below at ARCH's packages.
apt_open() {
	local state=$CACHE/apt/$1

	mkdir -p "$state/lists/partial" "$state/cache"
	: >>"$state/status"
	APT_OPTIONS=(
		-o "APT::Architecture=$1" -o "APT::Architectures=$1" -o Acquire::Retries=3
		-o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=$state/status"
		-o "Dir::Cache=$state/cache" -o "APT::Sandbox::User=$(id -un)"
		-o "Dir::Cache::pkgcache=pkgcache.bin" -o Acquire::Languages=none
	)
	(
		lock "$state.lock"
		# Debian drops superseded kernels from its mirrors, so old lists name missing files.
		if [[ -z $(find "$state" -maxdepth 1 -name updated -mmin -60) ]]; then
			say "reading Debian's $1 package lists into $state"
			apt-get "${APT_OPTIONS[@]}" -qq update || say "some lists could not be read"
			touch "$state/updated"
		fi
	)
}

# apt_dependency PACKAGE REGEX: print the first dependency of PACKAGE that matches.
apt_dependency() {
	apt-cache "${APT_OPTIONS[@]}" depends "$1" |
		awk -v want="$2" '$1 ~ /Depends:$/ && $2 ~ want && !found++ { print $2 }
				  END { exit !found }' ||
		die "apt knows no package $1 that depends on $2; is this Debian 12?"
}

# apt_unpack DIR PACKAGE...
apt_unpack() {
	local dir=$1 deb

	shift
	say "downloading $* into $dir (nothing is installed)"
	mkdir -p "$dir/.debs"
	(cd "$dir/.debs" && apt-get "${APT_OPTIONS[@]}" -qq download "$@")
	for deb in "$dir"/.debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/.debs"
}
