#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# fork without exec: children allocate, collect and modify the inherited heap.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_guile guile-fork.scm
