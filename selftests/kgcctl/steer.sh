#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Asking programs for pauses, and changing their options.
. "$(dirname "$0")/lib/tap.sh"

test_collect_makes_each_kind_of_pause() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	needs_tracked_writes "$pid"
	ctl collect "$pid"
	prints " full +admin .* trace +min "
	ctl collect "$pid" --young
	prints " young +admin "
	ctl collect "$pid" --concurrent --json
	holds '.pause | .kind == "concurrent-start" and .sequence == 3 and .used_after >= 240000'
	holds 'keys == ["comm", "heap", "pause", "phases", "pid", "stop", "uid"]'
}

test_busy_program_answers_without_attach() {
	start "$SUBJECT" busy
	ctl collect "$pid" --full --timeout 60
	prints " full +admin "
	ctl verify "$pid" --timeout 60
	prints "is sound"
	ctl dump "$pid" -o /dev/null --timeout 60
}

test_idle_program_times_out_naming_attach() {
	start "$SUBJECT" graph
	echo earlier >"$TMPDIR/snapshot"
	for command in collect verify "why $root" "dump -o $TMPDIR/snapshot"; do
		read -ra words <<<"$command"
		refused $TIMEOUT "run --attach" kgcctl "${words[0]}" "$pid" "${words[@]:1}" --timeout 100ms
	done
	[[ $(<"$TMPDIR/snapshot") == earlier ]]
}

test_verify_finds_a_dangling_pointer() {
	start env KGC_ATTACH=1 "$SUBJECT" corrupt
	refused $CORRUPT "precise pointer to no live object: object $root, slot $root" \
		kgcctl verify "$pid"
}

test_json_names_the_failed_check_and_the_error() {
	start env KGC_ATTACH=1 "$SUBJECT" corrupt
	exits $CORRUPT kgcctl verify "$pid" --json
	holds --arg root "$root" '.error == 117 and .error_name == "EUCLEAN" and
		(.failure | .check == "pointer" and .object == $root and
		 .message == "precise pointer to no live object")'
}

test_set_takes_effect_in_a_running_program() {
	start env KGC_ATTACH=1 "$SUBJECT" graph
	ctl set "$pid" workers=3 max-heap=1.5G pause_goal_us=5ms soft_ms_per_mib=7 verify=on \
		concurrent=never
	ctl get "$pid" --json
	holds '.workers == 3 and .max_heap == 1610612736 and .pause_goal_us == 5000 and
		.soft_ms_per_mib == 7 and .verify == true and .concurrent == "never"'
	ctl get "$pid" max_heap verify
	prints $'^max_heap=1536M\nverify=on$'
	ctl collect "$pid"
	prints " verify +min "
}

test_strict_verifying_is_shown_and_set() {
	start env KGC_VERIFY=strict "$SUBJECT" graph
	ctl get "$pid"
	prints $'\nverify=strict\nconcurrent='
	ctl set "$pid" verify=on --json
	holds '. == { verify: true }'
	ctl set "$pid" verify=strict --json
	holds '. == { verify: true, verify_strict: true }'
}

test_set_names_what_is_wrong() {
	start "$SUBJECT" graph
	ctl set "$pid" workers=2
	refused $USAGE "workers=65: the value is out of range" kgcctl set "$pid" workers=65
	refused $USAGE "only the program itself" kgcctl set "$pid" attached=on
	refused $USAGE "only the program itself" kgcctl set "$pid" unloading=on
	refused $USAGE "no option 'test'" kgcctl set "$pid" workers=1 test=1
	refused $USAGE "max_heap: '12X'" kgcctl set "$pid" max_heap=12X
	refused $USAGE "not a whole number" kgcctl set "$pid" workers=-1
	refused $USAGE "not on or off" kgcctl set "$pid" verify=maybe
	refused $USAGE "not KEY=VALUE" kgcctl set "$pid" workers
	ctl get "$pid" workers
	prints '^workers=2$'
}

test_set_applies_all_or_nothing() {
	local many

	start env KGC_WORKERS=2 KGC_NURSERY=1m "$SUBJECT" graph
	refused $USAGE "workers=100: the value is out of range" \
		kgcctl set "$pid" nursery=8M workers=100 verify=on
	refused $USAGE "attached=on: only the program" kgcctl set "$pid" workers=3 attached=on
	many=(workers=3{,,,,,,,}{,,,,,,,}{,,,,,,,})
	refused $USAGE "too many options" kgcctl set "$pid" "${many[@]}"
	ctl get "$pid" nursery workers verify
	prints $'^nursery=1M\nworkers=2\nverify=off$'
}

