#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# kgc-example, whose scripts check their own results.
set -u
. "$(dirname "$0")/../../libgc/lib/tap.sh"
EXAMPLE=$LIBDIR/../../bin/kgc-example
NURSERY=${KGC_GUEST:+4m}

# scripts_pass_with CONCURRENT PAUSE HEAP FLAG...
scripts_pass_with() {
	KGC_VERIFY=strict KGC_NURSERY=${NURSERY:-256k} KGC_CONCURRENT=$1 \
		KGC_LOG=$LOG KGC_LOG_FORMAT=json "$EXAMPLE" "${@:4}" >"$SCRATCH/said" || return
	logged "$2" && logged full &&
		diff - <(sed -E 's/[0-9]+ collections/N collections/' "$SCRATCH/said") <<-EOF
			closures: 500 accounts hold 514125
			tables: 20000 keys found again
			weak: 500 of 5000 keys kept
			ok: N collections of a $3 heap on the $KGC_BACKEND back end
		EOF
}

# Whether cycles back to back leave room for a young pause depends on the marker's speed.
scripts_pass() {
	scripts_pass_with always concurrent-start "$@" && scripts_pass_with never young "$@"
}

scripts_pass_while_objects_move() {
	scripts_pass moving --moving && grep -Eq '"copied_bytes": ?[1-9]' "$LOG"
}

# refuses SCRIPT MESSAGE
refuses() {
	printf '%s\n' "$1" >"$SCRATCH/bad.lisp"
	"$EXAMPLE" --moving "$SCRATCH/bad.lisp" 2>"$SCRATCH/said"
	(($? == 1)) && grep -F "$2" "$SCRATCH/said"
}

bad_scripts_are_refused() {
	refuses '(expect 1 2)' 'not the value' && refuses '(car 1)' 'not a pair' &&
		refuses '(+ 1 nil)' 'not a number' && refuses '(cons 1)' 'takes 2 operands' &&
		refuses '((fn (x) x))' 'got 0 arguments' && refuses '(do (1' 'before the end' &&
		refuses '(set f (fn () (+ 1 (f)))) (f)' 'nested too deeply' &&
		refuses "$(printf '(%.0s' {1..200})" 'nested more than' &&
		"$EXAMPLE" "$SCRATCH/missing" 2>&1 | grep 'cannot read'
}

flags_are_checked() {
	"$EXAMPLE" --help | grep -e --moving && {
		"$EXAMPLE" --other
		(($? == 2))
	}
}

check scripts_pass_in_place scripts_pass non-moving
check scripts_pass_while_objects_move scripts_pass_while_objects_move
check bad_scripts_are_refused bad_scripts_are_refused
check flags_are_checked flags_are_checked
finish
