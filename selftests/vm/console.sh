# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Finds the kernel's bug reports in a guest's console output.

# How each report's first line starts. `supervise` logs its own findings as "kgc-vm: error".
REPORT_OPENINGS=(
	'-+\[ cut here \]' 'WARNING:' 'BUG[: ]' 'kernel BUG' 'UBSAN:' 'Oops' 'Kernel panic'
	'general protection fault' 'Internal error' 'Unable to handle kernel'
	'(NMI )?watchdog: .*(lockup|LOCKUP)' '(rcu: )?INFO: .*stall' 'INFO: task .* blocked'
	'INFO: trying to register non-static key' 'list_(add|del) corruption'
	'unreferenced object' 'kgc-vm: error'
)

console_print() {
	tr -d '\r' <"$1" >&2
}

# console_print_reports FILE: print from just before the first report on; fails if there is none.
console_print_reports() {
	local IFS='|' line

	line=$(grep -aEn -m1 "(^|\[ *[0-9.]+\] +)(${REPORT_OPENINGS[*]})" "$1" | cut -d: -f1)
	[[ -n $line ]] || return 1
	console_print <(tail -n +$((line > 10 ? line - 10 : 1)) "$1")
}
