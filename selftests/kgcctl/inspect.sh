#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Looking inside a heap whose graph is known.
. "$(dirname "$0")/lib/tap.sh"

test_histogram_counts_each_kind_and_size() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl collect "$pid"
	ctl histogram "$pid" --json
	holds --argjson kind "$leaf_kind" '
		(.[0] | .kind == $kind and .size == 48 and .objects == 5000 and .bytes == 240000) and
		(.[1] | .scan == "conservative" and .size == 0 and .objects == 1 and .bytes == 40960)'
	ctl histogram "$pid"
	prints "$leaf_kind none +48 +5000 .* large +1 .*total"
}

test_why_gives_the_path_from_the_root() {
	local slots

	start env KGC_ATTACH=1 "$SUBJECT" graph
	printf -v slots '["0x%x","0x%x","0x%x","0x%x"]' "$handle" $((root + 8)) $((middle + 24)) \
		$((array + 56))
	ctl why "$pid" "$(printf %x $((leaf + 47)))" --json
	holds --argjson slots "$slots" --arg path "$root $middle $array $leaf" '
		(map(.object) | join(" ")) == $path and map(.slot) == $slots and
		map(.edge) == [null, "precise", "precise", "ambiguous"]'
}

test_why_respects_the_strength_of_references() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl why "$pid" "$soft"
	prints "soft +edge +0x[0-9a-f]+ +$soft"
	ctl why "$pid" "$kept_value"
	prints "ephemeron-value edge +0x[0-9a-f]+ +$kept_value"
	exits $UNREACHABLE kgcctl why "$pid" "$weak"
	exits $UNREACHABLE kgcctl why "$pid" "$lost_value"
	refused $UNREACHABLE "not in any object" kgcctl why "$pid" "$garbage"
}

test_why_knows_libgcs_globals_before_any_pause() {
	start kgcctl run --attach -- "$KGC_BUILD/selftests/libgc/programs/waiter"
	ctl why "$pid" "$(printf %x $((~inverse)))" --json
	holds --arg slot "$slot" 'map(.slot) == [$slot]'
	ctl stat "$pid" --json
	holds '.stats.collections == 0'
}

test_dump_is_private_and_reports_write_errors() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl dump "$pid" -o "$TMPDIR/new"
	[[ $(stat -c %a "$TMPDIR/new") == 600 ]]
	refused $FAILED "No space left" kgcctl dump "$pid" -o /dev/full
	refused $FAILED "cannot create /none/x" kgcctl dump "$pid" -o /none/x
	exits 0 script -qec "kgcctl dump $pid -o /dev/null" /dev/null
	prints "received: [0-9]+.*wrote 50[0-9][0-9] objects"
}

test_devtools_parses_the_snapshot() {
	slow
	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl dump "$pid" -o "$TMPDIR/graph.heapsnapshot"
	exits 0 node selftests/kgcctl/lib/read-snapshot.mjs "$TMPDIR/graph.heapsnapshot"
	holds --arg leaves "pointer-free kind $leaf_kind, 48 bytes" '
		.[$leaves].count == 5000 and .[$leaves].distance == .["conservative kind 1, large"].distance + 1 and
		.["conservative kind 1, large"].retained == 40960 + 240000'
}

test_lying_program_is_caught() {
	local lie

	needs_module
	for lie in "type:record of unknown type" "root:root of unknown type" \
		"edge:edge of unknown type" "orphan:edge before any object" "size:impossible size" \
		"misaligned:misaligned object" "overlap:objects that overlap" \
		"failed:could not finish the walk"; do
		start "$SUBJECT" lie "${lie%%:*}"
		refused $FAILED "${lie#*:}" kgcctl dump "$pid" -o /dev/null
	done
}

test_endless_walk_is_cut_off() {
	needs_module
	slow
	start "$SUBJECT" lie flood
	refused $FAILED "more records than its heap" kgcctl dump "$pid" -o /dev/null
}

test_generic_client_drives_the_specification() {
	needs_module
	slow
	start env KGC_ATTACH=1 "$SUBJECT" graph
	python3 -B selftests/kgcctl/lib/drive-spec.py "$pid"
}

test_specification_agrees_with_the_headers_and_the_policy() {
	needs_module
	python3 -B selftests/kgcctl/lib/check-spec.py
}

run_tests "$@"
