// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The policy in charge of recorded programs. A trace says what a program did, by bytes allocated; the
 * heap and the marker are arithmetic, and so is the time.
 */
#include "gc/policy/policy.h"

#include <shared/options.h>

/* Last, because it defines only those of the kernel's macros that the shim has not. */
#include <kselftest_harness.h>

#include "lib/check.h"

#define MIB (1ULL << 20)
#define LEAST_PAUSE_NS 100000

/* Sizes are in KiB. The rest is for each MiB, allocated or marked, with one worker. */
struct stretch {
	u64 allocated;
	u64 live; /* at its end */
	u64 surviving;
	u64 run_us;
	u64 young_us;
	u64 mark_us;
};

static const struct stretch compiler[] = {
#include "traces/guile-compile.trace"
	{}
}, evaluator[] = {
#include "traces/nix-overlays-small.trace"
	{}
}, cache[] = {
#include "traces/cache.trace"
	{}
}, turnover[] = {
#include "traces/turnover.trace"
	{}
};

struct replay {
	struct kgc_policy policy;
	struct kgc_sample now;
	const struct stretch *stretch;
	u64 into; /* that stretch */
	u64 live_before; /* it */
	u64 live;
	u64 ns;
	u64 to_mark_ns; /* in this cycle */
	u64 garbage; /* that it will find */
	u32 marker_percent; /* of a CPU that the marker gets */

	u64 peak;
	u64 peak_live;
	u64 paused_ns;
	u64 starved_ns;
	u64 starved_paused_ns;
	u64 longest_full;
	u64 longest_assist_ns;
	u64 kinds[KGC_NR_PAUSE_KINDS];
	u64 causes[KGC_NR_CAUSES];
};

static u64 per_mib(u64 bytes, u64 us)
{
	return bytes * us * NSEC_PER_USEC / MIB;
}

static void mark(struct replay *replay, u64 ns)
{
	if (replay->now.cycle != KGC_CYCLE_MARKING)
		return;
	replay->now.marking_ns += min(ns, replay->to_mark_ns);
	replay->to_mark_ns = kgc_excess(replay->to_mark_ns, ns);
	if (!replay->to_mark_ns)
		replay->now.cycle = KGC_CYCLE_MARKED;
}

/* Returns false at the end of the trace. */
static bool allocate(struct replay *replay, u64 bytes)
{
	struct kgc_accounts *accounts = &replay->now.bytes;
	u64 ns = per_mib(bytes, replay->stretch->run_us);
	s64 change;

	for (replay->into += bytes; replay->into >= replay->stretch->allocated << 10;
	     replay->stretch++) {
		if (!replay->stretch[1].allocated)
			return false;
		replay->into -= replay->stretch->allocated << 10;
		replay->live_before = replay->stretch->live << 10;
	}
	change = (s64)((replay->stretch->live << 10) - replay->live_before);
	replay->live = replay->live_before +
		       change * (s64)(replay->into >> 10) / (s64)replay->stretch->allocated;
	accounts->allocated += bytes;
	accounts->fresh = bytes;
	accounts->blocks = accounts->old + bytes;
	accounts->committed = max(accounts->committed, accounts->blocks);
	replay->ns += ns;
	mark(replay, replay->now.alone ? 0 : ns * replay->marker_percent / 100);
	replay->peak = max(replay->peak, accounts->blocks);
	replay->peak_live = max(replay->peak_live, replay->live);
	return true;
}

static void keep(struct replay *replay, u64 bytes)
{
	replay->now.bytes.old = bytes;
	replay->now.bytes.blocks = bytes;
	replay->now.bytes.fresh = 0;
}

static void collect_young(struct replay *replay, struct kgc_pause_sample *pause)
{
	struct kgc_sample *now = &replay->now;
	u64 old = now->bytes.old, bytes = pause->allocated_bytes;

	pause->pause_ns += per_mib(bytes, replay->stretch->young_us) / kgc_pause_workers(now);
	pause->tenured_bytes = max(bytes * replay->stretch->surviving >> 10,
				   min(kgc_excess(replay->live, old), bytes));
	keep(replay, old + pause->tenured_bytes);
	if (pause->kind == KGC_PAUSE_CONCURRENT_START) {
		now->cycle = KGC_CYCLE_MARKING;
		now->marking_ns = 0;
		replay->to_mark_ns = per_mib(replay->live, replay->stretch->mark_us);
		replay->garbage = kgc_excess(now->bytes.old, replay->live);
	} else if (now->cycle == KGC_CYCLE_MARKING) {
		pause->assist_ns = kgc_policy_assist_ns(&replay->policy, now, bytes);
		pause->pause_ns += pause->assist_ns;
		mark(replay, pause->assist_ns * kgc_pause_workers(now));
		replay->longest_assist_ns = max(replay->longest_assist_ns, pause->assist_ns);
	}
}

