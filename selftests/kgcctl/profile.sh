#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Profiles and retainers of heaps whose true figures are known, and the files that hold them.
. "$(dirname "$0")/lib/tap.sh"

HOSTILE_NAME=$'a"b\\c\n\e[2J\xff'

# At 4K, the estimate of 4 MiB has a standard deviation of 3%.
test_estimates_match_the_true_figures() {
	start env KGC_ATTACH=1 KGC_PROFILE=4K "$SUBJECT" known
	ctl collect "$pid" --timeout 60
	ctl profile "$pid" --json
	holds 'def near($true): . > 0.84 * $true and . < 1.16 * $true;
		.rows | map({ (.function | split(".")[0]): . }) | add |
		(.small_and_kept | (.live_bytes | near(4194304)) and (.live_objects | near(262144)) and
		 .total_bytes == .live_bytes) and
		(.small_and_dropped | (.total_bytes | near(12582912)) and .live_bytes == 0) and
		(.medium_and_freed | (.total_objects | near(16384)) and .live_bytes + .new_bytes == 0) and
		(.large_and_kept | .live_bytes == 4194304 and .live_objects == 64)'
}

test_objects_that_no_collection_has_seen_are_counted_apart() {
	start env KGC_PROFILE=16 "$SUBJECT" held
	ctl profile "$pid" --json
	holds '([.rows[].live_bytes] | add) == 0 and ([.rows[].new_bytes] | add) == 650 * 128'
}

test_samples_follow_objects_that_move() {
	start env KGC_ATTACH=1 KGC_PROFILE=16 "$SUBJECT" moving
	ctl why "$pid" --size 96 --count 100 --json
	holds 'length == 100 and all(.[-1].allocated_by | startswith("keep_leaves"))'
}

test_sampling_starts_and_stops_in_a_live_process() {
	start "$SUBJECT" busy
	refused $FAILED "kgcctl set $pid profile=on" kgcctl profile "$pid"
	ctl set "$pid" profile=on
	prints '^profile=1M$'
	ctl set "$pid" profile=8k
	ctl watch "$pid" --count 2
	ctl profile "$pid" --json
	holds '.rows[0].total_bytes > 0'
	ctl set "$pid" profile=off
	ctl collect "$pid" --timeout 60
	kgcctl profile "$pid" --json >"$TMPDIR/before"
	ctl watch "$pid" --count 2
	ctl profile "$pid" --json
	holds --slurpfile before "$TMPDIR/before" '.rows[0].total_bytes == $before[0].rows[0].total_bytes'
}

test_pprof_reads_the_same_figures() {
	local figures

	native_only
	start env KGC_ATTACH=1 KGC_PROFILE=4K "$SUBJECT" known
	ctl collect "$pid"
	ctl profile "$pid" --json -o "$TMPDIR/heap.pb.gz"
	read -ra figures < <(jq -r '.rows[] | select(.function | startswith("small_and_")) |
		"\(.live_bytes) \(.total_bytes)"' "$OUT" | xargs)
	exits 0 go tool pprof -top -unit=B "$TMPDIR/heap.pb.gz"
	prints "Type: inuse_space.* ${figures[0]}B [^"$'\n'"]* small_and_kept"
	exits 0 go tool pprof -top -unit=B -sample_index=alloc_space "$TMPDIR/heap.pb.gz"
	prints " ${figures[3]}B [^"$'\n'"]* small_and_dropped"
}

test_retainers_credit_a_root_only_with_what_it_alone_holds() {
	start env KGC_ATTACH=1 "$SUBJECT" held
	ctl retainers "$pid" --json
	holds 'map([.name, .objects, .bytes]) == [["alpha_root", 600, 38400], ["beta_root", 400, 25600],
			["(handles)", 200, 12800], ["(shared by several roots)", 100, 6400]] and
		(.[0].commonest | map([.size, .objects, .kind_name])) == [[96, 300, "Leaf"], [32, 300, null]]'
	ctl why "$pid" "$(jq -r '.[1].commonest[0].example' "$OUT")" --json
	holds '.[0].name == "beta_root" and .[-1].kind_name == "Leaf"'
	ctl why "$pid" --size 96
	prints "3 of the 650 live objects of 96 bytes.* more steps"
	refused $UNREACHABLE "no object of 5000 bytes" kgcctl why "$pid" --size 5000
}

test_retainers_leave_out_what_only_weak_pointers_reach() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl retainers "$pid" --json
	# The leaves, their array, three nodes, four references, the soft referent and the kept value.
	holds 'map([.name, .objects]) == [["(handles)", 5010]]'
}

test_stale_word_on_a_stack_hides_no_global() {
	start env KGC_ATTACH=1 "$SUBJECT" stale
	ctl retainers "$pid" --json
	holds '.[0] | .name == "alpha_root" and .objects == 600'
	ctl why "$pid" "$(jq -r '.[0].commonest[0].example' "$OUT")" --json
	holds '.[0].name == "alpha_root"'
}

