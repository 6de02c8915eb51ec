#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# What each user and each namespace can see.
. "$(dirname "$0")/lib/tap.sh"

if ((EUID)) || ! unshare --mount true; then
	echo "1..0 # SKIP needs root"
	exit
fi
[[ -n ${PRIVATE_MOUNTS-} ]] || PRIVATE_MOUNTS=1 exec unshare --mount "$0" "$@"

OWNER=(setpriv --reuid 61001 --regid 61001 --clear-groups)
STRANGER=(setpriv --reuid 61002 --regid 61002 --clear-groups)

# Other users may not be able to reach the build directory, or open the machine's own device.
set -e
SHARED=$TMPDIR/shared
mkdir "$SHARED"
mount -t tmpfs shared "$SHARED"
mkdir -p "$SHARED"/{bin,lib/kgc}
install "$KGC_BUILD/bin/kgcctl" "$SUBJECT" "$SHARED/bin"
install "$KGC_BUILD/lib/kgc/libgc.so.1" "$SHARED/lib/kgc"
if [[ $KGC_BACKEND == kernel ]]; then
	cp -a /dev/kgc "$SHARED/device"
	mount --bind "$SHARED/device" /dev/kgc
	chmod 666 "$SHARED/device"
fi
PATH=$SHARED/bin:$PATH
set +e

each_command() {
	for command in stat get "set workers=1" histogram collect verify "why $root" \
		"set profile=on" profile retainers \
		"dump -o /dev/null" "watch --duration 1ms" "trace -o /dev/null --duration 1ms"; do
		read -ra words <<<"$command"
		"$@" kgcctl "${words[0]}" "$pid" "${words[@]:1}"
	done
}

YAMA=/proc/sys/kernel/yama/ptrace_scope

# Until the test ends.
turn_yama_on() {
	[[ ${KGC_GUEST-} && -e $YAMA ]] || skip "needs a guest with Yama"
	# shellcheck disable=SC2064 # It is the present value that is to come back.
	trap "echo $(<"$YAMA") >$YAMA; end_spawned" EXIT
	echo 1 >"$YAMA"
}

get_round_yama() {
	! grep -sq "[23]" $YAMA || skip "Yama lets no user trace"
	! grep -sqx 1 $YAMA || export KGC_TRACEABLE=1
}

test_owner_may_use_every_command() {
	get_round_yama
	start "${OWNER[@]}" env KGC_ATTACH=1 subject graph
	each_command exits 0 "${OWNER[@]}"
}

test_stranger_is_refused_every_command() {
	start "${OWNER[@]}" env KGC_ATTACH=1 KGC_WORKERS=2 subject graph
	each_command refused $DENIED "permission denied" "${STRANGER[@]}"
	ctl stat "$pid" --json
	holds '.uid == 61001 and .options.workers == 2 and .stats.collections == 0'
}

test_yama_is_named_and_a_traceable_program_gets_round_it() {
	turn_yama_on
	start "${OWNER[@]}" env KGC_ATTACH=1 subject graph
	exits 0 "${OWNER[@]}" kgcctl stat "$pid"
	for command in collect retainers profile; do
		refused $DENIED "Yama keeps you from tracing it; use sudo, or start" \
			"${OWNER[@]}" kgcctl $command "$pid"
	done
	start "${OWNER[@]}" kgcctl run --attach --traceable -- subject graph
	exits 0 "${OWNER[@]}" kgcctl collect "$pid"
	exits 0 "${OWNER[@]}" kgcctl retainers "$pid"
}

