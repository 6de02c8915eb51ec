// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The collector against a reference tracer, on random graphs; see lib/model.h.
 *
 * $KGC_MODEL_SEED picks other graphs, $KGC_MODEL_ROUNDS the length of the runs without concurrent
 * cycles, and $KGC_MODEL_CYCLES that of the runs with them.
 */
#include <kselftest_harness.h>

#include "collector/lib/model.h"

FIXTURE(model)
{
	struct model_config config;
	struct model_result result;
};
NO_TEARDOWN(model);

FIXTURE_VARIANT(model)
{
	bool moving;
	unsigned int switches;
};

FIXTURE_VARIANT_ADD(model, in_place){ 0 };
FIXTURE_VARIANT_ADD(model, cold){ .switches = KGC_TEST_COOL_EAGERLY };
FIXTURE_VARIANT_ADD(model, refined){ .switches = KGC_TEST_REFINE_EAGERLY };
FIXTURE_VARIANT_ADD(model, moving){ .moving = true };
FIXTURE_VARIANT_ADD(model, failing_copies){ .moving = true, .switches = KGC_TEST_FAIL_COPIES };

FIXTURE_SETUP(model)
{
	self->config = (struct model_config){
		.seed = env_or("KGC_MODEL_SEED", 1),
		.rounds = env_or("KGC_MODEL_ROUNDS", rig_scaled(60, 24)),
		.workers = 4,
		.moving = variant->moving,
		.switches = variant->switches,
	};
}

static unsigned int cycles(void)
{
	return env_or("KGC_MODEL_CYCLES", rig_scaled(30, 6));
}

static void run(struct __test_metadata *_metadata, FIXTURE_DATA(model) * self)
{
	const struct model_result *result = &self->result;

	model_run(&self->config, &self->result);
	TH_LOG("%llu young, %llu full, %llu remarks, %llu exact; %llu survivals, %llu deaths",
	       (__u64)result->pauses[KGC_PAUSE_YOUNG], (__u64)result->pauses[KGC_PAUSE_FULL],
	       (__u64)result->pauses[KGC_PAUSE_REMARK], (__u64)result->exact_checks,
	       (__u64)result->survivals, (__u64)result->deaths);
	for (int type = KGC_REF_WEAK; type < KGC_NR_REF_TYPES; type++)
		EXPECT_GT(result->enqueued[type], 0);
	EXPECT_GT(result->finalized, 0);
	EXPECT_GT(result->links_cleared, 0);
	EXPECT_GT(result->table_slots_cleared, 0);
	EXPECT_GT(result->handles_cleared, 0);
	EXPECT_EQ(self->config.moving, result->moves > 0);
	EXPECT_EQ(self->config.moving, result->ambiguous_moves > 0);
	if (self->config.switches & KGC_TEST_FAIL_COPIES)
		EXPECT_GT(result->failed_copies, 0);
}

TEST_F(model, one_to_four_workers_agree_with_the_tracer_and_each_other)
{
	uint64_t digest = 0;

	for (self->config.workers = 1; self->config.workers <= 4; self->config.workers++) {
		run(_metadata, self);
		if (self->config.workers == 1)
			digest = self->result.digest;
		EXPECT_EQ(digest, self->result.digest);
		EXPECT_GE(self->result.exact_checks, self->config.rounds);
		EXPECT_GT(self->result.enqueued[KGC_REF_SOFT], 0);
		EXPECT_LE(self->result.most_workers, self->config.workers);
	}
}

TEST_F(model, tiny_mark_stacks_lose_nothing)
{
	self->config.seed += 1000;
	self->config.mark_stack = 4;
	self->config.cycles = cycles() / 2;
	run(_metadata, self);
	EXPECT_GT(self->result.overflows, 0);
}

TEST_F(model, concurrent_cycles_lose_nothing)
{
	self->config.seed += 2000;
	self->config.cycles = cycles();
	run(_metadata, self);
}

TEST_F(model, strict_verifier_finds_no_fault_and_poisons_nothing_alive)
{
	self->config.seed += 4000;
	self->config.rounds /= 2;
	self->config.cycles = cycles() / 4;
	self->config.strict = true;
	run(_metadata, self);
}

TEST_F(model, pauses_at_any_moment_lose_nothing)
{
	self->config.seed += 3000;
	self->config.rounds /= 4;
	self->config.cycles = cycles() / 2;
	self->config.unattended = true;
	run(_metadata, self);
}

TEST_F(model, young_pauses_before_the_sweep_has_ended_lose_nothing)
{
	self->config.seed += 5000;
	self->config.rounds /= 4;
	self->config.cycles = cycles() / 3;
	self->config.switches |= KGC_TEST_HOLD_SWEEP;
	run(_metadata, self);
	EXPECT_GT(self->result.unswept_pauses, 0);
}

TEST_HARNESS_MAIN
