#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# Finding leaks that were planted in real programs.
. "$(dirname "$0")/lib/tap.sh"

serve_more() {
	kill -USR1 "$pid"
	read -r -t 120 -u "$lines"
}

test_crystal_server_has_its_three_leaks_named() {
	start kgcctl run --profile=32K -- "$LEAKERS/crystal"
	ctl retainers "$pid" --timeout 60
	first_screen_names Session Shop::sessions Receipt Shop::receipts Listener Shop::listeners
	[[ $(ls "/proc/$pid/task") == "$pid" ]] || fail "the program has gained a thread"
}

test_crystal_leaks_are_told_apart_by_every_command() {
	native_only
	start kgcctl run --profile=32K -- "$LEAKERS/crystal"
	ctl retainers "$pid" --timeout 60 -o "$TMPDIR/before"
	ctl collect "$pid" --timeout 60
	ctl profile "$pid" --json
	holds '.rows[:3] | map(.place) == ["shop.cr:32", "shop.cr:33", "shop.cr:34"] and
		all(.function | startswith("*Shop::serve<")) and .[0].live_bytes > 3e6'
	ctl histogram "$pid" --json -o "$TMPDIR/histogram"
	holds '[.[].types[] | select(.type == "Receipt") | .objects] == [10000]'

	serve_more
	ctl retainers "$pid" --timeout 60 --since "$TMPDIR/before" --json
	holds 'map(.type)[:3] == ["Hash(Int32, Session)", "Array(Receipt)", "Listener"] and
		map(.growth_objects)[:3] == [30000, 20000, 20000] and .[3].growth_bytes < 5e5'
	ctl why "$pid" "$(jq -r '.[1].commonest[0].example' "$OUT")" --timeout 60 --json
	holds '.[0].name == "Shop::receipts" and
		map(.type) == ["Array(Receipt)", "buffer of Array(Receipt)", "Receipt", "String"]'
	ctl histogram "$pid" --since "$TMPDIR/histogram"
	prints_text "20,000 Receipt (+10,000)"
}

test_optimized_crystal_has_classes_named_by_their_lines() {
	native_only
	start kgcctl run --attach --profile=16K -- "$LEAKERS/batch"
	ctl retainers "$pid" --timeout 60
	first_screen_names class@shop.cr:6 Shop::sessions class@shop.cr:17 Shop::receipts \
		class@shop.cr:22 Shop::listeners
	ctl collect "$pid" --timeout 60
	ctl profile "$pid" --json
	holds '(.rows[:3] | map(.place) == ["shop.cr:32", "shop.cr:33", "shop.cr:34"]) and
		any(.rows[].stack[:2] | map([.function, .line]); . == [["new", 17], ["serve", 33]])'
}

test_crystal_data_that_starts_like_an_object_gets_no_type() {
	native_only
	start kgcctl run --attach -- "$LEAKERS/batch"
	ctl retainers "$pid" --timeout 60 --count 100 --json
	holds 'def sorts($name): map(select(.name == $name).commonest[] | [.type, .objects]) | sort;
		sorts("Decoys::arrays") == [["Array", 301], ["buffer of Array", 301]] and
		sorts("Decoys::slices") == [[null, 300], ["Array", 1], ["buffer of Array", 1]] and
		sorts("Decoys::small") == [[null, 1], ["Array", 1], ["buffer of Array", 1]]'
}

guile_leaks_are_named() {
	first_screen_names "<session>" "sessions in (shop)" "<receipt>" "receipts in (shop)" \
		"<listener>" "listeners in (shop)"
}

test_guile_service_has_its_three_leaks_named() {
	start kgcctl run --attach -- guile --no-auto-compile selftests/kgcctl/leakers/server.scm
	ctl retainers "$pid" --timeout 60
	guile_leaks_are_named
	ctl histogram "$pid"
	prints_text "10,000 <session>"
	[[ -z ${KGC_GUEST-} ]] || return 0
	ctl dump "$pid" -o "$OUT" --timeout 60
	grep -qxF ',"<listener>"' "$OUT"
	grep -qxF ',"listeners in (shop)"' "$OUT"
}

