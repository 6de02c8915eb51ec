#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Large long-lived heap, short-lived churn, rare old-to-young stores.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_guile guile-generational.scm
