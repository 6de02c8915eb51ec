// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The policy on made-up figures. Time passes only as a test says. */
#include "gc/policy/policy.h"

#include <shared/options.h>

/* Last, because it defines only those of the kernel's macros that the shim has not. */
#include <kselftest_harness.h>

#define MIB (1ULL << 20)
#define MS 1000000ULL

FIXTURE(heap)
{
	struct kgc_policy policy;
	struct kgc_sample now;
	u64 ns;
};

FIXTURE_SETUP(heap)
{
	self->now = (struct kgc_sample){ .limit = 65536 * MIB, .tracked = true };
	for (u32 option = 0; option < KGC_NR_OPTIONS; option++)
		self->now.options[option] = kgc_options[option].initial;
	kgc_policy_init(&self->policy, &self->now, 0);
}

FIXTURE_TEARDOWN(heap)
{
}

#define BUDGET() kgc_policy_budget(&self->policy, &self->now)
#define ASSIST(bytes) kgc_policy_assist_ns(&self->policy, &self->now, bytes)
#define REUSE(short_of_memory) kgc_nursery_reuse(&self->policy, &self->now, short_of_memory)
#define YOUNG_FOR(cause) ((struct kgc_choice){ KGC_PAUSE_YOUNG, KGC_CAUSE_##cause })
#define TENURES_EARLY(cause) kgc_nursery_tenures_early(&self->policy, &self->now, YOUNG_FOR(cause))
#define GOES_BLIND() kgc_nursery_goes_blind(&self->policy, &self->now, YOUNG_FOR(NURSERY_FULL))
#define PATIENCE(cause, cards) \
	kgc_nursery_patience_ns(&self->policy, &self->now, YOUNG_FOR(cause), cards)

