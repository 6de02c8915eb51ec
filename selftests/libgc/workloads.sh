#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# usage: workloads.sh [NAME...]
# Runs real programs with the verifier on. Emulation is slow, so by default each of the two usual
# guests takes half of the runtimes. LIBGC_WORKLOADS=all runs every one anywhere.
set -u
. "$(dirname "$0")/lib/tap.sh"

case ${LIBGC_WORKLOADS:-${KGC_GUEST:-all}} in
all) names=("$HERE"/workloads/*.sh) ;;
6.1) names=(w3m-table ecl-polynomial nix-overlays-small poke-records) ;;
*) names=(w3m-table guile-weak neko-index) ;;
esac
(($# == 0)) || names=("$@")

for name in "${names[@]}"; do
	name=$(basename "$name" .sh)
	check "$name" workload "$name" KGC_VERIFY=1
done
finish
