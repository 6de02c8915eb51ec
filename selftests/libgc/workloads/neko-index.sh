#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Word index in a persistent search tree: objects, strings, boxed floats.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_neko neko-index.neko