#define EXPECT_CHOICE(asked, flags, want_kind, want_cause)                                     \
	do {                                                                                   \
		struct kgc_choice choice = kgc_policy_choose(&self->policy, &self->now, asked, \
							     flags, self->ns);                 \
                                                                                               \
		EXPECT_EQ(KGC_PAUSE_##want_kind, choice.kind);                                 \
		EXPECT_EQ(KGC_CAUSE_##want_cause, choice.cause);                               \
	} while (0)
#define EXPECT_NEXT(kind, cause) EXPECT_CHOICE(KGC_PAUSE_AUTO, 0, kind, cause)

/* The program runs for @ran_ns, and then has this pause. */
static void take(FIXTURE_DATA(heap) * self, u64 ran_ns, struct kgc_pause_sample pause)
{
	pause.start_ns = self->ns + ran_ns;
	self->ns = pause.start_ns + pause.pause_ns;
	kgc_policy_pause_done(&self->policy, &self->now, &pause);
}

static void fill_nursery(FIXTURE_DATA(heap) * self, u64 ran_ns, struct kgc_pause_sample pause)
{
	pause.kind = KGC_PAUSE_YOUNG;
	pause.cause = KGC_CAUSE_NURSERY_FULL;
	take(self, ran_ns, pause);
}

/* Some time later, a major leaves this much, as the one before did. */
static void collect(FIXTURE_DATA(heap) * self, u64 bytes)
{
	self->now.bytes.old = bytes;
	self->now.bytes.blocks = bytes;
	self->policy.live = bytes;
	self->ns += KGC_TRIM_MS * MS;
	kgc_policy_swept_all(&self->policy, &self->now, false, self->ns);
	self->policy.last_end_ns = self->ns;
}

/* A young pause does. It was asked for, so it teaches nothing about the nursery. */
static void grow_to(FIXTURE_DATA(heap) * self, u64 bytes)
{
	self->now.bytes.old = bytes;
	self->now.bytes.blocks = bytes;
	take(self, MS,
	     (struct kgc_pause_sample){ .kind = KGC_PAUSE_YOUNG, .cause = KGC_CAUSE_CALLER });
}

/* In this many young pauses, the program takes a millisecond for each MiB and keeps @percent of it. */
static void settle(FIXTURE_DATA(heap) * self, u64 pause_ns, u64 percent)
{
	for (int i = 0; i < 12; i++)
		fill_nursery(self, 8 * MS,
			     (struct kgc_pause_sample){ .pause_ns = pause_ns,
							.allocated_bytes = 8 * MIB,
							.tenured_bytes = 8 * MIB * percent / 100 });
	self->policy.period_ns = 0;
}

static void allocate(FIXTURE_DATA(heap) * self, u64 bytes)
{
	self->now.bytes.allocated += bytes;
	self->now.bytes.fresh += bytes;
	self->now.bytes.blocks += bytes;
}

TEST_F(heap, room_is_a_share_of_what_has_to_be_marked)
{
	collect(self, 100 * MIB);
	EXPECT_EQ(150 * MIB, BUDGET().goal);
	self->now.bytes.pointer_free = 800 * MIB;
	collect(self, 800 * MIB);
	EXPECT_EQ(850 * MIB, BUDGET().goal);
	self->now.root_bytes = 100 * MIB;
	collect(self, 800 * MIB);
	EXPECT_EQ(900 * MIB, BUDGET().goal);
}

TEST_F(heap, goal_has_a_floor_that_grows_with_the_heap_and_obeys_the_options)
{
	self->policy.run_cost = KGC_MAX_COST;
	EXPECT_EQ(5 * MIB / 2, BUDGET().goal);
	collect(self, 2 * MIB);
	EXPECT_EQ(23 * MIB / 4, BUDGET().goal);
	collect(self, 10 * MIB);
	EXPECT_EQ(18 * MIB, BUDGET().goal);
	self->now.options[KGC_OPT_MIN_HEAP] = 64 * MIB;
	EXPECT_EQ(64 * MIB, BUDGET().goal);
	self->now.limit = 38 * MIB;
	EXPECT_EQ(38 * MIB, BUDGET().goal);
	EXPECT_EQ(21 * MIB, BUDGET().bytes);
}

TEST_F(heap, requests_come_before_the_policys_own_choice)
{
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	EXPECT_CHOICE(KGC_PAUSE_FULL, 0, FULL, CALLER);
	EXPECT_CHOICE(KGC_PAUSE_FULL, KGC_PAUSE_NO_MEMORY, FULL, NO_MEMORY);
	self->now.tracked = false;
	EXPECT_NEXT(FULL, UNTRACKED);
	self->now.wanted = KGC_WANT_CYCLE | KGC_WANT_YOUNG;
	EXPECT_NEXT(CONCURRENT_START, ADMIN);
	self->now.cycle = KGC_CYCLE_MARKING;
	EXPECT_NEXT(YOUNG, ADMIN);
	self->now.cycle = KGC_CYCLE_MARKED;
	EXPECT_NEXT(REMARK, MARKING_DONE);
	self->now.wanted |= KGC_WANT_FULL;
	EXPECT_NEXT(FULL, ADMIN);
}

TEST_F(heap, cycle_starts_early_by_what_the_marker_needs_and_a_full_pause_never)
{
	collect(self, 100 * MIB);
	grow_to(self, 144 * MIB);
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	grow_to(self, 145 * MIB);
	EXPECT_NEXT(CONCURRENT_START, OLD_FULL);

	grow_to(self, 120 * MIB);
	settle(self, 3 * MS, 50);
	EXPECT_NEXT(CONCURRENT_START, OLD_FULL);
	self->now.options[KGC_OPT_CONCURRENT] = KGC_CONCURRENT_NEVER;
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	grow_to(self, 145 * MIB);
	EXPECT_NEXT(FULL, OLD_FULL);
}

static void tenure_in_cycle(FIXTURE_DATA(heap) * self, u64 up_to)
{
	u64 bytes = up_to - self->now.bytes.old;

	self->now.cycle = KGC_CYCLE_MARKING;
	self->now.bytes.blocks = self->now.bytes.old = up_to;
	take(self, 0, (struct kgc_pause_sample){ .kind = KGC_PAUSE_YOUNG, .tenured_bytes = bytes });
}

TEST_F(heap, late_marker_is_assisted_then_hurried_then_replaced)
{
	u64 nursery;

	collect(self, 100 * MIB);
	settle(self, 3 * MS, 25);
	tenure_in_cycle(self, 130 * MIB);
	nursery = BUDGET().bytes;
	EXPECT_EQ(0, ASSIST(nursery));

	tenure_in_cycle(self, 148 * MIB);
	EXPECT_GT(ASSIST(nursery), 0);
	EXPECT_LT(ASSIST(nursery), 4 * MS);
	EXPECT_EQ(nursery, BUDGET().bytes);
	/* One that has done most of its work needs none. */
	self->now.marking_ns = 100 * MS;
	EXPECT_EQ(0, ASSIST(nursery));

	self->now.marking_ns = 0;
	tenure_in_cycle(self, 170 * MIB);
	EXPECT_EQ(4 * MS, ASSIST(nursery));
	EXPECT_LT(BUDGET().bytes, nursery / 8);
	tenure_in_cycle(self, 224 * MIB);
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	tenure_in_cycle(self, 225 * MIB);
	EXPECT_NEXT(FULL, MARKER_OUTRUN);
}

TEST_F(heap, marker_without_a_thread_gets_on_in_every_pause_and_most_in_a_quiet_one)
{
	collect(self, 100 * MIB);
	self->now.cycle = KGC_CYCLE_MARKING;
	self->now.alone = true;
	EXPECT_EQ(4 * MS, ASSIST(0));
	self->policy.survival = 1;
	EXPECT_EQ(MS / 4, ASSIST(BUDGET().bytes));
	self->policy.survival = SZ_1K;
	tenure_in_cycle(self, 170 * MIB);
	EXPECT_EQ(4 * MS, ASSIST(2 * BUDGET().bytes));
}

TEST_F(heap, small_heap_has_cycles_if_it_tenures_little_or_its_nursery_is_fixed)
{
	collect(self, 16 * MIB);
	grow_to(self, 27 * MIB);
	EXPECT_NEXT(CONCURRENT_START, OLD_FULL);
	settle(self, MS, 25);
	EXPECT_NEXT(FULL, YOUNG_FUTILE);
	self->now.options[KGC_OPT_NURSERY] = MIB;
	EXPECT_NEXT(CONCURRENT_START, OLD_FULL);
}

/* A full pause takes 10 ms, and leaves 8 MiB of room. */
TEST_F(heap, young_pause_is_taken_while_its_room_is_cheaper_than_the_mean)
{
	self->policy.run_cost = 16 * SZ_1K;
	collect(self, 9 * MIB);
	settle(self, 5 * MS, 25);
	EXPECT_EQ(8 * MIB, BUDGET().bytes);
	EXPECT_EQ(8, REUSE(false).with_cards);
	allocate(self, 8 * MIB);
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	/* The longer the period has lasted on cheap pauses, the less a full one adds to its mean. */
	self->now.bytes.allocated += 8 * MIB;
	EXPECT_NEXT(FULL, YOUNG_FUTILE);
	self->policy.period_ns = 5 * MS;
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	settle(self, 9 * MS, 25);
	self->now.bytes.allocated = 8 * MIB;
	EXPECT_NEXT(FULL, YOUNG_FUTILE);
}

TEST_F(heap, nursery_grows_while_pauses_are_frequent_and_shrinks_when_they_are_long)
{
	struct kgc_pause_sample pause = { .pause_ns = MS, .allocated_bytes = 64 * MIB };

	collect(self, 600 * MIB);
	fill_nursery(self, 32 * MS, pause);
	EXPECT_EQ(6000000, BUDGET().bytes);
	fill_nursery(self, 31 * MS, pause);
	EXPECT_EQ(8, BUDGET().bytes / MIB);
	for (int i = 0; i < 10; i++)
		fill_nursery(self, MS, pause);
	EXPECT_EQ(64 * MIB, BUDGET().bytes);

	pause.pause_ns = 3 * MS;
	fill_nursery(self, 1000 * MS, pause);
	EXPECT_EQ(56 * MIB, BUDGET().bytes);
	pause.assist_ns = 2 * MS;
	fill_nursery(self, 1000 * MS, pause);
	EXPECT_EQ(56 * MIB, BUDGET().bytes);
}

TEST_F(heap, survivors_that_survive_again_are_tenured_early_for_fourteen_pauses)
{
	struct kgc_pause_sample pause = { .allocated_bytes = 8 * MIB, .aged_bytes = MIB };

	pause.tenured_bytes = MIB / 8 * 7 - 1;
	fill_nursery(self, MS, pause);
	EXPECT_FALSE(TENURES_EARLY(NURSERY_FULL));
	pause.tenured_bytes++;
	fill_nursery(self, MS, pause);
	EXPECT_FALSE(TENURES_EARLY(CALLER));
	pause.tenured_all = true;
	for (int i = 0; i < 14; i++) {
		EXPECT_TRUE(TENURES_EARLY(NURSERY_FULL));
		fill_nursery(self, MS, pause);
	}
	EXPECT_FALSE(TENURES_EARLY(NURSERY_FULL));
}

TEST_F(heap, finalizers_that_pile_up_call_for_the_whole_heap)
{
	collect(self, 3 * MIB);
	EXPECT_EQ(MIB, BUDGET().finalizer_bytes);
	fill_nursery(self, MS, (struct kgc_pause_sample){ .finalizers = KGC_FINALIZER_BATCH / 2 });
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	self->now.bytes.allocated = MIB;
	EXPECT_NEXT(FULL, FINALIZERS);
	EXPECT_EQ(0, BUDGET().bytes);
	fill_nursery(self, MS,
		     (struct kgc_pause_sample){ .finalizers = KGC_FINALIZER_BATCH / 2 - 1 });
	EXPECT_NEXT(YOUNG, NURSERY_FULL);

	collect(self, 60 * MIB);
	EXPECT_EQ(40 * MIB, BUDGET().finalizer_bytes);
	self->now.bytes.allocated += 40 * MIB;
	fill_nursery(self, MS, (struct kgc_pause_sample){ .finalizers = KGC_FINALIZER_BATCH });
	EXPECT_NEXT(CONCURRENT_START, FINALIZERS);
}

TEST_F(heap, blocks_that_are_handed_out_do_not_shrink_the_budget)
{
	u64 budget;

	collect(self, 3 * MIB);
	fill_nursery(self, MS, (struct kgc_pause_sample){ .finalizers = KGC_FINALIZER_BATCH });
	budget = BUDGET().bytes;
	EXPECT_EQ(MIB - KGC_FINALIZER_BATCH * KGC_FINALIZER_BYTES, budget);
	self->now.bytes.allocated = 2 * MIB;
	self->now.bytes.fresh = 2 * MIB;
	EXPECT_EQ(budget, BUDGET().bytes);
	EXPECT_NEXT(FULL, FINALIZERS);
}

TEST_F(heap, cycle_that_leaves_a_moving_heap_sparse_is_followed_by_one_full_pause)
{
	self->now.bytes = (struct kgc_accounts){ .old = 10 * MIB, .blocks = 47 * MIB };
	self->now.options[KGC_OPT_NURSERY] = MIB;
	take(self, MS, (struct kgc_pause_sample){ .kind = KGC_PAUSE_CONCURRENT_START });
	kgc_policy_swept_all(&self->policy, &self->now, true, self->ns);
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	self->now.moving = true;
	EXPECT_NEXT(FULL, FRAGMENTED);
	kgc_policy_swept_all(&self->policy, &self->now, false, self->ns);
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
}

TEST_F(heap, fuller_blocks_are_reused_as_memory_gets_short)
{
	collect(self, 100 * MIB);
	EXPECT_EQ(2, REUSE(false).with_cards);
	EXPECT_EQ(8, REUSE(false).without_cards);
	self->now.cycle = KGC_CYCLE_SWEEPING;
	EXPECT_EQ(4, REUSE(false).with_cards);
	EXPECT_EQ(KGC_REUSE_ANY, REUSE(true).with_cards);
	self->now.available = 120 * MIB;
	EXPECT_EQ(KGC_REUSE_ANY, REUSE(false).with_cards);
}

TEST_F(heap, soft_references_last_as_long_as_there_is_room)
{
	collect(self, 100 * MIB);
	EXPECT_EQ(50000, kgc_policy_soft_age_ms(&self->policy, &self->now));
	grow_to(self, 149 * MIB);
	EXPECT_EQ(1000, kgc_policy_soft_age_ms(&self->policy, &self->now));
}

static void find_alive(FIXTURE_DATA(heap) * self, u64 ms, u64 bytes)
{
	self->now.bytes.blocks = self->now.bytes.old = bytes;
	take(self, ms * MS, (struct kgc_pause_sample){ .kind = KGC_PAUSE_FULL });
	kgc_policy_swept_all(&self->policy, &self->now, false, self->ns);
}

TEST_F(heap, large_heap_whose_room_filled_with_live_data_gets_half_as_much_again)
{
	collect(self, 16 * MIB);
	find_alive(self, KGC_TRIM_MS, 25 * MIB);
	EXPECT_EQ(75 * MIB / 2, BUDGET().goal);
	find_alive(self, KGC_TRIM_MS, 200 * MIB);
	EXPECT_EQ(350 * MIB, BUDGET().goal);
	find_alive(self, KGC_TRIM_MS, 200 * MIB);
	EXPECT_EQ(300 * MIB, BUDGET().goal);
}

TEST_F(heap, goal_stays_up_for_as_long_as_its_memory_would)
{
	self->now.bytes.committed = 200 * MIB;
	collect(self, 100 * MIB);
	find_alive(self, KGC_TRIM_MS / 5, 25 * MIB);
	EXPECT_EQ(119, BUDGET().goal / MIB);
	self->now.bytes.committed = 80 * MIB;
	EXPECT_EQ(80 * MIB, BUDGET().goal);
	take(self, KGC_TRIM_MS * MS, (struct kgc_pause_sample){ .kind = KGC_PAUSE_YOUNG });
	EXPECT_EQ(50 * MIB, BUDGET().goal);
	find_alive(self, 0, 25 * MIB);
	EXPECT_EQ(75 * MIB / 2, BUDGET().goal);
}

TEST_F(heap, three_pauses_go_blind_after_one_that_found_all_alive)
{
	struct kgc_pause_sample pause = { .tenured_all = true, .allocated_bytes = 8 * MIB };

	collect(self, 400 * MIB);
	self->policy.early_pauses = 8;
	pause.tenured_bytes = 6 * MIB;
	fill_nursery(self, MS, pause);
	EXPECT_FALSE(GOES_BLIND());
	pause.tenured_bytes = 7 * MIB;
	fill_nursery(self, MS, pause);
	pause.blind = true;
	for (int i = 0; i < 3; i++) {
		EXPECT_TRUE(GOES_BLIND());
		fill_nursery(self, MS, pause);
	}
	EXPECT_FALSE(GOES_BLIND());
}

static void stand_in_for_young(FIXTURE_DATA(heap) * self, u64 allocated, u64 surviving)
{
	self->now.bytes.young = surviving;
	take(self, MS,
	     (struct kgc_pause_sample){ .kind = KGC_PAUSE_FULL,
					.cause = KGC_CAUSE_YOUNG_FUTILE,
					.allocated_bytes = allocated });
}

TEST_F(heap, one_pause_goes_blind_after_a_full_one_that_left_much_and_nearly_all_young)
{
	stand_in_for_young(self, 8 * MIB, 8 * MIB);
	EXPECT_FALSE(GOES_BLIND());
	stand_in_for_young(self, 16 * MIB, 14 * MIB);
	EXPECT_TRUE(GOES_BLIND());
	stand_in_for_young(self, 16 * MIB, 13 * MIB);
	EXPECT_FALSE(GOES_BLIND());
	stand_in_for_young(self, 16 * MIB, 16 * MIB);
	fill_nursery(self, MS, (struct kgc_pause_sample){ .blind = true, .tenured_all = true });
	EXPECT_FALSE(GOES_BLIND());
}

#define REFINES() kgc_nursery_refines(&self->policy, &self->now, self->ns)

TEST_F(heap, cards_are_refined_late_in_the_nursery_for_a_pause_that_would_read_them)
{
	self->now.options[KGC_OPT_WORKERS] = 2;
	collect(self, 400 * MIB);
	settle(self, 2 * MS, 1);
	allocate(self, BUDGET().bytes / 8 * 7 - 1);
	EXPECT_FALSE(REFINES());
	allocate(self, 1);
	EXPECT_TRUE(REFINES());

	self->now.alone = true;
	EXPECT_FALSE(REFINES());
	self->now.alone = false;
	self->now.wanted = KGC_WANT_FULL;
	EXPECT_FALSE(REFINES());
	self->now.wanted = 0;
	self->policy.early_pauses = KGC_EARLY_PAUSES + 1;
	EXPECT_FALSE(REFINES());
	self->policy.early_pauses = 0;
	self->policy.young_ns = MS / 4;
	EXPECT_FALSE(REFINES());
}

TEST_F(heap, only_a_routine_pause_with_far_more_than_usual_to_read_may_give_up)
{
	collect(self, 400 * MIB);
	EXPECT_EQ(0, PATIENCE(NURSERY_FULL, 14000));
	EXPECT_EQ(6 * MS, PATIENCE(NURSERY_FULL, 15000));
	EXPECT_EQ(6 * MS, PATIENCE(NURSERY_FULL, 17000));
	EXPECT_EQ(0, PATIENCE(CALLER, 17000));
	settle(self, 20 * MS, 0);
	EXPECT_GT(PATIENCE(NURSERY_FULL, 17000), 59 * MS);
	self->now.moving = true;
	EXPECT_EQ(0, PATIENCE(NURSERY_FULL, 17000));
}

TEST_F(heap, pauses_that_give_up_make_the_next_more_patient)
{
	struct kgc_pause_sample pause = { .tenured_all = true, .blind = true, .gave_up = true };

	collect(self, 400 * MIB);
	for (int i = 0; i < 3; i++) {
		pause.pause_ns = PATIENCE(NURSERY_FULL, 50000);
		fill_nursery(self, MS, pause);
	}
	EXPECT_GT(PATIENCE(NURSERY_FULL, 50000), 48 * MS);
}

TEST_F(heap, one_pause_that_was_suspended_does_not_end_the_cycles)
{
	collect(self, 400 * MIB);
	fill_nursery(self, MS, (struct kgc_pause_sample){ .pause_ns = 10000 * MS });
	grow_to(self, 600 * MIB);
	EXPECT_NEXT(CONCURRENT_START, OLD_FULL);
}

TEST_F(heap, least_room_is_larger_where_full_pauses_would_be_frequent)
{
	collect(self, 10 * MIB);
	EXPECT_EQ(21 * MIB, BUDGET().goal);
	self->policy.run_cost *= 16;
	collect(self, 10 * MIB);
	EXPECT_EQ(18 * MIB, BUDGET().goal);
}

TEST_F(heap, nursery_grows_with_the_roots)
{
	collect(self, 400 * MIB);
	self->now.root_bytes = 90 * MIB;
	EXPECT_EQ(30 * MIB, BUDGET().bytes);
}

TEST_F(heap, remark_waits_for_what_lies_behind_callbacks_but_not_for_ever)
{
	unsigned int waits = 0;

	collect(self, 400 * MIB);
	self->now.options[KGC_OPT_PAUSE_GOAL_US] = 100000;
	take(self, MS, (struct kgc_pause_sample){ .kind = KGC_PAUSE_CONCURRENT_START });
	self->now.cycle = KGC_CYCLE_MARKED;
	EXPECT_NEXT(REMARK, MARKING_DONE);
	self->now.callbacks_await = true;
	for (; kgc_policy_choose(&self->policy, &self->now, KGC_PAUSE_AUTO, 0, self->ns).kind ==
	       KGC_PAUSE_YOUNG;
	     waits++)
		take(self, MS,
		     (struct kgc_pause_sample){ .kind = KGC_PAUSE_YOUNG,
						.cause = KGC_CAUSE_MARKING_DONE });
	EXPECT_EQ(16, waits);
}

TEST_F(heap, reliance_makes_every_collection_full_and_rarer)
{
	collect(self, 100 * MIB);
	self->now.relied_on = true;
	EXPECT_EQ(50 * MIB, BUDGET().bytes);
	self->now.cycle = KGC_CYCLE_MARKED;
	EXPECT_NEXT(FULL, RELIANCE);
	EXPECT_CHOICE(KGC_PAUSE_YOUNG, 0, FULL, CALLER);
	EXPECT_CHOICE(KGC_PAUSE_REMARK, 0, FULL, CALLER);
	EXPECT_CHOICE(KGC_PAUSE_VERIFY, 0, VERIFY, CALLER);
}

TEST_F(heap, heap_takes_three_quarters_of_what_is_to_spare_beyond_the_reserve)
{
	collect(self, 96 * MIB);
	self->now.available = 112 * MIB;
	EXPECT_EQ(108 * MIB, BUDGET().goal);
	self->now.reserve = 8 * MIB;
	EXPECT_EQ(102 * MIB, BUDGET().goal);
	self->now.reserve = 80 * MIB;
	EXPECT_FALSE(BUDGET().starved);
	self->now.available = 101 * MIB;
	EXPECT_TRUE(BUDGET().starved);
	EXPECT_GT(BUDGET().goal, 143 * MIB);
}

TEST_F(heap, refill_sweeps_without_bound_only_where_growth_would_pass_the_cap)
{
	collect(self, 96 * MIB);
	self->now.bytes.committed = 140 * MIB;
	EXPECT_EQ(16, kgc_policy_sweeps_before_growth(&self->policy, &self->now, SZ_16K));
	EXPECT_EQ(80, kgc_policy_sweeps_before_growth(&self->policy, &self->now, 9 * MIB));
	self->now.available = 150 * MIB;
	EXPECT_EQ(U32_MAX, kgc_policy_sweeps_before_growth(&self->policy, &self->now, SZ_16K));
}

TEST_F(heap, lower_limit_calls_for_a_major_and_for_empty_chunks_at_once)
{
	collect(self, 96 * MIB);
	grow_to(self, 130 * MIB);
	self->now.bytes.committed = 140 * MIB;
	settle(self, MS, 25);
	EXPECT_FALSE(kgc_policy_gives_back(&self->policy, &self->now));
	self->now.available = 112 * MIB;
	EXPECT_NEXT(FULL, MEMORY_LIMIT);
	EXPECT_TRUE(kgc_policy_gives_back(&self->policy, &self->now));
}

TEST_F(heap, free_slots_that_nobody_wants_do_not_hide_the_limit)
{
	self->now.available = 128 * MIB;
	collect(self, 20 * MIB);
	self->now.bytes.blocks = 127 * MIB;
	self->now.bytes.pooled = 107 * MIB;
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	self->ns += 30 * MS;
	EXPECT_NEXT(CONCURRENT_START, OLD_FULL);
}

/* A full pause of @ns, by two workers, leaves 4 MiB. */
static void collect_in(FIXTURE_DATA(heap) * self, u64 ns)
{
	self->now.options[KGC_OPT_WORKERS] = 2;
	collect(self, 4 * MIB);
	self->ns -= ns;
	take(self, 0, (struct kgc_pause_sample){ .kind = KGC_PAUSE_FULL, .pause_ns = ns });
}

TEST_F(heap, old_objects_go_stale_by_allocation_within_their_share_of_a_cpu)
{
	collect_in(self, 10 * MS);
	self->now.bytes.allocated = 4 * BUDGET().goal;
	self->ns += 64 * 21 * MS;
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	self->ns += 64 * MS;
	EXPECT_NEXT(CONCURRENT_START, STALE);
	self->now.bytes.allocated -= MIB;
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
}

TEST_F(heap, old_objects_go_stale_by_time_unless_nothing_is_allocated)
{
	collect_in(self, MS);
	EXPECT_EQ(0, BUDGET().ns);
	self->now.bytes.allocated = 1;
	EXPECT_EQ(10000 * MS, BUDGET().ns);
	fill_nursery(self, 4000 * MS, (struct kgc_pause_sample){});
	EXPECT_EQ(6000 * MS, BUDGET().ns);
	EXPECT_NEXT(YOUNG, NURSERY_FULL);
	self->ns += 6000 * MS;
	EXPECT_NEXT(FULL, STALE);
	self->now.cycle = KGC_CYCLE_MARKING;
	EXPECT_EQ(512 * MS, BUDGET().ns);
	self->now.options[KGC_OPT_MIN_HEAP] = 5 * MIB;
	EXPECT_EQ(0, BUDGET().ns);
}

TEST_F(heap, dear_cycle_is_not_repeated_for_staleness_before_it_is_paid_for)
{
	collect_in(self, MS);
	self->now.marking_ns = 980 * MS;
	take(self, 0, (struct kgc_pause_sample){ .kind = KGC_PAUSE_REMARK, .pause_ns = 10 * MS });
	self->now.bytes.allocated = 1024 * MIB;
	EXPECT_EQ(64, BUDGET().ns / NSEC_PER_MSEC / 1000);
}

TEST_HARNESS_MAIN
