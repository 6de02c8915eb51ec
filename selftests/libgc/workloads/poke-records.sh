#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Write and repeatedly map binary records in a memory IO space.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_poke poke-records.pk
