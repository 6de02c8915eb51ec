#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# A server that is left running: its workers, its past, and what happens when its heap runs out.
. "$(dirname "$0")/lib/tap.sh"

test_failed_allocations_and_causes_are_counted() {
	start env KGC_MAX_HEAP=2M "$SUBJECT" starved
	ctl stat "$pid" --json
	holds '.stats.failed_allocations == 67 and .causes["no-memory"] >= 67 and
		([.causes[]] | add) == ([.pauses[]] | add)'
	ctl stat "$pid"
	prints $', 67 failed\n.*\ncauses .*[0-9]+ no-memory'
	ctl metrics
	prints "kgc_failed_allocations_total\{pid=\"$pid\"[^}]*\} 67"
	prints "kgc_pauses_by_cause_total\{pid=\"$pid\"[^}]*,cause=\"no-memory\"\} [1-9][0-9]+"

	start env KGC_MAX_HEAP=8M "$KGC_BUILD/selftests/libgc/programs/waiter" greed
	ctl stat "$pid" --json
	holds '.stats.failed_allocations == 2'
}

test_first_failure_can_end_the_program() {
	native_only
	refused 71 "as KGC_EXIT_ON_OOM asks: cannot allocate: the heap is at its limit of 2048 KiB" \
		env KGC_MAX_HEAP=2M kgcctl run --exit-on-oom -- "$SUBJECT" starved
	refused 1 "KGC_EXIT_ON_OOM=yes is neither" env KGC_EXIT_ON_OOM=yes "$SUBJECT" starved
}

# Guile takes its pairs from GC_generic_malloc_many(), which does not call GC_oom_fn.
test_guile_leaves_a_recording_and_exits() {
	native_only
	mkdir "$TMPDIR/guile"
	exits 71 env KGC_MAX_HEAP=12M kgcctl run --exit-on-oom --evidence "$TMPDIR/guile" -- \
		guile --no-auto-compile -c '(define kept (iota 10000000))'
	ctl retainers --from "$TMPDIR"/guile/kgc-*.recording --json
	holds 'map(.bytes) | add > 8e6'
}

