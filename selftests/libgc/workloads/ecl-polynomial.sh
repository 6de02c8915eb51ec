#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Sparse polynomial products with bignum coefficients.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.inc"
run_ecl ecl-polynomial.lisp
