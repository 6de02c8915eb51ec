#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The same evaluation from a small initial heap, so that it must collect.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
export GC_INITIAL_HEAP_SIZE=4M
run_nix nix-overlays.nix
