/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a pause says about itself. Each list gives an enumerator and the name that logs use for
 * it. Lists only grow, and only at the end.
 */
#ifndef _UAPI_KGC_REPORT_H
#define _UAPI_KGC_REPORT_H

#include <linux/types.h>

/* clang-format off */
#define KGC_PAUSE_KINDS(X)			\
	X(AUTO, "auto")				\
	X(YOUNG, "young")			\
	X(FULL, "full")				\
	X(CONCURRENT_START, "concurrent-start")	\
	X(REMARK, "remark")			\
	X(VERIFY, "verify")

#define KGC_CAUSES(X)				\
	X(CALLER, "caller")			\
	X(ADMIN, "admin")			\
	X(NURSERY_FULL, "nursery-full")		\
	X(OLD_FULL, "old-full")			\
	X(MARKING_DONE, "marking-done")		\
	X(MARKER_OUTRUN, "marker-outrun")	\
	X(YOUNG_FUTILE, "young-futile")		\
	X(UNTRACKED, "writes-untracked")	\
	X(NO_MEMORY, "no-memory")		\
	X(FRAGMENTED, "fragmented")		\
	X(FINALIZERS, "finalizers")		\
	X(RELIANCE, "reliance")			\
	X(STALE, "old-stale")			\
	X(MEMORY_LIMIT, "memory-limit")

/* What an owner can rely on that only full pauses provide. See KGC_LOG_RELY. */
#define KGC_RELIANCES(X)			\
	X(NONE, "none")				\
	X(MARK_PROCEDURES, "mark-procedures")	\
	X(TYPE_DESCRIPTORS, "type-descriptors")	\
	X(MARK_BITS, "mark-bits")

/* What bounds the memory that a heap can have. See KGC_IOC_MEMORY. */
#define KGC_MEMORY_SOURCES(X)			\
	X(NONE, "none")				\
	X(MACHINE, "MemTotal")			\
	X(MAX, "memory.max")			\
	X(HIGH, "memory.high")			\
	X(V1, "memory.limit_in_bytes")

/* The comment says what the phase's work counts. */
#define KGC_PHASES(X)								\
	X(LOG, "log")				/* records */			\
	X(HARVEST, "harvest")			/* pages asked about */		\
	X(THREAD_ROOTS, "thread_roots")		/* words */			\
	X(METADATA_ROOTS, "metadata_roots")	/* words */			\
	X(OTHER_ROOTS, "other_roots")		/* words */			\
	X(UNIT_BARRIER, "unit_barrier")		/* waits */			\
	X(WEAK_UNITS, "weak_units")		/* words */			\
	X(CARD_SCAN, "card_scan")		/* cards */			\
	X(TRACE, "trace")			/* objects and pieces */	\
	X(TERMINATION, "termination")		/* steals */			\
	X(CALLBACKS, "callbacks")		/* objects */			\
	X(PRESERVE, "preserve_marker_referents")/* references */		\
	X(SOFT, "soft_references")		/* references */		\
	X(WEAK, "weak_references")		/* references */		\
	X(FINAL, "final_references")		/* references */		\
	X(PHANTOM, "phantom_references")	/* references */		\
	X(EPHEMERONS, "ephemerons")		/* visits */			\
	X(FINALIZERS, "finalizers")		/* visits */			\
	X(LINKS, "weak_links")			/* visits */			\
	X(ENQUEUE, "enqueue")			/* references */		\
	X(WEAK_TABLES, "weak_tables")		/* slots */			\
	X(UNLOAD, "unload")			/* units and groups */		\
	X(PIN, "pin")				/* objects */			\
	X(OBJECT_COPY, "object_copy")		/* objects */			\
	X(EVACUATION_FAILURE, "evacuation_failure") /* objects */		\
	X(UPDATE, "update_pointers")		/* slots changed */		\
	X(SWEEP, "sweep")			/* blocks */			\
	X(MERGE, "merge")			/* blocks */			\
	X(VERIFY, "verify")			/* objects */			\
	X(ASSIST, "assist_marker")		/* objects and cards */		\
	X(COOL, "cool")				/* chunks */

#define KGC_REF_TYPES(X)			\
	X(SOFT, "soft")				\
	X(WEAK, "weak")				\
	X(FINAL, "final")			\
	X(PHANTOM, "phantom")			\
	X(EPHEMERON, "ephemeron")

#define KGC_CHECKS(X)								\
	X(NONE, "no failure")							\
	X(CARD, "old-to-young pointer on a clean card")				\
	X(POINTER, "precise pointer to no live object")				\
	X(LOST, "reachable object was not kept")				\
	X(ACCOUNTS, "block accounts do not add up")				\
	X(UNIT, "object of a running code unit was not marked")		\
	X(UNDESCRIBED, "undescribed pointer to an object that was freed or moved") \
	X(POISON, "value was read through a stale pointer")			\
	X(SCRIBBLE, "freed memory was written through a stale pointer")

