// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The policy for young objects: how many are allocated between pauses and in which blocks, when
 * they become old, how they are copied, and whether collecting them apart pays at all.
 */
#include "gc/heap/object.h"

#define FIRST_NURSERY SZ_2M
#define MIN_NURSERY SZ_256K
#define MAX_NURSERY SZ_64M
/* The nursery grows while young pauses take more than one part in this many of the time. */
#define OVERHEAD_DIVISOR 32
#define CARD_COST (KGC_PAGE_SIZE / 3)
#define YOUNG_TRIES 4
/* After this many pauses that tenure early, the next two find out whether that is still right. */
#define EARLY_PAUSES 14
#define MIN_BUFFER 256
#define MAX_BUFFER SZ_16K

void kgc_nursery_init(struct kgc_gc *gc)
{
	gc->nursery = (struct kgc_nursery){ .size = FIRST_NURSERY, .buffer_bytes = SZ_2K };
}

u64 kgc_nursery_size(const struct kgc_gc *gc)
{
	return kgc_option(gc, KGC_OPT_NURSERY) ?: gc->nursery.size;
}

bool kgc_nursery_is_futile(const struct kgc_gc *gc)
{
	return gc->nursery.futile && !kgc_option(gc, KGC_OPT_NURSERY) &&
	       kgc_option(gc, KGC_OPT_CONCURRENT) != KGC_CONCURRENT_ALWAYS;
}

/* Whether it came because a nursery's worth had been allocated. */
static bool is_routine(const struct kgc_report *report)
{
	return report->cause == KGC_CAUSE_NURSERY_FULL || report->cause == KGC_CAUSE_OLD_FULL;
}

bool kgc_nursery_tenures_early(const struct kgc_gc *gc, const struct kgc_report *report)
{
	return gc->nursery.early_pauses && kgc_is_young_pause(report) && is_routine(report) &&
	       !(gc->flags & KGC_HEAP_MOVING);
}

/*
 * Handing a block out again dirties its pages, and has their old objects scanned. That is worth it
 * for a few slots only when memory is getting short.
 */
bool kgc_nursery_may_reuse(const struct kgc_gc *gc, const struct kgc_span *span, u32 free_slots)
{
	bool frugal = gc->nursery.frugal || kgc_cycle_state(gc) == KGC_CYCLE_SWEEPING;

	if (kgc_memory_is_short(gc) || !kgc_space_admits(gc, KGC_CHUNK_PAGES / 8))
		return free_slots;
	if (!kgc_kind_has_cards(span->kind) || kgc_nursery_is_futile(gc))
		return free_slots * 8 >= span->slots;
	return free_slots * (frugal ? 4 : 2) >= span->slots;
}

/* Whether that will still hold once the owner has filled the block. */
bool kgc_nursery_will_reuse(const struct kgc_gc *gc, const struct kgc_span *span, u32 free_slots)
{
	return kgc_nursery_may_reuse(gc, span,
				     free_slots * (100 - gc->nursery.survival_percent) / 100);
}

static void resize(struct kgc_gc *gc, const struct kgc_report *report)
{
	u64 goal_ns = kgc_option(gc, KGC_OPT_PAUSE_GOAL_US) * NSEC_PER_USEC;
	u64 size = gc->nursery.size, ran_ns = report->start_ns - gc->policy.last_end_ns;

	/* The length of a pause that assisted the marker says nothing about the nursery. */
	if (!report->phases[KGC_PHASE_ASSIST].workers) {
		gc->nursery.slow = report->pause_ns > 2 * goal_ns;
		if (report->pause_ns > goal_ns)
			size -= size / 8;
		else if (report->pause_ns * OVERHEAD_DIVISOR > ran_ns)
			size += size / 2;
	}
	/* Below this, pauses get more frequent without getting much shorter. */
	size = max_t(u64, size, max_t(u64, goal_ns * 3 / 2, MIN_NURSERY));
	gc->nursery.size = min_t(u64, min(size, gc->policy.room / 3), MAX_NURSERY);
}

/*
 * Young pauses are futile if they are costly, and a full one would cost no more than a few of them:
 * it then comes less often, and needs no cards and no cycles. A full pause sees the survivors but
 * not the cards, whose last cost fades until it is tried again.
 */
static void weigh_cost(struct kgc_gc *gc, const struct kgc_report *report)
{
	u64 survivors = gc->space.bytes.young + report->tenured_bytes, cost;
	struct kgc_nursery *nursery = &gc->nursery;

	if (report->kind == KGC_PAUSE_FULL) {
		nursery->card_cost -= nursery->card_cost / 16;
		nursery->survivor_cost = min(survivors / 2, nursery->size);
		nursery->young_in_a_row = 0;
	} else if (nursery->young_in_a_row++) {
		/* The first one's cards have piled up for longer than a nursery. */
		nursery->card_cost = kgc_smooth(nursery->card_cost,
						report->dirty_cards * CARD_COST);
		nursery->survivor_cost = kgc_smooth(nursery->survivor_cost, survivors);
	}
	cost = nursery->card_cost + nursery->survivor_cost;
	nursery->futile = (nursery->futile || nursery->young_in_a_row >= YOUNG_TRIES) &&
			  cost > nursery->size / 4 &&
			  min_t(u64, cost * (nursery->futile ? 5 : 4), KGC_SMALL_HEAP) >
				  kgc_policy_bytes_to_mark(gc);
}

/* If nearly all that survives one pause survives the next, marking it twice is a waste. */
static void weigh_ageing(struct kgc_gc *gc, const struct kgc_report *report)
{
	struct kgc_nursery *nursery = &gc->nursery;

	if (gc->pause.tenure_all)
		nursery->early_pauses--;
	else if (nursery->aged > kgc_nursery_size(gc) / 128 &&
		 report->tenured_bytes * 8 >= nursery->aged * 7)
		nursery->early_pauses = EARLY_PAUSES;
}

/* Large buffers are taken less often; small ones leave less unused. */
static void size_buffers(struct kgc_nursery *nursery, const struct kgc_report *report)
{
	if (report->wasted_bytes * 10 > report->copied_bytes)
		nursery->buffer_bytes = max_t(u32, nursery->buffer_bytes / 2, MIN_BUFFER);
	else if (report->wasted_bytes * 40 < report->copied_bytes)
		nursery->buffer_bytes = min_t(u32, nursery->buffer_bytes * 2, MAX_BUFFER);
}

void kgc_nursery_pause_done(struct kgc_gc *gc, const struct kgc_report *report)
{
	const struct kgc_accounts *bytes = &gc->space.bytes;
	struct kgc_nursery *nursery = &gc->nursery;

	if (kgc_is_young_pause(report)) {
		u64 survivors = gc->pause.tenure_all ? report->tenured_bytes : bytes->young;

		nursery->frugal = gc->policy.occupied >
				  bytes->old + bytes->young + gc->policy.room / 2;
		nursery->survival_percent =
			min(survivors * 100 / (READ_ONCE(gc->status->budget) ?: 1), 100ULL);
		if (is_routine(report)) {
			weigh_ageing(gc, report);
			resize(gc, report);
			weigh_cost(gc, report);
		}
		nursery->aged = bytes->young;
	} else if (report->cause == KGC_CAUSE_YOUNG_FUTILE) {
		weigh_cost(gc, report);
	}
	size_buffers(nursery, report);
}
