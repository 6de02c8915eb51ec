/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The generic netlink family, which kgc.yaml specifies and documents. Each list gives an
 * enumerator and its name there, with underscores for dashes. Lists only grow, and only at the end.
 */
#ifndef _UAPI_KGC_NETLINK_H
#define _UAPI_KGC_NETLINK_H

#include <kgc/ioctl.h>

#define KGC_FAMILY_NAME "kgc"
#define KGC_FAMILY_VERSION 1

/* Subscriptions and unanswered requests of one user. */
#define KGC_MAX_REQUESTS 128

enum kgc_cmd {
	KGC_CMD_GET = 1,
	KGC_CMD_SET,
	KGC_CMD_CENSUS,
	KGC_CMD_SUBSCRIBE,
	KGC_CMD_COLLECT,
	KGC_CMD_WALK,
	KGC_CMD_MODULE_GET = 8,
	KGC_CMD_PAUSE_NTF,
	KGC_CMD_DONE_NTF = 11,
	KGC_CMD_STOP_NTF,
};

enum kgc_attr {
	KGC_A_ID = 1,
	KGC_A_PID,
	KGC_A_UID,
	KGC_A_COMM,
	KGC_A_STATS,
	KGC_A_PAUSES,
	KGC_A_OPTIONS,
	KGC_A_ROW,
	KGC_A_PAUSE,
	KGC_A_PHASE,
	KGC_A_SPAN,
	KGC_A_FAILURE,
	KGC_A_TIMELINE,
	KGC_A_KIND,
	KGC_A_PIPE,
	KGC_A_IN_PLACE,
	KGC_A_ERROR,
	KGC_A_HARVEST,
	KGC_A_STOP,
	KGC_A_ALL_STOPS,
	KGC_A_ABI,
	KGC_A_CAUSES,
	__KGC_A_MAX,
	KGC_A_MAX = __KGC_A_MAX - 1,
};

/*
 * A nest holds only __u64 attributes, aligned to four bytes. Entry N of its list has type N + 1.
 * KGC_A_PAUSES follows KGC_PAUSE_KINDS, and KGC_A_CAUSES follows KGC_CAUSES.
 */
#define KGC_NEST_TYPE(index) ((index) + 1)

/* clang-format off */
#define KGC_STAT_FIELDS(X)				\
	X(COMMITTED_BYTES, "committed_bytes")		\
	X(BLOCK_BYTES, "block_bytes")			\
	X(OLD_BYTES, "old_bytes")			\
	X(YOUNG_BYTES, "young_bytes")			\
	X(GOAL_BYTES, "goal_bytes")			\
	X(ALLOCATED_BYTES, "allocated_bytes")		\
	X(ALLOCATION_RATE, "allocation_rate")		\
	X(COLLECTIONS, "collections")			\
	X(PAUSE_NS, "pause_ns")				\
	X(PAUSE_P50_NS, "pause_p50_ns")			\
	X(PAUSE_P90_NS, "pause_p90_ns")			\
	X(PAUSE_P99_NS, "pause_p99_ns")			\
	X(PAUSE_MAX_NS, "pause_max_ns")			\
	X(DIRTY_CARDS, "dirty_cards")			\
	X(WORKER_CPU_NS, "worker_cpu_ns")		\
	X(AGE_NS, "age_ns")				\
	X(CYCLE, "cycle")				\
	X(TRACKED, "tracked")				\
	X(FORKS, "forks")				\
	X(FORK_NS, "fork_ns")				\
	X(FORK_COPIED_BYTES, "fork_copied_bytes")	\
	X(SHARED_BYTES, "shared_bytes")			\
	X(STOPS, "stops")				\
	X(STOPPED_NS, "stopped_ns")			\
	X(STOPPED_P50_NS, "stopped_p50_ns")		\
	X(STOPPED_P90_NS, "stopped_p90_ns")		\
	X(STOPPED_P99_NS, "stopped_p99_ns")		\
	X(STOPPED_MAX_NS, "stopped_max_ns")		\
	X(WALKS, "walks")				\
	X(WALK_NS, "walk_ns")				\
	X(RELIANCE, "reliance")				\
	X(FAILED_ALLOCATIONS, "failed_allocations")	\
	X(MEMORY_SOURCE, "memory_source")		\
	X(MEMORY_LIMIT_BYTES, "memory_limit_bytes")	\
	X(AVAILABLE_BYTES, "available_bytes")		\
	X(STARVED, "starved")

