#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Files that a release wrote still open. Never write those in stored/ anew.
. "$(dirname "$0")/lib/tap.sh"

unpack() {
	grep -v '^#' "$(dirname "$0")/stored/0.1.0.$1" | base64 -d | gunzip >"$TMPDIR/$1"
}

test_recording_of_a_release_opens() {
	unpack recording
	ctl retainers --from "$TMPDIR/recording" --count 100 --json
	holds '(map(.objects) | add) == 30 and (map(.bytes) | add) == 2088960 and all(.root == "range")'
	ctl profile --from "$TMPDIR/recording" --json
	holds '.interval_bytes == 65536 and (.rows | map(.live_bytes) | add) == 2088960'
}

test_recording_of_another_version_is_refused() {
	unpack recording
	printf c | dd of="$TMPDIR/recording" bs=1 seek=16 conv=notrunc status=none
	refused $FAILED "version 99, and this kgcctl reads versions 1 to 2" \
		kgcctl retainers --from "$TMPDIR/recording"
}

test_results_of_a_release_are_compared_with() {
	unpack histogram
	unpack profile
	start env KGC_PROFILE=on "$SUBJECT" graph
	ctl histogram "$pid" --since "$TMPDIR/histogram" --json
	holds '.[-1] | .growth_objects == -20 and .growth_bytes == -1392640'
	ctl profile "$pid" --since "$TMPDIR/profile" --json
	holds '.rows[-1] | .function == "main" and .growth_bytes < -1e6'
}

test_version_is_that_of_the_package() {
	ctl --version
	prints "^kgcctl $(sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf) \(ABI [0-9]+\)$"
}

run_tests "$@"
