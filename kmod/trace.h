/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kgc

#if !defined(KGC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define KGC_TRACE_H

#include <linux/tracepoint.h>

#include "gc/platform.h"

/* clang-format off */

/* perf parses the format strings, and knows an enumerator only if it is declared like this. */
#define KGC_EXPORT_KIND(id, name) TRACE_DEFINE_ENUM(KGC_PAUSE_##id);
#define KGC_EXPORT_CAUSE(id, name) TRACE_DEFINE_ENUM(KGC_CAUSE_##id);
#define KGC_EXPORT_PHASE(id, name) TRACE_DEFINE_ENUM(KGC_PHASE_##id);

KGC_PAUSE_KINDS(KGC_EXPORT_KIND)
KGC_CAUSES(KGC_EXPORT_CAUSE)
KGC_PHASES(KGC_EXPORT_PHASE)

#define KGC_KIND_SYMBOL(id, name) { KGC_PAUSE_##id, name },
#define KGC_CAUSE_SYMBOL(id, name) { KGC_CAUSE_##id, name },
#define KGC_PHASE_SYMBOL(id, name) { KGC_PHASE_##id, name },
#define KGC_SYMBOLS(list, symbol) list(symbol) { -1, "unknown" }

TRACE_EVENT(kgc_pause,
	    TP_PROTO(u32 heap, int error, const struct kgc_report *report),
	    TP_ARGS(heap, error, report),

	    TP_STRUCT__entry(__field(u64, sequence)
			     __field(u64, start_ns)
			     __field(u64, pause_ns)
			     __field(u64, used_before)
			     __field(u64, used_after)
			     __field(u64, dirty_cards)
			     __field(u32, heap)
			     __field(u32, kind)
			     __field(u32, cause)
			     __field(u32, workers)
			     __field(int, error)),

	    TP_fast_assign(__entry->heap = heap;
			   __entry->sequence = report->sequence;
			   __entry->start_ns = report->start_ns;
			   __entry->pause_ns = report->pause_ns;
			   __entry->used_before = report->used_before;
			   __entry->used_after = report->used_after;
			   __entry->dirty_cards = report->dirty_cards;
			   __entry->kind = report->kind;
			   __entry->cause = report->cause;
			   __entry->workers = report->workers;
			   __entry->error = error;),

	    TP_printk("heap=%u sequence=%llu kind=%s cause=%s start_ns=%llu pause_ns=%llu used_before=%llu used_after=%llu dirty_cards=%llu workers=%u error=%d",
		      __entry->heap, __entry->sequence,
		      __print_symbolic(__entry->kind,
				       KGC_SYMBOLS(KGC_PAUSE_KINDS, KGC_KIND_SYMBOL)),
		      __print_symbolic(__entry->cause, KGC_SYMBOLS(KGC_CAUSES, KGC_CAUSE_SYMBOL)),
		      __entry->start_ns, __entry->pause_ns, __entry->used_before,
		      __entry->used_after, __entry->dirty_cards, __entry->workers, __entry->error)
);

TRACE_EVENT(kgc_phase,
	    TP_PROTO(u32 heap, u32 worker, u32 phase, const struct kgc_timing *timing),
	    TP_ARGS(heap, worker, phase, timing),

	    TP_STRUCT__entry(__field(u64, start_ns)
			     __field(u64, ns)
			     __field(u64, work)
			     __field(u32, heap)
			     __field(u32, worker)
			     __field(u32, phase)),

	    TP_fast_assign(__entry->heap = heap;
			   __entry->start_ns = timing->start_ns;
			   __entry->ns = timing->ns;
			   __entry->work = timing->work;
			   __entry->worker = worker;
			   __entry->phase = phase;),

	    TP_printk("heap=%u worker=%u phase=%s start_ns=%llu ns=%llu work=%llu",
		      __entry->heap, __entry->worker,
		      __print_symbolic(__entry->phase, KGC_SYMBOLS(KGC_PHASES, KGC_PHASE_SYMBOL)),
		      __entry->start_ns, __entry->ns, __entry->work)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
