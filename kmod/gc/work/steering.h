/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_STEERING_H
#define KGC_GC_STEERING_H

#include "gc/work/collector.h"

struct kgc_sample kgc_steering_sample(const struct kgc_gc *gc);
struct kgc_reuse kgc_steering_reuse(const struct kgc_gc *gc);
void kgc_publish_budget(struct kgc_gc *gc);
void kgc_publish(struct kgc_gc *gc);

#endif
