#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Heaps that kgcctl reaches through their process.
. "$(dirname "$0")/lib/tap.sh"

test_list_and_watch_have_heaps_of_both_kinds() {
	local first

	start "$SUBJECT" busy
	first=$pid
	start env KGC_BACKEND=user "$SUBJECT" busy
	ctl list --json
	holds --argjson pids "[$first, $pid]" --arg backend "$KGC_BACKEND" '
		[$pids[] as $pid | .[] | select(.pid == $pid)] |
		map(.backend) == [$backend, "user"] and
		(map(del(.stats | .fork_ns, .fork_copied_bytes, .shared_bytes) | [paths]) |
		 .[0] - .[1] + (.[1] - .[0])) == []'
	spawn kgcctl watch --json >"$OUT"
	eventually grep -q "\"pid\":$first," "$OUT"
	eventually grep -q "\"pid\":$pid," "$OUT"
}

test_both_sides_of_a_fork_answer_with_their_descriptors_closed() {
	local each

	start env KGC_ATTACH=1 "$SUBJECT" forks
	adopt "$child"
	ctl set "$child" workers=7
	for each in "$pid" "$child"; do
		ctl collect "$each" --timeout 60 --json
		holds --argjson pid "$each" '.pid == $pid and .pause.sequence == 2'
		ctl retainers "$each" --timeout 60
		prints $'%  alpha_root\n +holds 300 96-byte Leaf [^,]*, 300 32-byte'
	done
	ctl get "$pid" workers
	[[ $(<"$OUT") != workers=7 ]]
}

test_stat_says_why_every_pause_is_full() {
	start kgcctl run --attach -- "$KGC_BUILD/selftests/libgc/programs/waiter" marks
	ctl stat "$pid"
	prints "reliance +on mark-bits"
	ctl collect "$pid" --young --timeout 60 --json
	holds '.pause.kind == "full"'
	start kgcctl run -- "$KGC_BUILD/selftests/libgc/programs/waiter"
	ctl stat "$pid" --json
	holds '.stats.reliance == "none"'
}

test_stat_and_metrics_name_the_memory_limit_in_force() {
	local source limit

	start kgcctl run -- "$KGC_BUILD/selftests/libgc/programs/waiter"
	ctl stat "$pid" --json
	holds '.stats | .available_bytes > 0 and .available_bytes < .memory_limit_bytes and .starved == false'
	source=$(jq -r .stats.memory_source "$OUT")
	limit=$(jq .stats.memory_limit_bytes "$OUT")
	[[ $source == memory.* || $limit == $(awk '/^MemTotal/ { printf "%.0f", $2 * 1024 }' /proc/meminfo) ]]
	ctl stat "$pid"
	prints "memory +[0-9.]+. by $source, which leaves the heap"
	ctl metrics
	prints "kgc_memory_limit_bytes\{pid=\"$pid\".*memory_source=\"$source\"\} $limit"
}

test_crash_ends_a_request_and_leaves_nothing() {
	local status=0

	start "$SUBJECT" graph
	spawn kgcctl dump "$pid" -o /dev/null --timeout 100
	eventually grep -q "FLOCK .* $! " /proc/locks
	kill -KILL "$pid"
	wait $! || status=$?
	((status == NO_HEAP))
	ctl list --json
	holds --argjson pid "$pid" 'all(.pid != $pid)'
}

test_request_that_timed_out_is_withdrawn() {
	start env KGC_BACKEND=user "$SUBJECT" busy
	kill -STOP "$pid"
	exits $TIMEOUT kgcctl dump "$pid" -o /dev/null --timeout 100ms
	exits $TIMEOUT kgcctl verify "$pid" --timeout 100ms
	kill -CONT "$pid"
	ctl watch "$pid" --count 2
	ctl stat "$pid" --json
	holds '.stats.walks == 0 and .pauses.verify == 0'
}

test_walk_comes_only_through_a_pipe_and_has_an_end() {
	native_only
	start env KGC_BACKEND=user "$SUBJECT" scribble device
	refused $FAILED "Bad file descriptor" kgcctl dump "$pid" -o /dev/null --in-place
	start env KGC_BACKEND=user "$SUBJECT" scribble flood
	refused $FAILED "more records than its heap" kgcctl dump "$pid" -o /dev/null
}

test_scribbled_panel_is_survived() {
	local lie

	native_only
	for lie in "version:another version" "address:not where" "count:as long as" "depth:too deep" \
		"site:without a stack"; do
		start env KGC_BACKEND=user "$SUBJECT" scribble "${lie%%:*}"
		refused $FAILED "${lie#*:}" kgcctl profile "$pid"
	done
	start env KGC_BACKEND=user "$SUBJECT" scribble history
	ctl stat "$pid" --json
	ctl watch "$pid" --past 1h --phases
	ctl watch "$pid" --past 1h --json
	holds -s 'map(.pause.kind) == ["unknown"]'
	ctl histogram "$pid" --json
	holds 'length == 2 and all(.kind_name == "x" * 64)'
}

run_tests "$@"
