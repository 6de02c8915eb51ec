/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_JOURNAL_H
#define KGC_GC_JOURNAL_H

#include "gc/work/collector.h"

int kgc_journal_apply(struct kgc_gc *gc, struct kgc_safepoint *at);

#endif