static void take_pause(struct replay *replay)
{
	struct kgc_sample *now = &replay->now;
	struct kgc_choice choice = kgc_policy_choose(&replay->policy, now, KGC_PAUSE_AUTO, 0,
						     replay->ns);
	struct kgc_pause_sample pause = {
		.kind = choice.kind,
		.cause = choice.cause,
		.start_ns = replay->ns,
		.pause_ns = LEAST_PAUSE_NS,
		.allocated_bytes = now->bytes.fresh,
	};

	if (choice.kind == KGC_PAUSE_FULL) {
		pause.pause_ns += per_mib(replay->live, replay->stretch->mark_us) /
				  kgc_pause_workers(now);
		replay->longest_full = max(replay->longest_full, replay->live);
		keep(replay, min(replay->live, now->bytes.blocks));
		/* It shows the survivors as young objects. */
		now->bytes.young = min(now->bytes.old,
				       pause.allocated_bytes * replay->stretch->surviving >> 10);
		now->bytes.old -= now->bytes.young;
		kgc_policy_swept_all(&replay->policy, now, false, replay->ns + pause.pause_ns);
		now->cycle = KGC_CYCLE_IDLE;
	} else if (choice.kind == KGC_PAUSE_REMARK) {
		keep(replay, now->bytes.old);
	} else {
		collect_young(replay, &pause);
	}
	kgc_policy_pause_done(&replay->policy, now, &pause);
	now->bytes.old += now->bytes.young;
	now->bytes.young = 0;
	replay->ns += pause.pause_ns;
	if (choice.kind == KGC_PAUSE_REMARK) {
		keep(replay, now->bytes.old - replay->garbage);
		kgc_policy_swept_all(&replay->policy, now, true, replay->ns);
		now->cycle = KGC_CYCLE_IDLE;
	}
	replay->paused_ns += pause.pause_ns;
	replay->kinds[choice.kind]++;
	replay->causes[choice.cause]++;
}

FIXTURE_VARIANT(program)
{
	const struct stretch *trace;
	bool alone;
};

static struct replay play(const FIXTURE_VARIANT(program) * program, u64 available,
			  u32 marker_percent)
{
	struct replay replay = {
		.now = { .limit = KGC_MAX_RESERVED, .tracked = true },
		.stretch = program->trace,
		.marker_percent = marker_percent,
	};

	for (u32 option = 0; option < KGC_NR_OPTIONS; option++)
		replay.now.options[option] = kgc_options[option].initial;
	replay.now.options[KGC_OPT_WORKERS] = 2;
	replay.now.alone = program->alone;
	replay.now.available = available;
	kgc_policy_init(&replay.policy, &replay.now, 0);
	for (;;) {
		struct kgc_budget budget = kgc_policy_budget(&replay.policy, &replay.now);
		u64 ns = replay.ns, paused_ns = replay.paused_ns;

		/* The marker's end calls for a pause. */
		if (!allocate(&replay, replay.now.cycle == KGC_CYCLE_MARKED ? 0 : budget.bytes))
			return replay;
		take_pause(&replay);
		replay.starved_ns += budget.starved ? replay.ns - ns : 0;
		replay.starved_paused_ns += budget.starved ? replay.paused_ns - paused_ns : 0;
	}
}

FIXTURE(program)
{
	struct replay free;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(program, compiler) { compiler };
FIXTURE_VARIANT_ADD(program, evaluator_alone) { evaluator, true };
FIXTURE_VARIANT_ADD(program, cache) { cache };
FIXTURE_VARIANT_ADD(program, cache_alone) { cache, true };
FIXTURE_VARIANT_ADD(program, turnover) { turnover };
FIXTURE_VARIANT_ADD(program, turnover_alone) { turnover, true };
/* clang-format on */

FIXTURE_SETUP(program)
{
	self->free = play(variant, 0, 100);
}

NO_TEARDOWN(program);

TEST_F(program, heap_stays_in_proportion_to_the_live_data)
{
	EXPECT_LE(self->free.peak, 2 * self->free.peak_live + 8 * MIB);
	EXPECT_EQ(0, self->free.causes[KGC_CAUSE_MEMORY_LIMIT]);
}

TEST_F(program, large_heap_has_no_full_pause_and_no_long_assist)
{
	EXPECT_LE(self->free.longest_full, 72 * MIB);
	EXPECT_LE(self->free.longest_assist_ns, 12 * NSEC_PER_MSEC);
	EXPECT_EQ(0, self->free.causes[KGC_CAUSE_MARKER_OUTRUN]);
	EXPECT_GT(self->free.kinds[KGC_PAUSE_REMARK] + self->free.kinds[KGC_PAUSE_FULL], 3);
}

TEST_F(program, assists_make_up_for_a_marker_that_gets_no_cpu)
{
	struct replay replay = play(variant, 0, 0);

	EXPECT_EQ(0, replay.causes[KGC_CAUSE_MARKER_OUTRUN]);
	EXPECT_LE(replay.peak, 2 * replay.peak_live + 8 * MIB);
}

/* The chunks' metadata and the rest of the process take a tenth of the limit. A heap needs a chunk. */
TEST_F(program, three_quarters_full_it_fits_and_takes_at_most_twice_as_long)
{
	u64 available = self->free.peak_live + max(self->free.peak_live / 5, KGC_CHUNK_SIZE);
	struct replay replay = play(variant, available, 100);

	EXPECT_LE(replay.peak, available);
	EXPECT_LE(replay.ns, 2 * self->free.ns);
	EXPECT_EQ(0, replay.starved_ns);
	EXPECT_GT(replay.causes[KGC_CAUSE_MEMORY_LIMIT], 0);
}

/* Unless it is paused for more than that even with all the memory that it wants. */
TEST_F(program, when_it_cannot_fit_it_runs_for_half_of_the_time)
{
	u64 available = self->free.peak_live / 2;
	struct replay replay = play(variant, available, 100);

	EXPECT_GT(replay.peak, available);
	EXPECT_GT(replay.starved_ns, 0);
	EXPECT_LE(replay.starved_paused_ns * 100 / replay.starved_ns,
		  max(50ULL, self->free.paused_ns * 100 / self->free.ns) + 5);
}

TEST_HARNESS_MAIN
