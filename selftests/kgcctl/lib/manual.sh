# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Takes examples from docs/production.md, so that what is tested is what users read.

# example LANGUAGE HEADING
example() {
	awk -v fence="\`\`\`$1" -v heading="## $2" '
		/^## / { within = $0 == heading }
		/^```/ { copying = within && $0 == fence; next }
		copying' docs/production.md | grep . || fail "the manual has no $1 under '$2'"
}