test_listings_and_events_hold_only_ones_own() {
	local theirs

	[[ $KGC_BACKEND == kernel ]] || get_round_yama
	start "${OWNER[@]}" subject busy
	theirs=$pid
	start "${STRANGER[@]}" subject busy
	for command in list "top -n 1" metrics "watch -n 8"; do
		# shellcheck disable=SC2086
		exits 0 "${STRANGER[@]}" kgcctl $command
		prints "[ \"]${pid}[ \"]"
		[[ ! $(<"$OUT") =~ ($'\n'\ +|pid=\")${theirs}[\ \"] ]] || fail "$command shows $theirs"
	done
	ctl list
	prints " $theirs .* 61001 .* $pid .* 61002 "
}

test_what_is_hidden_is_not_taken_for_nothing() {
	local command

	start "${OWNER[@]}" subject family
	for command in list "top -n 1" "watch --duration 1ms" "watch --past 1s" metrics; do
		# shellcheck disable=SC2086
		refused 0 "processes are hidden from you" "${STRANGER[@]}" kgcctl $command
	done
	prints $'\nkgc_hidden_processes ([4-9]|[1-9][0-9]+)\n'
	refused $DENIED "permission denied" "${STRANGER[@]}" kgcctl set "$pid" --family workers=1

	exits 0 unshare --pid --fork --mount-proc kgcctl metrics
	prints $'\nkgc_hidden_processes 0\n'
	[[ ! -s $ERR ]]
	refused 0 "at least 1 process is hidden" unshare --pid --fork --mount sh -ec \
		'mount -t proc -o hidepid=invisible proc /proc; "$@"; exit' sh "${STRANGER[@]}" kgcctl list
}

test_yama_leaves_owners_their_traceable_programs() {
	slow
	turn_yama_on
	test_owner_may_use_every_command
	end_spawned
	KGC_BACKEND=user test_listings_and_events_hold_only_ones_own
}

test_pids_are_those_of_the_viewer() {
	local outside inner enter

	needs_module
	start subject busy
	outside=$pid
	start unshare --pid --net --fork --kill-child subject busy
	((pid == 1))
	read -r inner _ <"/proc/$!/task/$!/children" || true
	enter=(nsenter --target "$inner" --pid --net)

	ctl watch "$inner" -n 1 --json
	prints "\"pid\":$inner,"
	exits 0 "${enter[@]}" kgcctl list --json
	holds 'map(.pid) == [1]'
	exits 0 "${enter[@]}" kgcctl watch -n 8 --json
	holds -s 'all(.pid == 1)'
	exits 0 "${enter[@]}" kgcctl collect 1 --timeout 60
	# This /proc is another namespace's, so only the module can pass the pipe on.
	exits 0 "${enter[@]}" kgcctl retainers 1 --timeout 60
	prints "handles"
	exits $NO_HEAP "${enter[@]}" kgcctl stat "$outside"
}

# with_parameter NAME VALUE: until the test ends.
with_parameter() {
	local file=/sys/module/kgc/parameters/$1

	[[ -n ${KGC_MODULE-} && -w $file ]] || skip "changes the module's $1, so needs a guest that has it"
	# shellcheck disable=SC2064
	trap "echo $(<"$file") >$file; end_spawned" EXIT
	echo "$2" >"$file"
}

test_doctor_advises_a_harvest_that_the_module_takes() {
	with_parameter harvest unmap
	ctl doctor
	prints 'warn +harvest +unmap.* harvest=([a-z]+)'
	echo "${BASH_REMATCH[1]}" >/sys/module/kgc/parameters/harvest
}

test_module_of_another_abi_is_named_and_left_out() {
	local both="module has ABI 99 and this kgcctl has ABI " in_module

	start "$SUBJECT" graph
	in_module=$pid
	start env KGC_BACKEND=user "$SUBJECT" graph
	with_parameter abi 99
	refused $FAILED "$both" kgcctl set "$in_module" workers=2
	refused 0 "$both" kgcctl list --json
	holds --argjson pid "$pid" 'map(.pid) == [$pid]'
	exits $FAILED env -u KGC_BACKEND kgcctl doctor
	prints "fail +module +the kgc $both.*warn +backend +user"
}

test_doctor_explains_the_device() {
	needs_module
	exits 0 "${OWNER[@]}" kgcctl doctor --json
	holds 'map({ (.check): .finding }) | add |
		.backend == "kernel" and (.harvest == "helper" or .harvest == "unmap") and
		(.threads | test("without signals|with a signal"))'
	exits 0 env KGC_BACKEND=user kgcctl doctor
	prints "warn +backend +user.*unset KGC_BACKEND"

	chmod 600 "$SHARED/device"
	trap 'chmod 666 "$SHARED/device"' EXIT
	exits $DENIED "${OWNER[@]}" env -u KGC_BACKEND kgcctl doctor
	prints "fail +device .*usermod -aG kgc.*warn +backend +user"
	exits 0 "${OWNER[@]}" env KGC_BACKEND=user kgcctl doctor
}

run_tests "$@"