test_zero_pause_goal_is_refused_before_anything_is_set() {
	start env KGC_WORKERS=2 "$SUBJECT" graph
	refused $USAGE "pause_goal_us: '0' is not between" kgcctl set "$pid" workers=3 pause_goal_us=0
	ctl get "$pid" workers pause_goal_us
	prints $'^workers=2\npause_goal_us=2000$'
}

test_bad_command_lines_are_explained() {
	refused $USAGE "usage:" kgcctl
	refused $USAGE "no command 'frob'" kgcctl frob
	refused $USAGE "usage: kgcctl stat PID" kgcctl stat
	refused $USAGE "not between 1 and" kgcctl stat 4294967297
	refused $USAGE "does not expect '2'" kgcctl stat 1 2
	refused $USAGE "no option --young" kgcctl list --young
	refused $USAGE "no option -o" kgcctl list -o x
	refused $USAGE "--timeout needs a value" kgcctl collect 1 --timeout
	refused $USAGE "not a time such as" kgcctl collect 1 --timeout nan
	refused $USAGE "not between a microsecond" kgcctl collect 1 --timeout 9000h
	refused $USAGE "choose one of" kgcctl collect 1 --young --full
	refused $USAGE "-o FILE" kgcctl dump 1
	refused $USAGE "not an address" kgcctl why 1 xyz
	refused $USAGE "either an ADDRESS or --size" kgcctl why 1
	refused $USAGE "either an ADDRESS or --size" kgcctl why 1 0x10 --size 16
	refused $USAGE "not the size of any object" kgcctl why 1 --size 0
	refused $USAGE "at most 100" kgcctl retainers 1 --count 101
	refused $USAGE "one of --interval and --since" kgcctl histogram 1 --interval 1 --since x
	refused $USAGE "not on, off or a size" kgcctl run --profile=often true
	refused $USAGE "cannot write in /none/" kgcctl run -o /none/x true
	refused $USAGE "cannot write in /none/" kgcctl run --evidence /none true
	refused $USAGE "not kernel, user or auto" kgcctl run --backend cloud true
	refused $NO_HEAP "there is no process" kgcctl stat 2147483647
	refused $NO_HEAP "has no heap" kgcctl stat $$
}

test_manual_and_completion_cover_every_command() {
	local manual command option

	manual=$(<userspace/kgcctl/kgcctl.1)
	manual=${manual//\\-/-}
	# shellcheck source=/dev/null
	. userspace/kgcctl/completion.sh
	COMP_WORDS=(kgcctl '') COMP_CWORD=1
	_kgcctl
	((${#COMPREPLY[@]} == 17))

	for command in "${COMPREPLY[@]}"; do
		[[ $manual == *$'\n'".SS $command"* ]] || fail "the manual lacks $command"
		COMP_WORDS=(kgcctl "$command" --) COMP_CWORD=2
		_kgcctl
		[[ ${COMPREPLY[*]} == *--help ]]
		for option in "${COMPREPLY[@]}"; do
			[[ $manual == *"$option"* ]] || fail "the manual lacks $option"
		done
	done

	start "$SUBJECT" graph
	COMP_WORDS=(kgcctl stat "$pid") COMP_CWORD=2
	_kgcctl
	[[ ${COMPREPLY[*]} == "$pid" ]]
	COMP_WORDS=(kgcctl set "$pid" wor) COMP_CWORD=3
	_kgcctl
	[[ ${COMPREPLY[*]} == workers= ]]
}

test_missing_module_is_told_apart() {
	local status=0

	[[ -n ${KGC_MODULE-} ]] || skip "unloads the module, so runs only in a guest"
	: >"$OUT"
	spawn kgcctl watch >"$OUT" 2>"$TMPDIR/watch"
	eventually test -s "$OUT"
	eventually rmmod kgc
	# shellcheck disable=SC2064
	trap "insmod $KGC_MODULE $KGC_MODULE_ARGS" EXIT
	wait $! || status=$?
	((status == NO_MODULE))

	start env KGC_BACKEND=user "$SUBJECT" graph
	ctl list
	prints " $pid .* user .* subject"
	end_spawned
	exits $NO_MODULE kgcctl doctor
	prints "fail +module +not loaded.*modprobe kgc"
	exits 0 env -u KGC_BACKEND kgcctl doctor
	prints "warn +module +not loaded.*modprobe kgc.*warn +backend +user"
}

run_tests "$@"
