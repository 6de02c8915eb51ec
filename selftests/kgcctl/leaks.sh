#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Finding leaks that were planted in real programs.
. "$(dirname "$0")/lib/tap.sh"

test_crystal_leak_is_traced_to_its_global_and_its_function() {
	start kgcctl run --profile=128K -- "$LEAKERS/crystal"
	ctl collect "$pid" --timeout 60
	ctl profile "$pid" --json
	holds '.rows[0] | .live_bytes > 14e6 and .live_bytes < 27e6 and
		(.function | startswith("*Audit::remember<")) and
		(.stack[0] | (.file | endswith("server.cr")) and .line == 8)'
	ctl retainers "$pid" --timeout 60 --json
	holds '.[0] | .name == "Audit::trail" and .bytes > 20e6 and
		(.commonest[0] | .size == 1024 and .objects >= 19990)'
	ctl why "$pid" "$(jq -r '.[0].commonest[0].example' "$OUT")" --timeout 60
	prints_text "from Audit::trail"
	[[ $(ls "/proc/$pid/task") == "$pid" ]] || fail "the program has gained a thread"
}

test_cxx_leak_is_traced_to_its_global_and_its_function() {
	start kgcctl run --attach --profile=64K -- "$LEAKERS/cxx"
	ctl collect "$pid" --timeout 60
	ctl profile "$pid"
	prints $'FUNCTION\n[^\n]* shop::remember_session\\(int\\) at server.cc:26\n +from main at'
	ctl retainers "$pid" --timeout 60
	prints $'ROOT\n[^\n]* shop::sessions\n[^\n]* 40000 +256-byte .* allocated by shop::remember_session'
	ctl why "$pid" --size 240 --count 2 --timeout 60 --json
	holds 'length == 2 and all(.[0].name == "shop::sessions" and .[-1].size == 256) and
		.[0][-1].object != .[1][-1].object'
	ctl dump "$pid" -o "$OUT" --timeout 60 --in-place
	grep -qxF ',"shop::sessions"' "$OUT"
}

test_stripped_program_gets_modules_and_offsets() {
	local offset

	offset=$(nm -C "$LEAKERS/cxx" | sed -n 's/^0*\(.*\) B shop::sessions$/\1/p')
	strip -o "$TMPDIR/bare" "$LEAKERS/cxx"
	start kgcctl run --attach --profile=64K -- "$TMPDIR/bare"
	ctl why "$pid" --size 256 --count 1 --timeout 60
	prints_text "from bare+0x$offset"
	ctl profile "$pid" --json
	offset=$(jq -r '.rows[0].function | ltrimstr("bare+")' "$OUT")
	addr2line -Cfie "$LEAKERS/cxx" "$offset" | grep -q shop::remember_session
}

test_growth_is_measured_from_a_saved_result() {
	local saved

	start kgcctl run --attach --profile=16K -- "$LEAKERS/cxx"
	ctl collect "$pid" --timeout 60
	ctl histogram "$pid" -o "$TMPDIR/histogram"
	ctl profile "$pid" -o "$TMPDIR/profile"
	kgcctl profile "$pid" --json >"$TMPDIR/json"
	{ printf '\xef\xbb\xbf' && jq . "$TMPDIR/histogram" | sed 's/$/\r/'; } >"$TMPDIR/edited"
	kill -USR1 "$pid"
	read -r -t 120 -u "$lines"
	ctl collect "$pid" --timeout 60

	for saved in histogram edited; do
		ctl histogram "$pid" --since "$TMPDIR/$saved" --json
		holds '.[0] | .size == 256 and .growth_objects == 40000 and .growth_bytes == 10240000'
	done
	for saved in profile json; do
		ctl profile "$pid" --since "$TMPDIR/$saved" --json
		holds '.rows[0] | .function == "shop::remember_session(int)" and
			.growth_bytes > 8e6 and .growth_bytes < 12.5e6'
	done
	ctl histogram "$pid" --since "$TMPDIR/histogram"
	prints ' 256 +80000 .* \+40000 +\+9.8M'
	ctl profile "$pid" --interval 10ms --json
	holds '(.rows | length) > 1 and all(.rows[]; .growth_bytes == 0)'
}

test_profile_is_written_at_exit() {
	mkdir "$TMPDIR/exit"
	ctl run --profile=64K -o "$TMPDIR/exit/heap.pb.gz" -- "$LEAKERS/cxx" exit
	[[ $(ls "$TMPDIR/exit") == heap.pb.gz ]]
	zgrep -qaF 'shop::remember_session(int)' "$TMPDIR/exit/heap.pb.gz"
}

test_evidence_is_there_before_the_program_is_told() {
	local dir=$TMPDIR/evidence

	mkdir "$dir"
	# The program ends with _exit() as soon as it learns.
	cp "$LEAKERS/cxx" "$dir"
	exits 3 env KGC_MAX_HEAP=12M kgcctl run --evidence "$dir" --profile=64K -- "$dir/cxx" endless
	prints "out of memory"
	grep -qxF ',"shop::sessions"' "$dir"/kgc-*.heapsnapshot
	zgrep -qaF 'shop::remember_session(int)' "$dir"/kgc-*.pb.gz
	ctl retainers --from "$dir"/kgc-*.recording --json
	holds '.[0] | .name == "shop::sessions" and .bytes > 10e6'
	touch -d tomorrow "$dir/cxx"
	refused 0 "newer than the recording" kgcctl why --from "$dir"/kgc-*.recording --size 256
	[[ $(<"$OUT") != *shop::* ]]
}

run_tests "$@"
