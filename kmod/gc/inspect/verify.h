/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_VERIFY_H
#define KGC_GC_VERIFY_H

#include "gc/work/collector.h"

void kgc_verify_before(struct kgc_gc *gc);
/* For each KGC_IOC_RESUME, once gc->roots->answers is gathered. */
void kgc_verify_answers(struct kgc_gc *gc);
void kgc_verify_marked(struct kgc_gc *gc);
/* Between evacuation and the sweep. What it finds fails kgc_verify_after(). */
void kgc_verify_freed(struct kgc_gc *gc);
void kgc_verify_after(struct kgc_gc *gc);
void kgc_verify_destroy(struct kgc_gc *gc);

#endif
