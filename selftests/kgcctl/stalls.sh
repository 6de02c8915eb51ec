#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Every stop of the program is on record, at its whole length.
. "$(dirname "$0")/lib/tap.sh"

test_event_and_log_agree_on_the_whole_stop() {
	local logged

	start env KGC_ATTACH=1 KGC_LOG="$TMPDIR/pauses" KGC_LOG_FORMAT=json "$SUBJECT" graph
	ctl collect "$pid" --json
	eventually test -s "$TMPDIR/pauses"
	logged=$(jq .pause_us "$TMPDIR/pauses")
	holds --argjson us "$logged" '(.stop.stopped_ns / 1000 | floor) == $us and
		.stop.reason == "pause" and .stop.start_ns < .pause.start_ns and
		.stop.start_ns + .stop.stopped_ns > .pause.start_ns + .pause.pause_ns'
	ctl stat "$pid" --json
	holds --argjson us "$logged" '.stats | .stops == 1 and (.stopped_ns / 1000 | floor) == $us and
		.stopped_max_ns == .stopped_ns and .stopped_p99_ns == $us * 1000 and
		.stopped_ns > .pause_ns'
}

test_walks_are_counted_watched_and_traced() {
	local tracer

	start env KGC_ATTACH=1 "$SUBJECT" graph
	spawn kgcctl trace "$pid" -o "$TMPDIR/trace" --count 2 2>"$TMPDIR/tracer"
	tracer=$!
	spawn kgcctl watch "$pid" --count 2 >"$TMPDIR/watched"
	eventually test -s "$TMPDIR/watched" -a -s "$TMPDIR/tracer"
	ctl dump "$pid" -o /dev/null
	ctl dump "$pid" -o /dev/null --in-place
	wait $! $tracer
	(($(grep -c " walk .*s  subject" "$TMPDIR/watched") == 2))
	[[ $(jq 'map(select(.name == "walk" and .dur > 0)) | length' "$TMPDIR/trace") == 2 ]]
	ctl stat "$pid" --json
	holds '.stats | .walks == 2 and .stops == 2 and .walk_ns == .stopped_ns and .collections == 0'
	ctl metrics
	prints "kgc_walks_total\{pid=\"$pid\"[^}]*\} 2"
	prints "kgc_stopped_seconds_count\{pid=\"$pid\"[^}]*\} 2"
}

