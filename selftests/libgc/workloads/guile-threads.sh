#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Producers hand fresh trees to consumers through a bounded queue.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_guile guile-threads.scm