/* In the order of enum kgc_option. */
#define KGC_OPTION_FIELDS(X)				\
	X(WORKERS, "workers")				\
	X(MAX_HEAP, "max_heap")				\
	X(MIN_HEAP, "min_heap")				\
	X(PAUSE_GOAL_US, "pause_goal_us")		\
	X(SOFT_MS_PER_MIB, "soft_ms_per_mib")		\
	X(VERIFY, "verify")				\
	X(CONCURRENT, "concurrent")			\
	X(NURSERY, "nursery")				\
	X(GROWTH_PERCENT, "growth_percent")		\
	X(MARK_STACK, "mark_stack")			\
	X(UNLOADING, "unloading")			\
	X(ATTACHED, "attached")				\
	X(PROFILE, "profile")

#define KGC_ROW_FIELDS(X)				\
	X(KIND, "kind")					\
	X(SCAN, "scan")					\
	X(SIZE, "size")					\
	X(OBJECTS, "objects")				\
	X(BYTES, "bytes")				\
	X(OLD_OBJECTS, "old_objects")

#define KGC_PAUSE_FIELDS(X)				\
	X(KIND, "kind")					\
	X(CAUSE, "cause")				\
	X(SEQUENCE, "sequence")				\
	X(START_NS, "start_ns")				\
	X(PAUSE_NS, "pause_ns")				\
	X(WORKERS, "workers")				\
	X(USED_BEFORE, "used_before")			\
	X(USED_AFTER, "used_after")			\
	X(COMMITTED_BYTES, "committed_bytes")		\
	X(DIRTY_CARDS, "dirty_cards")			\
	X(TENURED_BYTES, "tenured_bytes")		\
	X(COPIED_BYTES, "copied_bytes")			\
	X(LINKS_CLEARED, "links_cleared")		\
	X(FINALIZERS_READY, "finalizers_ready")

#define KGC_PHASE_FIELDS(X)				\
	X(PHASE, "phase")				\
	X(WORKERS, "workers")				\
	X(MIN_NS, "min_ns")				\
	X(MAX_NS, "max_ns")				\
	X(SUM_NS, "sum_ns")				\
	X(WORK, "work")

#define KGC_SPAN_FIELDS(X)				\
	X(PHASE, "phase")				\
	X(WORKER, "worker")				\
	X(START_NS, "start_ns")				\
	X(NS, "ns")					\
	X(WORK, "work")

#define KGC_FAILURE_FIELDS(X)				\
	X(CHECK, "check")				\
	X(OBJECT, "object")				\
	X(SLOT, "slot")					\
	X(VALUE, "value")

#define KGC_STOP_FIELDS(X)				\
	X(REASON, "reason")				\
	X(START_NS, "start_ns")				\
	X(STOPPED_NS, "stopped_ns")

#define KGC_STAT_ID(id, name) KGC_F_STAT_##id,
#define KGC_OPTION_ID(id, name) KGC_F_OPTION_##id = KGC_OPT_##id,
#define KGC_ROW_ID(id, name) KGC_F_ROW_##id,
#define KGC_PAUSE_ID(id, name) KGC_F_PAUSE_##id,
#define KGC_PHASE_FIELD_ID(id, name) KGC_F_PHASE_##id,
#define KGC_SPAN_ID(id, name) KGC_F_SPAN_##id,
#define KGC_FAILURE_ID(id, name) KGC_F_FAILURE_##id,
#define KGC_STOP_FIELD_ID(id, name) KGC_F_STOP_##id,

enum { KGC_STAT_FIELDS(KGC_STAT_ID) KGC_NR_STAT_FIELDS };
enum { KGC_OPTION_FIELDS(KGC_OPTION_ID) KGC_NR_OPTION_FIELDS };
enum { KGC_ROW_FIELDS(KGC_ROW_ID) KGC_NR_ROW_FIELDS };
enum { KGC_PAUSE_FIELDS(KGC_PAUSE_ID) KGC_NR_PAUSE_FIELDS };
enum { KGC_PHASE_FIELDS(KGC_PHASE_FIELD_ID) KGC_NR_PHASE_FIELDS };
enum { KGC_SPAN_FIELDS(KGC_SPAN_ID) KGC_NR_SPAN_FIELDS };
enum { KGC_FAILURE_FIELDS(KGC_FAILURE_ID) KGC_NR_FAILURE_FIELDS };
enum { KGC_STOP_FIELDS(KGC_STOP_FIELD_ID) KGC_NR_STOP_FIELDS };
/* clang-format on */

#endif
