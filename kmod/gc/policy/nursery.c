// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The policy for young objects: how many are allocated between pauses and in which blocks, when
 * they become old, how they are copied, and whether collecting them apart pays at all.
 */
#include "gc/policy/nursery.h"

#define FIRST_NURSERY SZ_2M
#define MIN_NURSERY SZ_256K
#define MAX_NURSERY SZ_64M
/* The nursery grows while young pauses take more than one part in this many of the time. */
#define OVERHEAD_DIVISOR 32
#define CARD_COST (KGC_PAGE_SIZE / 3)
#define CALLBACK_COST 32
#define YOUNG_TRIES 4
/* After this many pauses that tenure early, the next two find out whether that is still right. */
#define EARLY_PAUSES 14
/* So many pauses in a row may keep everything, after one that found nearly everything alive. */
#define BLIND_PAUSES 3
#define MIN_BUFFER 256
#define MAX_BUFFER SZ_16K

void kgc_nursery_init(struct kgc_nursery *nursery)
{
	*nursery = (struct kgc_nursery){ .size = FIRST_NURSERY, .buffer_bytes = SZ_2K };
}

u64 kgc_nursery_size(const struct kgc_nursery *nursery, const struct kgc_sample *now)
{
	/* Roots and old callback objects cost every pause the same, however small the nursery. */
	return now->options[KGC_OPT_NURSERY] ?:
		       max(nursery->size, now->root_bytes / 3 + nursery->callback_cost);
}

bool kgc_nursery_is_futile(const struct kgc_nursery *nursery, const struct kgc_sample *now)
{
	return nursery->futile && !now->options[KGC_OPT_NURSERY] &&
	       now->options[KGC_OPT_CONCURRENT] != KGC_CONCURRENT_ALWAYS;
}

/* Whether a pause came because a nursery's worth had been allocated. */
static bool is_routine(enum kgc_cause cause)
{
	return cause == KGC_CAUSE_NURSERY_FULL || cause == KGC_CAUSE_OLD_FULL;
}

bool kgc_nursery_tenures_early(const struct kgc_nursery *nursery, const struct kgc_sample *now,
			       enum kgc_pause_kind kind, enum kgc_cause cause)
{
	return nursery->early_pauses && kgc_is_young_pause(kind) && is_routine(cause) &&
	       !now->moving;
}

/* While a program only builds, marking its young objects finds nothing to free. */
bool kgc_nursery_goes_blind(const struct kgc_nursery *nursery, const struct kgc_sample *now,
			    enum kgc_pause_kind kind, enum kgc_cause cause)
{
	return nursery->blind_pauses && kind == KGC_PAUSE_YOUNG &&
	       kgc_nursery_tenures_early(nursery, now, kind, cause);
}

/*
 * Handing a block out again dirties its pages, and has their old objects scanned. That is worth it
 * for a few slots only when memory is getting short.
 */
struct kgc_reuse kgc_nursery_reuse(const struct kgc_nursery *nursery, const struct kgc_sample *now,
				   bool memory_is_short)
{
	struct kgc_reuse reuse = { .with_cards = 2, .without_cards = 8 };

	if (memory_is_short)
		return (struct kgc_reuse){ KGC_REUSE_ANY, KGC_REUSE_ANY };
	if (kgc_nursery_is_futile(nursery, now))
		reuse.with_cards = reuse.without_cards;
	else if (nursery->frugal || now->cycle == KGC_CYCLE_SWEEPING)
		reuse.with_cards = 4;
	return reuse;
}

/* How many of @objects new ones the next pause will find dead. */
u32 kgc_nursery_deaths(const struct kgc_nursery *nursery, u32 objects)
{
	return objects * (100 - nursery->survival_percent) / 100;
}

static void resize(struct kgc_nursery *nursery, const struct kgc_sample *now,
		   const struct kgc_pause_sample *pause, const struct kgc_surroundings *around)
{
	u64 goal_ns = kgc_pause_goal_ns(now);
	u64 size = nursery->size;

	/* The length of a pause that assisted the marker says nothing about the nursery. */
	if (!pause->assisted) {
		nursery->slow = pause->pause_ns > 2 * goal_ns;
		if (pause->pause_ns > goal_ns)
			size -= size / 8;
		else if (pause->pause_ns * OVERHEAD_DIVISOR > around->ran_ns)
			size += size / 2;
	}
	/* Below this, pauses get more frequent without getting much shorter. */
	size = max_t(u64, size, max_t(u64, goal_ns * 3 / 2, MIN_NURSERY));
	nursery->size = min_t(u64, min(size, around->room / 3), MAX_NURSERY);
}

