/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reference objects and ephemerons. */
#ifndef KGC_GC_REFS_H
#define KGC_GC_REFS_H

#include "gc/work/collector.h"

/* A word of a discovered list is the reference's offset, with these. */
#define KGC_FOUND_CLEAR 0x1 /* to be enqueued */
#define KGC_FOUND_WAITING 0x2 /* an ephemeron with a waiter */
#define KGC_FOUND_OFFSET(word) ((word) & ~(u64)(KGC_GRANULE - 1))

struct kgc_reference {
	struct kgc_obj object;
	u64 referent;
	u64 next;
	u64 extra;
};

/* An ephemeron whose key is not marked yet. @next is an index plus one. */
struct kgc_waiter {
	u64 key;
	struct kgc_task ephemeron;
	u32 next;
};

struct kgc_refs {
	struct kgc_bag seen[KGC_NR_REF_TYPES]; /* discovered in this pause, and dealt with */
	struct kgc_bag final; /* judged, with their referents yet to be kept */
	enum kgc_ref_type type; /* of those being worked on */

	KGC_VEC(struct kgc_waiter) waiters;
	KGC_VEC(u32) buckets; /* a power of two of them */
};

bool kgc_refs_read_at(const struct kgc_gc *gc, u64 offset, struct kgc_reference *ref);
bool kgc_refs_read(const struct kgc_gc *gc, u64 word, struct kgc_reference *ref);
bool kgc_refs_keep(struct kgc_worker *worker, const struct kgc_reference *ref);
bool kgc_refs_scan(struct kgc_worker *worker, u64 offset);
bool kgc_ephemerons_wait(struct kgc_gc *gc, u64 word);
void kgc_refs_collect(struct kgc_gc *gc, enum kgc_ref_type type, struct kgc_bag *bag);
void kgc_refs_preserve(struct kgc_gc *gc);
void kgc_refs_judge_soft(struct kgc_gc *gc);
void kgc_refs_judge_weak(struct kgc_gc *gc);
void kgc_refs_judge_final(struct kgc_gc *gc);
void kgc_refs_keep_final(struct kgc_gc *gc);
void kgc_refs_keep_late_final(struct kgc_gc *gc);
void kgc_refs_judge_phantom(struct kgc_gc *gc);
void kgc_refs_judge_ephemerons(struct kgc_gc *gc);
void kgc_refs_forget(struct kgc_gc *gc);

#endif
