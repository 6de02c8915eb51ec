/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_REPORT_H
#define KGC_GC_REPORT_H

#include "gc/work/collector.h"

void kgc_report_begin(struct kgc_gc *gc, u64 served);
void kgc_report_work(struct kgc_gc *gc, const struct kgc_tally *tally);
void kgc_report_end(struct kgc_gc *gc, u64 pause_ns, int err);

#endif
