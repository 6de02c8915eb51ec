/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_VERIFY_POISON_H
#define KGC_GC_VERIFY_POISON_H

#include "gc/work/collector.h"

/* Once nothing needs the forwarding words. */
void kgc_verify_poison(struct kgc_gc *gc);
/* Checks that the poison in quarantined blocks is as it was left. */
void kgc_verify_quarantine(struct kgc_gc *gc);

#endif
