#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# usage: run.sh [SECONDS]
# Without SECONDS, a short run from a fixed seed, as a TAP test. With it, a run from a random seed
# that adds to the corpus in the build directory. An input that fails is left there too.
set -euo pipefail

out=$KGC_BUILD/fuzz
fuzzer=("$out/fuzzer" -max_len=2048 -entropic=0 -timeout=60 "-artifact_prefix=$out/")

# Any bytes are a valid program, and long random ones get further than the fuzzer's own first tries.
rm -rf "$out/seeds"
mkdir -p "$out/seeds" "$out/corpus"
python3 - "$out/seeds" <<'PYTHON'
import pathlib, random, sys
for seed in range(300):
    pathlib.Path(sys.argv[1], str(seed)).write_bytes(random.Random(seed).randbytes(1500))
PYTHON

if (($#)); then
	exec "${fuzzer[@]}" "-max_total_time=$1" -print_final_stats=1 "$out/corpus" "$out/seeds"
fi

name='seeded_inputs_neither_crash_the_collector_nor_fail_the_verifier'
printf 'TAP version 13\n1..1\n'
if "${fuzzer[@]}" -seed=1 -runs=600 "$out/seeds" >"$out/log" 2>&1; then
	sed -n 's/^#[0-9]*\sDONE/# &/p' "$out/log"
	echo "ok 1 $name"
else
	tail -n 80 "$out/log" | sed 's/^/# /'
	echo "not ok 1 $name"
	exit 1
fi
