/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_VERIFY_MARKS_H
#define KGC_GC_VERIFY_MARKS_H

#include "gc/work/collector.h"

void kgc_verify_note_roots(struct kgc_gc *gc);
void kgc_verify_note_answers(struct kgc_gc *gc);
void kgc_verify_marks(struct kgc_gc *gc);

#endif