read_recording() {
	kgcctl retainers --from "$1"/*.recording --json >"$OUT" 2>"$ERR"
}

test_recording_has_types_unless_the_version_is_unknown() {
	local dir=$TMPDIR/recorded

	native_only
	mkdir "$dir"
	spawn env KGC_MAX_HEAP=24M KGC_KGCCTL=true KGC_EVIDENCE="$dir" kgcctl run -- \
		guile --no-auto-compile selftests/kgcctl/leakers/server.scm endless &>/dev/null
	eventually read_recording "$dir"
	holds '.[:3] | map(.name) == ["sessions in (shop)", "receipts in (shop)", "listeners in (shop)"] and
		any(.[0].commonest[]; .type == "<session>")'
	LC_ALL=C sed 's/libguile-3\.0/libguile-4.0/g' "$dir"/*.recording >"$dir/later"
	ctl retainers --from "$dir/later" --json
	holds '.[0].bytes > 4e6 and ([.. | .type? // empty] == [])'
}

test_guile_names_stay_text_and_false_objects_do_no_harm() {
	local command

	native_only
	start kgcctl run --attach -- guile --no-auto-compile -c '
		(use-modules (system foreign) (rnrs bytevectors) (oop goops))
		(define-class <widget> () size)
		(define widgets (map (lambda (i) (make <widget>)) (iota 30000)))
		(define name (string->symbol "a\"\n\x1b[2J\xe9"))
		(define new (record-constructor (make-record-type name (list (quote field)))))
		(module-define! (current-module) name (map new (iota 20000)))
		(define (forged . words)
		  (let* ((object (make-vector 3 0)) (bytes (pointer->bytevector (scm->pointer object) 16)))
		    (for-each (lambda (i word) (bytevector-u64-native-set! bytes i word)) (list 0 8) words)
		    object))
		(define false-symbols (list (forged 5 8) (forged 5 #x7000000000) (forged 9 9)))
		(hashq-set! (module-submodules (resolve-module (quote (guile)))) (quote up)
		  (resolve-module (quote ()) #f))
		(simple-format #t "pid=~a\n" (getpid)) (force-output) (let wait () (sleep 1000) (wait))'
	for command in histogram "retainers --in-place"; do
		# shellcheck disable=SC2086
		ctl $command "$pid"
		prints_text '20,000 a"\x0a\x1b[2Jé'
		prints_text "30,000 <widget>"
	done
}

test_jit_code_is_named_from_the_perf_map() {
	local map

	native_only
	start env GUILE_JIT_LOG=1 XDG_CACHE_HOME="$TMPDIR" kgcctl run --profile=16K -- \
		guile selftests/kgcctl/leakers/server.scm 2>/dev/null
	map=/tmp/perf-$pid.map
	[[ -s $map ]] || skip "this Guile has no JIT"
	mv "$map" "$TMPDIR/map"
	# shellcheck disable=SC2064 # The variable is gone by then.
	trap "rm -f $map; end_spawned" EXIT
	ctl profile "$pid" --json
	holds 'all(.rows[]; .function | contains("server.scm") | not)'
	cp "$TMPDIR/map" "$map"
	ctl profile "$pid" --json
	holds 'any(.rows[]; .function == "serve in server.scm.go")'

	printf 'junk\n0 7fffffffffff later \e[2J\r\n0 7fffffffffff unfinished' >>"$map"
	ctl profile "$pid"
	prints $'FUNCTION\n[^\n]* later \\\\x1b\\[2J\n'
	((EUID == 0)) || return 0
	chown nobody "$map"
	ctl profile "$pid" --json
	holds 'all(.rows[]; .function | startswith("later") | not)'
}

test_cxx_leak_is_traced_to_its_global_and_its_function() {
	start kgcctl run --attach --profile=64K -- "$LEAKERS/cxx"
	ctl collect "$pid" --timeout 60
	ctl profile "$pid"
	prints $'FUNCTION\n[^\n]* shop::remember_session\\(int\\) at server.cc:31\n +from main at'
	ctl retainers "$pid" --timeout 60
	prints $'SUSPECT\n[^\n]*held by shop::sessions\n +holds 40,000 shop::Session [^\n]*\n +mostly allocated by shop::remember_session'
	ctl why "$pid" --size 240 --count 2 --timeout 60 --json
	holds 'length == 2 and all(.[0].name == "shop::sessions" and .[-1].type == "shop::Session") and
		.[0][-1].object != .[1][-1].object'
	ctl dump "$pid" -o "$OUT" --timeout 60 --in-place
	grep -qxF ',"shop::sessions"' "$OUT"
	grep -qxF ',"shop::Session"' "$OUT"
}

test_stripped_program_gets_modules_and_offsets() {
	local offset

	offset=$(nm -C "$LEAKERS/cxx" | sed -n 's/^0*\(.*\) B shop::sessions$/\1/p')
	strip -o "$TMPDIR/bare" "$LEAKERS/cxx"
	start kgcctl run --attach --profile=64K -- "$TMPDIR/bare"
	ctl why "$pid" --size 256 --count 1 --timeout 60
	prints_text "from bare+0x$offset"
	[[ $(<"$OUT") != *Session* ]]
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
	serve_more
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

test_histogram_copies_nothing_that_a_child_was_lent() {
	local shared

	needs_module
	start kgcctl run -- "$LEAKERS/cxx" fork
	adopt "$pid"
	shared=$(kgcctl stat "$pid" --json | jq .stats.shared_bytes)
	refused 0 "'kgcctl retainers' can give its types" kgcctl histogram "$pid"
	prints " 256 +4[0-9]{4} "
	ctl stat "$pid" --json
	holds --argjson shared "$shared" '$shared > 8e6 and .stats.shared_bytes == $shared'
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
	holds '.[0] | .name == "shop::sessions" and .bytes > 10e6 and .commonest[0].type == "shop::Session"'
	touch -d tomorrow "$dir/cxx"
	refused 0 "newer than the recording" kgcctl why --from "$dir"/kgc-*.recording --size 256
	[[ $(<"$OUT") != *shop::* ]]
}

run_tests "$@"
