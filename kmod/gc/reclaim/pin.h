/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_PIN_H
#define KGC_GC_PIN_H

#include "gc/work/collector.h"

/* For each KGC_IOC_RESUME, once gc->roots->answers has been traced. */
void kgc_pin_answers(struct kgc_gc *gc);
void kgc_pin_all(struct kgc_gc *gc);

#endif