/*
 * Young pauses are futile if they are costly, and a full one would cost no more than a few of them:
 * it then comes less often, and needs no cards and no cycles. A full pause sees the survivors but
 * not the cards, whose last cost fades until it is tried again.
 */
static void weigh_cost(struct kgc_nursery *nursery, const struct kgc_sample *now,
		       const struct kgc_pause_sample *pause)
{
	u64 survivors = now->bytes.young + pause->tenured_bytes, cost;

	if (pause->kind == KGC_PAUSE_FULL) {
		nursery->card_cost -= nursery->card_cost / 16;
		nursery->survivor_cost = min(survivors / 2, nursery->size);
		nursery->callback_cost -= nursery->callback_cost / 16;
		nursery->young_in_a_row = 0;
	} else if (nursery->young_in_a_row++) {
		/* The first one's cards have piled up for longer than a nursery. */
		nursery->card_cost = kgc_smooth(nursery->card_cost, pause->dirty_cards * CARD_COST);
		nursery->survivor_cost = kgc_smooth(nursery->survivor_cost, survivors);
	}
	cost = nursery->card_cost + nursery->survivor_cost;
	nursery->futile = (nursery->futile || nursery->young_in_a_row >= YOUNG_TRIES) &&
			  cost > nursery->size / 4 &&
			  min_t(u64, cost * (nursery->futile ? 5 : 4), KGC_SMALL_HEAP) >
				  kgc_bytes_to_mark(now);
	/* A full pause calls back for no more objects, and a cycle cannot mark them. */
	nursery->futile |= nursery->callback_cost > kgc_bytes_to_mark(now);
}

/* If nearly all that survives one pause survives the next, marking it twice is a waste. */
static void weigh_ageing(struct kgc_nursery *nursery, const struct kgc_sample *now,
			 const struct kgc_pause_sample *pause)
{
	bool all_alive = pause->tenured_bytes * 8 >= pause->allocated_bytes * 7;

	nursery->blind_pauses = pause->tenured_all && all_alive ? BLIND_PAUSES : 0;
	if (pause->tenured_all)
		nursery->early_pauses--;
	else if (nursery->aged > kgc_nursery_size(nursery, now) / 128 &&
		 pause->tenured_bytes * 8 >= nursery->aged * 7)
		nursery->early_pauses = EARLY_PAUSES;
}

/* Large buffers are taken less often; small ones leave less unused. */
static void size_buffers(struct kgc_nursery *nursery, const struct kgc_pause_sample *pause)
{
	if (pause->wasted_bytes * 10 > pause->copied_bytes)
		nursery->buffer_bytes = max_t(u32, nursery->buffer_bytes / 2, MIN_BUFFER);
	else if (pause->wasted_bytes * 40 < pause->copied_bytes)
		nursery->buffer_bytes = min_t(u32, nursery->buffer_bytes * 2, MAX_BUFFER);
}

void kgc_nursery_pause_done(struct kgc_nursery *nursery, const struct kgc_sample *now,
			    const struct kgc_pause_sample *pause,
			    const struct kgc_surroundings *around)
{
	const struct kgc_accounts *bytes = &now->bytes;

	if (pause->blind) {
		nursery->blind_pauses--;
	} else if (kgc_is_young_pause(pause->kind)) {
		u64 survivors = pause->tenured_all ? pause->tenured_bytes : bytes->young;

		nursery->callback_cost = pause->old_callbacks * CALLBACK_COST;
		nursery->frugal = around->occupied > bytes->old + bytes->young + around->room / 2;
		nursery->survival_percent = min(survivors * 100 / (now->budget ?: 1), 100ULL);
		if (is_routine(pause->cause)) {
			weigh_ageing(nursery, now, pause);
			resize(nursery, now, pause, around);
			weigh_cost(nursery, now, pause);
		}
		nursery->aged = bytes->young;
	} else if (pause->cause == KGC_CAUSE_YOUNG_FUTILE) {
		weigh_cost(nursery, now, pause);
	}
	size_buffers(nursery, pause);
}
