#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Running programs, and reading their figures.
. "$(dirname "$0")/lib/tap.sh"

HOSTILE_NAME=$'a"b\\c\n\e[2J\xff\xc3\xa9'

test_guile_can_be_seen_steered_and_walked() {
	start kgcctl run --attach -- guile --no-auto-compile -c '
		(define kept (make-vector 12345 #f))
		(simple-format #t "pid=~a vector=~a\n" (getpid)
			       (number->string (object-address kept) 16))
		(force-output)
		(let wait () (sleep 1000) (wait))'
	ctl list
	prints "$pid .* guile"
	ctl set "$pid" workers=1
	ctl collect "$pid" --timeout 60
	prints "full +admin"
	ctl stat "$pid"
	prints "process +$pid \(guile\).*attached.* [1-9][0-9]* full"
	ctl verify "$pid" --timeout 60
	ctl histogram "$pid"
	prints "conservative +16 +[1-9][0-9]{3}"
	ctl why "$pid" "$vector" --timeout 60
	prints " root .* 0x$vector +102400 "
	ctl dump "$pid" -o "$TMPDIR/guile.heapsnapshot" --timeout 60 --json
	holds '.objects > 10000'
}

test_run_passes_on_its_settings_and_the_exit_status() {
	exits 42 env LD_LIBRARY_PATH=/other kgcctl run --backend user --log --attach \
		sh -c 'echo "$KGC_BACKEND $KGC_LOG $KGC_ATTACH $LD_LIBRARY_PATH"; exit 42'
	prints "^user stderr 1 /.*/lib/kgc:/other$"
	exits 0 env LD_LIBRARY_PATH= kgcctl run -- printenv LD_LIBRARY_PATH
	prints "/lib/kgc$"
	refused 127 "cannot run no-such-program" kgcctl run -- no-such-program
	refused 126 "Permission denied" kgcctl run -- /dev/null
}

test_run_never_falls_back_to_the_system_library() {
	mkdir -p "$TMPDIR/a:b"/{bin,lib/kgc}
	cp "$KGC_BUILD/bin/kgcctl" "$TMPDIR/a:b/bin"
	refused $FAILED "cannot read $TMPDIR/a:b/lib/kgc/libgc.so.1" "$TMPDIR/a:b/bin/kgcctl" run true
	touch "$TMPDIR/a:b/lib/kgc/libgc.so.1"
	refused $FAILED "LD_LIBRARY_PATH cannot name" "$TMPDIR/a:b/bin/kgcctl" run true
}

test_stat_and_top_follow_a_busy_program() {
	start "$SUBJECT" busy
	needs_tracked_writes "$pid"
	ctl watch "$pid" --count 6
	ctl stat "$pid" --json
	holds --argjson pid "$pid" '.pid == $pid and .comm == "subject" and .pauses.young > 0 and
		(.stats | .collections >= 6 and .allocation_rate > 0 and .dirty_cards > 0 and
		 .committed_bytes >= .block_bytes and .allocated_bytes > 4194304 and
		 0 < .pause_p50_ns and .pause_p50_ns <= .pause_p90_ns and
		 .pause_p90_ns <= .pause_p99_ns and .pause_p99_ns <= .pause_max_ns)'
	ctl top --count 2 --interval 300ms --json
	holds -s --argjson pid "$pid" 'map(.[] | select(.pid == $pid)) |
		.[1].interval.allocated_bytes == .[1].stats.allocated_bytes - .[0].stats.allocated_bytes'
	ctl top -n 1
	prints "%PAUSED.* $pid .* subject"
}

allocates_nothing() {
	[[ $(kgcctl stat "$pid" --json | jq .stats.allocation_rate) == 0 ]]
}

test_idle_program_has_no_allocation_rate() {
	start "$SUBJECT" graph
	eventually allocates_nothing
}

# A pause takes back what threads were given and did not use.
test_allocation_counter_never_falls() {
	local before

	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl stat "$pid" --json
	before=$(jq .stats.allocated_bytes "$OUT")
	ctl collect "$pid"
	ctl stat "$pid" --json
	holds --argjson before "$before" '$before > 0 and .stats.allocated_bytes >= $before'
}

test_pauses_are_counted_only_by_real_kinds() {
	start "$SUBJECT" graph
	ctl stat "$pid" --json
	holds '(.pauses | keys) == ["concurrent-start", "full", "remark", "verify", "young"]'
	ctl metrics
	prints_text 'kind="young"'
	[[ $(<"$OUT") != *'kind="auto"'* ]]
}

test_switches_are_booleans_only_in_json() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	needs_tracked_writes "$pid"
	ctl collect "$pid"
	ctl stat "$pid" --json
	holds '[.stats.tracked, (.options | .attached, .verify, .unloading)] == [true, true, false, false]'
	ctl stat "$pid"
	prints $', attached\n.*dirty cards +[0-9]+\n'
	ctl get "$pid" attached verify
	prints $'^attached=on\nverify=off$'
	ctl metrics
	prints "kgc_writes_tracked\{pid=\"$pid\"[^}]*\} 1"
}

test_percentiles_are_those_of_the_pauses() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	for _ in 1 2 3 4 5; do
		kgcctl collect "$pid" --json
	done >"$TMPDIR/pauses"
	ctl stat "$pid" --json
	holds --slurpfile events "$TMPDIR/pauses" '([$events[].pause.pause_ns] | sort) as $ns | .stats |
		.pause_p50_ns == $ns[2] - $ns[2] % 1000 and .pause_p90_ns == $ns[4] - $ns[4] % 1000 and
		.pause_max_ns == $ns[4] and .pause_ns == ($ns | add)'
}

