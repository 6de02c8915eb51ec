#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Weak hash tables and guardians: disappearing links and finalizers.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_guile guile-weak.scm
