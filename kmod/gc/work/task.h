/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The unit of tracing work. */
#ifndef KGC_GC_TASK_H
#define KGC_GC_TASK_H

#include "gc/heap/object.h"

/* Words @from to @to of an object that wait to be scanned. */
struct kgc_task {
	u64 object; /* its offset, with its kind above KGC_TASK_KIND_SHIFT */
	u32 from;
	u32 to;
};

#define KGC_TASK_KIND_SHIFT 48
#define KGC_TASK_OFFSET(task) ((task).object & (BIT_ULL(KGC_TASK_KIND_SHIFT) - 1))
#define KGC_TASK_KIND(task) ((task).object >> KGC_TASK_KIND_SHIFT)

static_assert(KGC_MAX_RESERVED <= BIT_ULL(KGC_TASK_KIND_SHIFT));

/* For bytes @from to @to of the object at @offset. */
static inline struct kgc_task kgc_task(u64 offset, u64 kind, u64 from, u64 to)
{
	return (struct kgc_task){
		.object = offset | kind << KGC_TASK_KIND_SHIFT,
		.from = from / sizeof(u64),
		.to = to / sizeof(u64),
	};
}

static inline struct kgc_task kgc_task_for(const struct kgc_obj *object)
{
	return kgc_task(object->offset, object->kind->id, 0, object->size);
}

#endif
