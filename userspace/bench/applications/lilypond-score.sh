#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Engraving four staves: C++ objects with mark procedures, under Guile.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../../selftests/libgc/workloads/common.inc"
cat >main.ly <<'END'
\version "2.24.0"
tune = \relative { \repeat unfold 2 { c'8( d e f) g16 a b c b a g f | e4-. <c e g>8 q d4\p\< c\f | } }
\score { \new StaffGroup << \new Staff \tune \new Staff \transpose c g \tune
                            \new Staff \transpose c e \tune \new Staff \transpose c a \tune >> }
END
lilypond --silent --svg -dno-point-and-click main.ly
cat main*.svg | grep -c '<path'
