#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# usage: run.sh [SECONDS]
# Without SECONDS, a short run from a fixed seed and no corpus, as a TAP test. With it, a run from a
# random seed that adds to the corpus in the build directory. An input that fails is left there too.
set -euo pipefail

out=$KGC_BUILD/fuzz
# Little happens in a short input, so lengths are not made to grow slowly.
fuzzer=("$out/fuzzer" -max_len=1024 -len_control=0 -entropic=0 -timeout=60 "-artifact_prefix=$out/")

if (($#)); then
	mkdir -p "$out/corpus"
	exec "${fuzzer[@]}" "-max_total_time=$1" -print_final_stats=1 "$out/corpus"
fi

name='seeded_inputs_neither_crash_the_collector_nor_fail_the_verifier'
printf 'TAP version 13\n1..1\n'
if "${fuzzer[@]}" -seed=1 -runs=3000 >"$out/log" 2>&1; then
	sed -n 's/^#[0-9]*\sDONE/# &/p' "$out/log"
	echo "ok 1 $name"
else
	tail -n 80 "$out/log" | sed 's/^/# /'
	echo "not ok 1 $name"
	exit 1
fi
