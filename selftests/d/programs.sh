#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# D programs on kgc, for each compiler that an adapter was built with.

# shellcheck source=selftests/kgcctl/lib/tap.sh
. "$(dirname "$0")/../kgcctl/lib/tap.sh"

# Young pauses and concurrent cycles come all the time.
PRESSED=(env KGC_NURSERY=256k KGC_CONCURRENT=always)

all_cases() {
	"$@" all >"$OUT" 2>&1 || fail "$(grep -v ^passed "$OUT")"
	prints passed
}

# uses COLLECTOR COMMAND...
uses() {
	exits 0 "${@:2}" collector
	prints "^$1\$"
}

case_cases_hold_for_the_runtimes_own_collector() {
	native_only
	D_PLUGIN=$1/plugin.so all_cases "$1/shared"
}

case_cases_hold_on_kgc() {
	D_PLUGIN=$1/plugin.so all_cases "${PRESSED[@]}" kgcctl run -- "$1/shared"
}

case_cases_hold_when_linked_in_and_verified() {
	native_only
	all_cases env KGC_NURSERY=1m KGC_VERIFY=1 "$1/linked"
}

case_service_has_its_three_leaks_named() {
	start kgcctl run --attach --profile=32K -- "$1/leaker"
	# shellcheck disable=SC2154 # `start` sets it.
	ctl retainers "$pid" --timeout 60
	first_screen_names shop.Session shop.sessions 'shop.Receipt!(int).Receipt' shop.receipts \
		shop.Listener shop.listeners
	prints_text "mostly allocated by shop.serve(int) at server.d:49"
}

case_run_switches_a_program_also_behind_a_script() {
	uses own "$1/shared"
	uses kgc kgcctl run -- "$1/shared"
	[[ ! -s $ERR ]]
	uses kgc kgcctl run -- sh -c '"$@"; exit' - "$1/shared"
	uses kgc env LD_PRELOAD="$KGC_BUILD/lib/kgc/libkgc-d.so" DRT_GCOPT=gc:kgc "$1/shared"
	uses own env DRT_GCOPT=gc:conservative kgcctl run -- "$1/shared"
	refused 1 "KGC_MAX_HEAP" env KGC_MAX_HEAP=much kgcctl run -- "$1/shared" collector
}

case_static_program_keeps_its_collector_until_it_is_linked_again() {
	uses own kgcctl run -- "$1/static"
	[[ $(<"$ERR") == *"keeps its own collector"* ]]
	uses kgc "$1/linked"
	uses kgc kgcctl run -- "$1/linked"
	[[ ! -s $ERR ]]
}

case_runtime_without_an_adapter_keeps_its_collector_and_says_so() {
	cp "$KGC_BUILD/lib/kgc/libkgc-d.so" "$TMPDIR"
	uses own env LD_PRELOAD="$TMPDIR/libkgc-d.so" DRT_GCOPT=gc:kgc "$1/shared"
	[[ $(<"$ERR") == *"keeps D's own collector"*"${1##*/}.so"* ]]
}

case_exit_finalizes_as_gcopt_says() {
	ctl run -- "$1/shared" exit
	(($(wc -l <"$OUT") >= 95 && $(wc -l <"$OUT") <= 100))
	DRT_GCOPT=cleanup:finalize ctl run -- "$1/shared" exit
	(($(wc -l <"$OUT") == 101))
	DRT_GCOPT="cleanup:none profile:1" ctl run -- "$1/shared" exit
	prints '^kgc: 0 pauses'
}

# shellcheck disable=SC2154
case_kgcctl_looks_into_a_running_program() {
	start kgcctl run --attach --profile=4k -- "$1/shared" serve
	ctl collect "$pid"
	ctl verify "$pid"
	ctl set "$pid" nursery=1m
	ctl stat "$pid" --json
	holds ".backend == \"$KGC_BACKEND\" and .stats.collections > 0"
	ctl histogram "$pid"
	prints 'Canary|D block, destructor'
	ctl retainers "$pid"
	ctl dump "$pid" -o "$TMPDIR/heap"
	ctl profile "$pid"
	prints 'serve|churn|Canary'
	kill -0 "$pid"
}

test_dub_builds_a_program_that_runs_on_kgc() {
	native_only
	cp -r userspace/d "$TMPDIR/kgc"
	mkdir -p "$TMPDIR/app/source"
	cd "$TMPDIR/app" || return
	printf 'name "app"\ndependency "kgc" path="../kgc"\nlflags "-L%s/lib"\n' "$KGC_BUILD" >dub.sdl
	echo 'import core.memory; void main() { cast(void) new int[9]; GC.collect(); }' >source/app.d
	exits 0 env HOME="$TMPDIR" dub build --skip-registry=all --compiler=ldc2
	exits 0 env LD_LIBRARY_PATH="$KGC_BUILD/lib" KGC_LOG=stdout ./app
	prints full
}

for dir in "$KGC_BUILD"/selftests/d/*-*/; do
	dir=${dir%/} runtime=${dir##*/}
	for name in $(compgen -A function case_); do
		eval "test_${runtime/-/_}_${name#case_}() { $name ${dir@Q}; }"
	done
done
compgen -A function | grep -q '^test_[gl]dc_' || fail "no D compiler was found"
run_tests "$@"
