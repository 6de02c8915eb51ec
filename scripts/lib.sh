# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Locations and helpers shared by the build and guest scripts.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=$(realpath -m "${KGC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kgc}")
BUILD=$(realpath -m "${KGC_BUILD:-${BUILD:-$ROOT/build}}")

# Debian keeps depmod and modprobe off an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 125
}

# lock FILE: hold an exclusive lock until this shell exits.
lock() {
	local fd

	mkdir -p "$(dirname "$1")"
	exec {fd}>>"$1"
	if ! flock -n "$fd"; then
		say "waiting for $1"
		flock "$fd"
	fi
}

# cached DIR STAMP FILL: unless DIR is complete for STAMP, empty it and call FILL DIR. Prints DIR.
cached() {
	local dir=$1 stamp=$2 fill=$3

	if ! is_stamped "$dir" "$stamp"; then
		lock "$dir.lock"
		if ! is_stamped "$dir" "$stamp"; then
			rm -rf "$dir"
			mkdir -p "$dir"
			"$fill" "$dir" >&2
			echo "$stamp" >"$dir/.complete"
		fi
	fi
	echo "$dir"
}

is_stamped() {
	[[ -f $1/.complete && $(<"$1/.complete") == "$2" ]]
}

# The Debian release that this machine runs; nothing on other systems.
host_release() {
	# shellcheck source=/dev/null
	(. /etc/os-release && [[ $ID == debian ]] && echo "${VERSION_CODENAME-}") || true
}

# wrap_programs LAUNCHER DIR: make the programs under DIR start through a toolchain's launcher.
wrap_programs() {
	local program

	find "$2" -type f -executable ! -name '*.so*' ! -name '*.elf' | while read -r program; do
		cmp -s -n 4 "$program" <(printf '\177ELF') || continue
		mv "$program" "$program.elf"
		# shellcheck disable=SC2016 # The wrapper expands these.
		printf '#!/bin/sh\nexec %s --argv0 "$0" %s "$@"\n' "'$1'" "'$program.elf'" >"$program"
		chmod +x "$program"
	done
}

# Make sub-builds independent of the variables and job server of a make that called this script.
forget_parent_make() {
	unset MAKEFLAGS MFLAGS MAKELEVEL MAKEOVERRIDES CC CFLAGS LDFLAGS
}