has_no_children() {
	[[ -z $(cat "/proc/$pid"/task/*/children) ]]
}

# The program makes one child and no more, and its heap is none the worse.
test_walk_is_made_in_a_copy_that_leaves_nothing_behind() {
	local descriptors

	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl collect "$pid"
	descriptors=$(ls "/proc/$pid/fd")
	ctl dump "$pid" -o "$TMPDIR/copy"
	[[ $(<"$ERR") != *"now stops"* ]]
	eventually has_no_children
	[[ $(ls "/proc/$pid/fd") == "$descriptors" ]]
	ctl dump "$pid" -o "$TMPDIR/in-place" --in-place
	cmp "$TMPDIR/copy" "$TMPDIR/in-place"
	ctl stat "$pid" --json
	holds '.stats.forks == 1'
	ctl verify "$pid"
}

test_confined_program_is_not_asked_to_fork() {
	start env KGC_ATTACH=1 "$SUBJECT" confined
	ctl retainers "$pid"
	prints $'%  alpha_root\n +holds 300 96-byte Leaf [^,]*, 300 32-byte'
	ctl stat "$pid" --json
	holds '.stats | .walks == 1 and .forks == 0'
}

test_few_large_buffers_are_walked_without_a_fork() {
	start env KGC_ATTACH=1 "$SUBJECT" buffers
	ctl dump "$pid" -o /dev/null --json
	holds '.objects == 16'
	ctl stat "$pid" --json
	holds '.stats | .walks == 1 and .forks == 0'
}

has_walked() {
	[[ $(kgcctl stat "$pid" --json | jq .stats.walks) == 1 ]]
}

has_no_lock() {
	! grep -q "FLOCK .* $1 " /proc/locks
}

# stall_a_walk [OPTION]: leaves a program that has begun a walk for a kgcctl, $!, and both stopped.
stall_a_walk() {
	start "$SUBJECT" stops
	spawn kgcctl dump "$pid" -o /dev/null --timeout 100 "$@"
	eventually grep -q '^State:.T' "/proc/$pid/status"
	eventually has_no_lock $!
	kill -STOP $!
}

# The program gives up by itself only after three seconds.
test_killed_reader_lets_the_program_go_at_once() {
	stall_a_walk --in-place
	kill -CONT "$pid"
	eventually grep -q '^State:.S' "/proc/$pid/status"
	kill -KILL $!
	eventually has_walked
	ctl stat "$pid" --json
	holds '.stats.walk_ns < 3e9'
	ctl dump "$pid" -o /dev/null --in-place --timeout 100
}

test_suspended_reader_takes_the_walk_first() {
	stall_a_walk --in-place
	kill -CONT $!
	eventually grep -q '^State:.S' "/proc/$!/status"
	kill -TSTP $!
	kill -CONT "$pid"
	eventually has_walked
	eventually grep -q '^State:.T' "/proc/$!/status"
	kill -CONT $!
	wait $!
}

test_program_gives_up_on_a_reader_that_stops_and_serves_the_next() {
	local status=0

	stall_a_walk --in-place
	kill -CONT "$pid"
	ctl dump "$pid" -o /dev/null --in-place --timeout 100
	kill -CONT $!
	wait $! || status=$?
	((status == TIMEOUT))
}

# own_pipe PID PARENT: the one that it has not inherited.
own_pipe() {
	local fd

	for fd in "/proc/$1/fd/"*; do
		[[ ! -p $fd || $fd -ef /proc/$2/fd/${fd##*/} ]] || echo "$fd"
	done
}

test_program_gives_up_on_a_reader_that_trickles() {
	local shell=$BASHPID

	stall_a_walk --in-place
	kill -CONT "$pid"
	until has_walked; do
		head -c 4096 "$(own_pipe $! "$shell")" >/dev/null
		sleep 0.5
		((SECONDS < 30))
	done
}

test_walk_waits_for_the_child_of_the_last() {
	stall_a_walk
	kill -CONT "$pid"
	eventually has_walked
	read -r child _ <"/proc/$pid/task/$pid/children" || adopt "$child"
	kill -STOP "$child"
	refused $BUSY "someone else is walking" kgcctl dump "$pid" -o /dev/null --timeout 100ms
	kill -KILL $! "$child"
	eventually has_no_children
}

test_second_walk_is_refused_while_one_is_open() {
	start "$SUBJECT" graph
	spawn kgcctl dump "$pid" -o /dev/null --timeout 100
	eventually grep -q "FLOCK .* $! " /proc/locks
	refused $BUSY "someone else is walking this heap: process $!" kgcctl retainers "$pid" --timeout 1
}

test_fork_is_a_stop() {
	start "$SUBJECT" forks
	adopt "$child"
	ctl stat "$pid" --json
	holds '.stats | .forks == 1 and .collections == 1 and .stops == 2'
}

test_log_has_the_time_of_day_and_no_idle_phase() {
	local before=$EPOCHSECONDS logged

	start env KGC_ATTACH=1 KGC_LOG="$TMPDIR/text" "$SUBJECT" graph
	ctl collect "$pid" --json
	eventually test -s "$TMPDIR/text"
	logged=$(date -d "$(grep -Eo '[0-9-]{10}T[0-9:.]{12}Z' "$TMPDIR/text")" +%s)
	((before - 1 <= logged && logged <= EPOCHSECONDS))
	holds --rawfile line "$TMPDIR/text" '.pause.pause_ns as $ns |
		(.phases | map(.work == 0 and .max_ns < ($ns / 20 | floor))) as $idle |
		($idle | any) and [.phases[].phase as $name | $line | contains("; \($name) ") | not] == $idle'
}

run_tests "$@"