test_list_pages_through_a_thousand_heaps() {
	needs_module
	start "$SUBJECT" many 1000
	ctl list
	mapfile -t ids < <(awk -v pid="$pid" '$1 == pid { print $2 }' "$OUT")
	((${#ids[@]} == 1000))
	printf '%s\n' "${ids[@]}" | sort -cnu

	refused $USAGE "--heap" kgcctl stat "$pid"
	ctl stat "$pid" --heap "${ids[500]}"
	prints "heap ${ids[500]}"
	ctl stat "$pid" --heap "${ids[500]}" --json
	holds --argjson heap "${ids[500]}" '.heap == $heap and (has("id") | not)'
	refused $NO_HEAP "has no heap ${ids[500]}" kgcctl stat $$ --heap "${ids[500]}"
}

test_watch_streams_phases_until_the_heap_goes() {
	start "$SUBJECT" busy
	ctl watch "$pid" --count 3 --json
	holds -s 'length == 3 and .[2].pause.sequence == .[0].pause.sequence + 2 and
		all(.phases | any(.phase == "trace" and .min_ns <= .max_ns))'

	kgcctl watch "$pid" --phases >"$OUT" 2>"$ERR" &
	eventually grep -q 'trace  *min ' "$OUT"
	kill "$pid"
	wait $!
	grep -q "has gone" "$ERR"
}

watcher_hears_a_pause() {
	kgcctl collect "$pid" >/dev/null && test -s "$OUT"
}

test_watch_says_when_events_were_dropped() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	: >"$OUT"
	spawn kgcctl watch "$pid" --json >"$OUT" 2>"$ERR"
	eventually watcher_hears_a_pause
	kill -STOP $!
	# An event takes more than a kilobyte of a buffer that is twice the limit.
	for ((room = 2 * $(</proc/sys/net/core/rmem_max); room > 0; room -= 400 * 1024)); do
		kill -USR1 "$pid"
		read -r -t 120 -u "$lines"
	done
	kill -CONT $!
	eventually grep -q "events were dropped" "$ERR"
	eventually grep -qxF '{"dropped":true}' "$OUT"
}

# No pause waits for a helper that is slow to wake.
trace_pauses_with_a_helper() {
	ctl trace "$pid" -o - --count 20
	grep -q '"worker 1"' "$OUT"
}

test_trace_has_a_track_for_each_worker() {
	start "$SUBJECT" busy
	eventually trace_pauses_with_a_helper
	holds 'map(select(.ph == "X")) as $slices |
		($slices | map(select(.tid == 1)) | length) == 20 and
		any(.args.name == "worker 0") and any(.args.name == "worker 1") and
		($slices | any(.name == "trace" and .tid > 1)) and
		($slices | group_by(.tid) |
		 all(. as $t | range(1; length) | $t[. - 1].ts + $t[. - 1].dur <= $t[.].ts))'

	spawn kgcctl trace "$pid" -o "$OUT" 2>"$ERR"
	eventually grep -q "until interrupted" "$ERR"
	kill -TERM $!
	wait $!
	holds 'length > 0'
	refused $FAILED "No space left" kgcctl trace "$pid" -o /dev/full --duration 100ms
}

test_tracepoints_fire() {
	local instance=/sys/kernel/tracing/instances/kgc-$$

	needs_module
	mkdir "$instance" 2>/dev/null || skip "needs root and tracefs"
	echo 'kind == "full"' >"$instance/events/kgc/kgc_pause/filter"
	echo 1 >"$instance/events/kgc/enable"
	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl collect "$pid"
	cat "$instance/trace" >"$OUT"
	rmdir "$instance"
	prints "kgc_phase: heap=[0-9]+ worker=0 phase=trace start_ns=[1-9]"
	prints "kgc_pause: heap=[0-9]+ sequence=1 kind=full cause=admin "
}

test_hostile_name_stays_text() {
	start env SUBJECT_NAME="$HOSTILE_NAME" "$SUBJECT" busy
	for command in list "stat $pid" "top -n 1" "watch $pid -n 1"; do
		# shellcheck disable=SC2086
		ctl $command
		prints_text 'a"b\c\x0a\x1b[2J�é'
	done
	ctl stat "$pid" --json
	holds '.comm == "a\"b\\c\n\u001b[2J\ufffdé"'
	ctl metrics
	prints_text 'comm="a\"b\\c\\x0a\\x1b[2J�é"}'
	refused $USAGE '\x1b[2J' kgcctl stat "$HOSTILE_NAME"
}

test_promtool_accepts_the_metrics() {
	slow
	start env SUBJECT_NAME="$HOSTILE_NAME" KGC_ATTACH=1 "$SUBJECT" graph
	ctl collect "$pid"
	ctl metrics
	prints "kgc_pauses_total\{pid=\"$pid\"[^}]*,kind=\"full\"\} 1"
	prints "kgc_pause_seconds_count\{pid=\"$pid\"[^}]*\} 1"
	"$KGC_CACHE/servers/promtool" check metrics <"$OUT"
}

run_tests "$@"
