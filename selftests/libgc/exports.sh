#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Compares our dynamic symbols with those of Debian's libgc and with its headers.
set -u
. "$(dirname "$0")/lib/tap.sh"
export LC_ALL=C

# One line for each symbol: its name, and for a variable its size, which a copy relocation fixes.
symbols() {
	nm -D -S --defined-only "$1" | awk '{ print $NF, ($(NF - 1) == "T" ? "function" : $2) }' | sort
}

symbols "$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libgc.so.1" { print $NF; exit }')" \
	>"$SCRATCH/theirs"
symbols "$LIBDIR/libgc.so.1" >"$SCRATCH/ours"

has_all_that_is_declared() {
	{
		perl -0777 -pe 's{/\*.*?\*/}{}gs' /usr/include/gc/*.h | grep -ow 'GC_\w*'
		# ECL declares this one itself.
		echo GC_push_other_roots
	} | sort -u | join - "$SCRATCH/theirs" >"$SCRATCH/wanted"
	(($(wc -l <"$SCRATCH/wanted") > 270)) && ! comm -23 "$SCRATCH/wanted" "$SCRATCH/ours" | grep .
}

has_nothing_else() {
	[[ -s $SCRATCH/ours ]] && ! comm -13 "$SCRATCH/theirs" "$SCRATCH/ours" | grep .
}

binds() {
	LD_LIBRARY_PATH=$LIBDIR ldd -r "$(command -v "$1")" >"$SCRATCH/ldd" 2>&1
	grep -F "$LIBDIR/libgc.so.1" "$SCRATCH/ldd" && ! grep 'undefined symbol' "$SCRATCH/ldd"
}

check "every declared symbol is exported" has_all_that_is_declared
check "nothing else is" has_nothing_else
for program in asy crystal ecl guile mmv neko nix-instantiate poke w3m; do
	if [[ -n ${KGC_GUEST-} ]]; then
		skip "$program finds every import" "does not involve the module, so run natively only"
	else
		check "$program finds every import" binds "$program"
	fi
done
finish
