/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_GC_SURVEY_H
#define KGC_GC_SURVEY_H

#include "gc/work/collector.h"

/* Both are for the marker's leader. They go on from where they were last stopped. */
void kgc_survey_roots(struct kgc_worker *worker);
void kgc_survey_entries(struct kgc_worker *worker);

#endif
