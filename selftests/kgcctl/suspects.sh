#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Which objects are suspects, in heaps whose shapes are known.
. "$(dirname "$0")/lib/tap.sh"

test_dominators_agree_with_their_definition() {
	native_only
	"$KGC_BUILD/selftests/kgcctl/graphs/dominators"
}

test_each_collection_is_one_suspect_wherever_it_lies() {
	start env KGC_ATTACH=1 "$SUBJECT" collections
	ctl retainers "$pid" --json
	holds 'map([.objects, .bytes, .count, (.path | length)])[:4] == [[2049, 2048 * 1032, 1, 3],
			[16383, 16383 * 64, 1, 3], [8000, 4000 * 128, 1, 3], [1024, 1024 * 256, 1024, 3]] and
		all(.[:4][]; .shared and .name == "alpha_root") and
		(map(.objects) | add) == 2049 + 16383 + 8000 + 1024 + 5'
	ctl retainers "$pid"
	prints $'16384-byte conservative kind 1 at 0x[0-9a-f]+, held by alpha_root and other roots\n'
	prints_text "holds 2,048 1024-byte pointer-free kind 0 (2.0M)"
	prints_text "path alpha_root > 16-byte conservative kind 1 +0 > 48-byte conservative kind 1 +16 > 64-byte"
	prints_text "1,024 256-byte pointer-free kind 0 such as 0x"
}

test_growth_ranks_what_grew_above_what_is_large() {
	local saved

	native_only
	start env KGC_ATTACH=1 "$SUBJECT" collections
	ctl retainers "$pid" -o "$TMPDIR/saved" --count 1
	kgcctl retainers "$pid" --json >"$TMPDIR/json"
	start env KGC_ATTACH=1 SUBJECT_LIST=5000 "$SUBJECT" collections
	for saved in saved json; do
		ctl retainers "$pid" --since "$TMPDIR/$saved" --json
		holds '(.[0] | .objects == 10000 and .growth_bytes == 128000 and .growth_objects == 2000) and
			all(.[1:][]; .growth_bytes == 0)'
	done
	ctl retainers "$pid" --interval 10ms
	prints $'^  GROWTH RETAINED  SHARE  SUSPECT\n +0B +2.0M'
	ctl histogram "$pid" -o "$TMPDIR/histogram"
	refused $FAILED "is not what 'kgcctl retainers' saves" kgcctl retainers "$pid" --since "$TMPDIR/histogram"
}

# The earlier result has the tree at a route that leads further down.
test_growth_follows_a_heap_that_is_divided_anew() {
	native_only
	start env KGC_ATTACH=1 "$SUBJECT" collections
	ctl retainers "$pid" -o "$TMPDIR/saved"
	jq '.rows |= map(if .objects == 16383 then .route += "0:?;" else . end) +
		[{ name: "gone", bytes: 5, objects: 1 }]' "$TMPDIR/saved" >"$TMPDIR/finer"
	ctl retainers "$pid" --since "$TMPDIR/finer" --json
	holds 'map(select(.growth_bytes != 0) | [.name, .growth_bytes]) == [["gone", -5]]'
}

test_walk_steps_round_a_guard_page() {
	start env KGC_ATTACH=1 "$SUBJECT" guarded
	ctl retainers "$pid" --in-place --json
	holds '.[0].bytes == 1048576'
	kill -0 "$pid"
}

run_tests "$@"
