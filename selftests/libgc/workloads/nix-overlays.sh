#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Lazy package set under a stack of overlays, with Nix's default initial heap.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_nix nix-overlays.nix