#define KGC_PAUSE_KIND_ID(id, name) KGC_PAUSE_##id,
#define KGC_CAUSE_ID(id, name) KGC_CAUSE_##id,
#define KGC_RELIANCE_ID(id, name) KGC_RELIES_ON_##id,
#define KGC_MEMORY_SOURCE_ID(id, name) KGC_MEMORY_##id,
#define KGC_PHASE_ID(id, name) KGC_PHASE_##id,
#define KGC_REF_TYPE_ID(id, name) KGC_REF_##id,
#define KGC_CHECK_ID(id, name) KGC_CHECK_##id,
/* For a table of names: { KGC_PHASES(KGC_NAME) } */
#define KGC_NAME(id, name) name,

enum kgc_pause_kind { KGC_PAUSE_KINDS(KGC_PAUSE_KIND_ID) KGC_NR_PAUSE_KINDS };
enum kgc_cause { KGC_CAUSES(KGC_CAUSE_ID) KGC_NR_CAUSES };
enum kgc_reliance { KGC_RELIANCES(KGC_RELIANCE_ID) KGC_NR_RELIANCES };
enum kgc_memory_source { KGC_MEMORY_SOURCES(KGC_MEMORY_SOURCE_ID) KGC_NR_MEMORY_SOURCES };
enum kgc_phase { KGC_PHASES(KGC_PHASE_ID) KGC_NR_PHASES };
enum kgc_ref_type { KGC_REF_TYPES(KGC_REF_TYPE_ID) KGC_NR_REF_TYPES };
enum kgc_check { KGC_CHECKS(KGC_CHECK_ID) KGC_NR_CHECKS };
/* clang-format on */

#define KGC_REPORT_PHASES 40
#define KGC_REPORT_REF_TYPES 8

/**
 * struct kgc_phase_report - one phase, over the workers that took part in it
 * @workers: how many did; 0 if the phase did not run
 * @min_ns: the least time that one of them spent
 * @max_ns: the most
 * @sum_ns: the time of all together
 * @work: units of work done
 * @min_work: the least on one worker's list
 * @max_work: the most
 */
struct kgc_phase_report {
	__u64 workers;
	__u64 min_ns;
	__u64 max_ns;
	__u64 sum_ns;
	__u64 work;
	__u64 min_work;
	__u64 max_work;
};

enum kgc_verify_point {
	KGC_VERIFY_BEFORE,
	KGC_VERIFY_MARKED,
	KGC_VERIFY_AFTER,
};

/**
 * struct kgc_failure - what the verifier found, when a pause fails with EUCLEAN
 * @check: an enum kgc_check
 * @point: an enum kgc_verify_point
 * @object: the object or block at fault, or 0 for a root
 * @slot: the address of the offending word; after EFAULT, the address that could not be used
 * @value: that word
 * @card: the slot's page, counted from the heap's base
 */
struct kgc_failure {
	__u32 check;
	__u32 point;
	__u64 object;
	__u64 slot;
	__u64 value;
	__u64 card;
};

/**
 * struct kgc_report - one pause
 * @kind: an enum kgc_pause_kind, never KGC_PAUSE_AUTO
 * @cause: an enum kgc_cause
 * @workers: the most workers in any phase
 * @served: the KGC_WANT_* bits that the pause answered
 * @sequence: kgc_status.collections after it
 * @start_ns: its start on CLOCK_MONOTONIC
 * @pause_ns: its length, callbacks included
 * @used_before: bytes in objects before it
 * @used_after: and after it; a remark leaves this to the sweep that follows
 * @committed_bytes: size of the heap after it
 * @dirty_cards: cards to scan after the harvest
 * @written_cards: those of them that its own harvest reported or that were allocated in
 * @overflows: pushes that found a mark stack full
 * @tenured_bytes: bytes that became old
 * @copied_bytes: bytes evacuated
 * @wasted_bytes: bytes of evacuation buffers left unused
 * @buffer_bytes: size of one such buffer
 * @failed_copies: objects that stayed in place for want of room
 * @links_cleared: weak slots and handles cleared
 * @table_slots_cleared: entries unlinked from weak tables
 * @finalizers_ready: finalizers that became due
 * @unloaded: code units and metadata groups that died
 * @discovered: references found with a referent not yet marked, by enum kgc_ref_type
 * @cleared: those of them that were enqueued
 * @failure: why the pause failed
 * @phases: by enum kgc_phase
 */
struct kgc_report {
	__u32 kind;
	__u32 cause;
	__u32 workers;
	__u32 served;
	__u64 sequence;
	__u64 start_ns;
	__u64 pause_ns;
	__u64 used_before;
	__u64 used_after;
	__u64 committed_bytes;
	__u64 dirty_cards;
	__u64 written_cards;
	__u64 overflows;
	__u64 tenured_bytes;
	__u64 copied_bytes;
	__u64 wasted_bytes;
	__u64 buffer_bytes;
	__u64 failed_copies;
	__u64 links_cleared;
	__u64 table_slots_cleared;
	__u64 finalizers_ready;
	__u64 unloaded;
	__u64 discovered[KGC_REPORT_REF_TYPES];
	__u64 cleared[KGC_REPORT_REF_TYPES];
	struct kgc_failure failure;
	struct kgc_phase_report phases[KGC_REPORT_PHASES];
};

#endif