test_stack_is_named_by_its_thread() {
	start kgcctl run --attach -- guile --no-auto-compile -c '
		(simple-format #t "pid=~a\n" (getpid)) (force-output) (let wait () (sleep 1000) (wait))'
	ctl retainers "$pid" --count 100 --timeout 60
	prints_text "(stack of thread $pid, guile)"
}

test_devtools_shows_where_samples_were_allocated() {
	native_only
	start env KGC_ATTACH=1 KGC_PROFILE=16 SUBJECT_KIND="$HOSTILE_NAME" "$SUBJECT" held
	ctl dump "$pid" -o "$TMPDIR/held.heapsnapshot"
	exits 0 node selftests/kgcctl/lib/read-snapshot.mjs "$TMPDIR/held.heapsnapshot" allocations
	holds 'with_entries(.key |= split(".")[0]) | .keep_leaves == 650 and add == 1300'
}

test_hostile_kind_name_stays_text() {
	local command

	start env KGC_ATTACH=1 SUBJECT_KIND="$HOSTILE_NAME" "$SUBJECT" held
	for command in "histogram $pid" "retainers $pid" "why $pid --size 96"; do
		# shellcheck disable=SC2086
		ctl $command
		prints_text 'a"b\c\x0a\x1b[2J�'
	done
	ctl dump "$pid" -o -
	holds '.strings | any(. == "a\"b\\c\n\u001b[2J\ufffd, 96 bytes")'
	refused 1 "1 to 63 bytes" env SUBJECT_KIND="$(printf %064d 0)" "$SUBJECT" held
}

test_damaged_or_foreign_result_is_refused() {
	local dir=$TMPDIR/saved case

	native_only
	mkdir "$dir"
	start env KGC_PROFILE=16 "$SUBJECT" held
	ctl histogram "$pid" -o "$dir/histogram"
	ctl profile "$pid" -o "$dir/profile"
	: >"$dir/empty"
	# A length that wraps round to the field's own start.
	printf '\x12\xf5\xff\xff\xff\xff\xff\xff\xff\xff\x01' >"$dir/overlong"
	echo hello >"$dir/text"
	head -c 60 "$dir/histogram" >"$dir/half"
	head -c -20 "$dir/profile" >"$dir/short"
	zcat "$dir/profile" | head -c -3 >"$dir/torn"
	zcat "$dir/profile" | LC_ALL=C sed 's/version 1/version 2/' >"$dir/later-profile"
	jq '.version = 2' "$dir/histogram" >"$dir/later"
	jq '.rows[0].bytes = -1' "$dir/histogram" >"$dir/negative"
	iconv -t utf-16 "$dir/histogram" >"$dir/wide"
	for case in "absent:cannot open" "empty:is empty" "text:is not what" "half:is damaged" \
		"later:of version 2" "negative:is not what" "wide:UTF-16" "profile:is not what"; do
		refused $FAILED "${case#*:}" kgcctl histogram "$pid" --since "$dir/${case%%:*}"
	done
	for case in "histogram:is not what" "text:is damaged" "short:cut short" "torn:is damaged" \
		"overlong:is damaged" "later-profile:of version 2"; do
		refused $FAILED "${case#*:}" kgcctl profile "$pid" --since "$dir/${case%%:*}"
	done
}

# patched OFFSET BYTES: the name of a copy of $recording with those bytes there.
patched() {
	cp "$recording" "$TMPDIR/patched"
	printf %b "$2" | dd of="$TMPDIR/patched" bs=1 seek="$1" conv=notrunc status=none
	echo "$TMPDIR/patched"
}

test_recording_outlives_a_missing_kgcctl_and_is_checked() {
	local recording

	mkdir "$TMPDIR/full"
	refused 3 "use 'kgcctl dump --from" env KGC_MAX_HEAP=4M KGC_EVIDENCE="$TMPDIR/full" \
		KGC_KGCCTL=/none "$SUBJECT" full
	grep -q "subject: cannot allocate: the heap is at its limit" "$ERR"
	recording=$(echo "$TMPDIR"/full/*)
	ctl retainers --from "$recording" --json
	holds '.[0] | .name == "(handles)" and .objects > 900'

	refused $FAILED "not a recording" kgcctl retainers --from "$(patched 0 x)"
	refused $FAILED "of version 9" kgcctl retainers --from "$(patched 16 '\x09')"
	refused $FAILED "unknown type" kgcctl retainers --from "$(patched 32 '\x63')"
	refused $FAILED "impossible length" kgcctl retainers --from "$(patched 39 '\x7f')"
	refused $FAILED "empty section" kgcctl retainers --from "$(patched 36 '\x00')"
	truncate -s -5 "$recording"
	refused $FAILED "cut short" kgcctl retainers --from "$recording"
	refused 1 "KGC_EVIDENCE=/none: No such file" env KGC_EVIDENCE=/none "$SUBJECT" full
}

run_tests "$@"