test_second_thread_to_fail_waits_for_the_evidence() {
	native_only
	mkdir "$TMPDIR/both"
	printf '#!/bin/sh\ntouch "$SUBJECT_SIGN" && sleep 0.5 && touch "$5"\n' >"$TMPDIR/slow"
	chmod +x "$TMPDIR/slow"
	# Its standard error is a file, so this does not wait for the script.
	exits 3 env KGC_MAX_HEAP=2M KGC_EVIDENCE="$TMPDIR/both" KGC_KGCCTL="$TMPDIR/slow" \
		SUBJECT_SIGN="$TMPDIR/sign" "$SUBJECT" stampede
	ls "$TMPDIR"/both/*.heapsnapshot
}

test_limit_below_the_live_size_is_refused() {
	start "$SUBJECT" family
	refused $USAGE "max_heap=1M: process $pid has 2.0M live" kgcctl set "$pid" workers=7 max_heap=1M
	refused $USAGE "process $stout has 6.0M live" kgcctl set "$pid" --family workers=7 max_heap=4M
	ctl list --json
	holds --argjson pids "[$pid, $lean, $helper, $stout]" '
		map(select(.pid | IN($pids[])).options | .workers != 7 and .max_heap == 0) ==
		[true, true, true, true]'
	ctl set "$pid" max_heap=4M
	ctl set "$pid" max_heap=0
}

test_workers_have_a_parent_and_a_service() {
	local service

	start env SUBJECT_NAME=$'a"b\e' "$SUBJECT" family
	ctl stat "$pid" --json
	service=$(jq .service "$OUT")
	grep -q '\.service' /proc/self/cgroup || holds '.service == "a\"b\u001b"'
	ctl list --json
	holds --argjson pids "[$lean, $helper, $stout]" --argjson service "$service" "
		[\$pids[] as \$pid | .[] | select(.pid == \$pid)] |
		map(.parent) == [$pid, $lean, $pid] and all(.service == \$service)"
	ctl list
	prints " $lean [^"$'\e\n'"]+ $pid [^"$'\e\n'"]+"$'(\n|$)'
	ctl metrics
	prints "kgc_old_bytes\{pid=\"$helper\",[^}]*,parent=\"$lean\",service=\"[^"$'\e'"}]+\",comm="
}

test_set_takes_a_process_and_its_descendants() {
	local other

	start "$SUBJECT" graph
	other=$pid
	start "$SUBJECT" family
	ctl set "$lean" --family workers=5
	prints "^$lean workers=5"$'\n'"$helper workers=5$"
	ctl get "$stout" workers
	[[ $(<"$OUT") != workers=5 ]]
	ctl set "$pid" --family workers=6 --json
	holds --argjson pids "[$pid, $lean, $helper, $stout]" '
		(map(.pid) | sort) == ($pids | sort) and all(.options == { workers: 6 })'
	ctl get "$other" workers
	[[ $(<"$OUT") != workers=6 ]]

	# This shell has no heap of its own.
	ctl set $BASHPID --family workers=7
	prints_text "$other workers=7"
	refused $USAGE "out of range" kgcctl set "$pid" --family workers=65
	spawn sleep 100
	refused $NO_HEAP "nor any descendant" kgcctl set $! --family workers=2
}

test_counters_of_a_child_start_together() {
	start "$SUBJECT" family
	ctl stat "$helper" --json
	holds '([.pauses[]] | add) == 2 and .causes.caller + .causes["writes-untracked"] == 2 and
		(.stats | .collections == 2 and .stops == 2 and .pause_ns <= .stopped_ns and
		 .stopped_ns < .age_ns and .allocated_bytes < 1e6 and .forks == 0)'
	ctl watch "$helper" --past 1h --json
	holds -s 'length == 2'
}

test_fork_figures_are_true_or_absent() {
	start "$SUBJECT" family
	ctl stat "$pid" --json
	holds '.stats.forks == 2 and if .backend == "kernel" then .stats.fork_ns > 0 else
		.stats | has("fork_ns") or has("fork_copied_bytes") or has("shared_bytes") | not end'
	start env KGC_BACKEND=user "$SUBJECT" family
	ctl stat "$pid"
	prints $'\nforks +2\n'
	ctl metrics
	[[ ! $(<"$OUT") =~ kgc_(fork_|shared)[a-z_]*\{pid=\"$pid\" ]]
}

test_worker_that_is_forked_after_setuid_keeps_its_generations_or_says_so() {
	local mode=gen

	needs_root
	start env KGC_LOG="$TMPDIR/setuid.log" "$SUBJECT" setuid
	needs_tracked_writes "$pid"
	if [[ $KGC_BACKEND == user ]]; then
		mode=full-only
		grep "process $lean: .* forked after setuid" "$TMPDIR/setuid.log"
	fi
	ctl list
	prints " $pid [^"$'\n'"]+ gen "
	prints " $lean [^"$'\n'"]+ $mode +$pid "
}

test_spike_is_remembered_after_many_more_pauses() {
	start "$SUBJECT" spike
	kill -USR1 "$pid"
	read -r -t 120 -u "$lines"
	ctl watch "$pid" --past 10m --json
	holds -s '(.[0] | .pause.kind == "full" and .stop.stopped_ns > 3e8 and
			  (.phases | length == 5 and .[0].max_ns >= .[4].max_ns)) and
		(.[-128:] | map(.pause.sequence)) == [range(274; 402)] and length < 132 and
		(.[-1].time_ns / 1e9 - now | fabs) < 60'
	ctl watch "$pid" --past 10m --count 1 --phases
	prints $'^TIME +PID .*\n[0-9-]{5} [0-9:.]{12} +'"$pid +401 [^"$'\n'"]+ subject"$'\n +[a-z_]+ +min '
	ctl watch "$pid" --past 1us --json
	[[ ! -s $OUT ]]
	ctl watch --past 10m --json
	holds -s --argjson pid "$pid" 'any(.pid == $pid and .pause.sequence == 1)'
}

test_start_script_cannot_put_the_system_library_back() {
	native_only
	start kgcctl run -- sh -c 'LD_LIBRARY_PATH=/srv/lib exec "$0"' "$LEAKERS/cxx"
	ctl stat "$pid"
	start kgcctl run -- sh -c 'LD_PRELOAD=libm.so.6 exec "$0"' "$LEAKERS/cxx"
	ctl stat "$pid"
	exits 0 env LD_PRELOAD=libm.so.6 kgcctl run -- printenv LD_PRELOAD
	prints "^libm.so.6:.*/libgc.so.1"
}

test_address_sanitizer_lets_the_library_come_first() {
	native_only
	exits 0 env KGC_LOG=stderr kgcctl run -- "$KGC_BUILD/selftests/libgc/checked/address"
	grep -q '^kgc\[' "$ERR"
}

test_misspelt_variable_is_named() {
	native_only
	exits 0 env KGC_MAXHEAP=1G kgc_workers=2 $'KGC_\e[2Jcolour=1' KGC_EMPTY= \
		kgcctl run -- "$LEAKERS/cxx" exit
	diff "$ERR" - <<-EOF
		kgc: KGC_MAXHEAP is not a setting, and is ignored; did you mean KGC_MAX_HEAP?
		kgc: kgc_workers is not a setting, and is ignored; did you mean KGC_WORKERS?
		kgc: KGC_?[2Jcolour is not a setting, and is ignored; see kgc(7)
	EOF
}

test_every_variable_of_the_code_and_the_manual_is_known() {
	local names

	native_only
	mapfile -t names < <({
		grep -rhoP '"\KKGC_[A-Z_]+(?=")' userspace --exclude=spelling.c
		grep -hoP '\$\KKGC_[A-Z_]+' docs/*.md
	} | sort -u | grep -vx KGC_BACKEND)
	((${#names[@]} > 25))
	exits 0 env "${names[@]/%/=1}" KGC_NURSEY=1M kgcctl doctor --json
	holds 'map(select(.check == "variable").finding | split(" ") | [first, last]) ==
		[["KGC_NURSEY", "KGC_NURSERY?"]]'
}

test_doctor_passes_the_user_back_end() {
	[[ ! -e /dev/kgc ]] || skip "needs a machine without the module"
	exits 0 env -u KGC_BACKEND kgcctl doctor
	prints "warn +module +not loaded.*backend +user"
	exits 0 env KGC_BACKEND=user kgcctl doctor
	exits $NO_MODULE env KGC_BACKEND=kernel kgcctl doctor
}

run_tests "$@"
