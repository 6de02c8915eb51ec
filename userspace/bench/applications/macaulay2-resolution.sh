#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A free resolution and a Gröbner basis, after the interpreter has loaded its own packages.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../../selftests/libgc/workloads/common.inc"
cat >main.m2 <<'END'
R = ZZ/32003[x_1..x_15]
print toString apply(5, i -> rank (res minors(2, genericMatrix(R, 3, 5)))_i)
S = QQ[a..f]
cyclic = ideal apply(1..5, k -> sum(6, i -> product(k, j -> S_((i + j) % 6))))
print degree(cyclic + ideal(product gens S - 1))
print(#partitions 36)
END
M2 --script main.m2
