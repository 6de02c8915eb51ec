// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rounds of a run: the threads mutate, then the first thread pauses and compares. */
#include "model.h"

#define STEPS_PER_ROUND 150
#define UNATTENDED_STEPS_PER_ROUND 600
#define MOST_CYCLES 40 /* to wait for a pause that finds the sweep unfinished */

static unsigned int roll(struct model *model, unsigned int sides)
{
	return next_random(&model->random) % sides;
}

static void *wait_for_all(void *model)
{
	pthread_barrier_wait(&((struct model *)model)->barrier);
	return NULL;
}

/* Allocation would not be enough: a thread that has run out of nodes allocates nothing. */
static void maybe_pause(struct mutator *mutator)
{
	unsigned int dice = next_random(&mutator->random) % UNATTENDED_STEPS_PER_ROUND;

	if (dice < 2)
		CHECK(!kgc_collect(mutator->thread, dice ? KGC_PAUSE_AUTO : KGC_PAUSE_YOUNG, 0));
}

static void *mutate(void *arg)
{
	static const unsigned int modes[] = { 0, KGC_THREAD_POLLS, KGC_THREAD_PRECISE };
	struct mutator *mutator = arg;
	struct model *model = mutator->model;
	bool unattended = model->config.unattended;
	unsigned int steps = unattended ? UNATTENDED_STEPS_PER_ROUND : STEPS_PER_ROUND;

	/* The tracer cannot know what a stale word on a stack keeps alive. */
	mutator->thread = kgc_attach(model->rig.heap,
				     unattended ? modes[mutator->index % 3] : KGC_THREAD_PRECISE);
	CHECK(mutator->thread);
	for (;;) {
		kgc_blocking(mutator->thread, wait_for_all, model);
		if (model->over)
			break;
		mutator->next_node = 0;
		for (unsigned int i = 0; i < steps; i++) {
			mutator_step(mutator);
			if (unattended)
				maybe_pause(mutator);
		}
		kgc_blocking(mutator->thread, wait_for_all, model);
	}
	kgc_detach(mutator->thread);
	return NULL;
}

static void start_mutator(struct model *model, unsigned int index)
{
	struct mutator *mutator = &model->mutators[index];
	void **ambiguous = mutator->roots + MODEL_PRECISE_ROOTS;
	struct kgc_heap *heap = model->rig.heap;

	mutator->model = model;
	mutator->index = index;
	mutator->random = next_random(&model->random);
	CHECK(!kgc_add_roots(heap, mutator->roots, ambiguous, KGC_RANGE_PRECISE) &&
	      !kgc_add_roots(heap, ambiguous, mutator->roots + MODEL_ROOTS, 0));
	CHECK_THAT(!pthread_create(&mutator->pthread, NULL, mutate, mutator), "no thread");
}

static void count_pause(const struct kgc_report *report, void *data)
{
	struct model_result *result = data;

	__atomic_fetch_add(&result->pauses[report->kind], 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&result->overflows, report->overflows, __ATOMIC_RELAXED);
	__atomic_fetch_add(&result->failed_copies, report->failed_copies, __ATOMIC_RELAXED);
	if (report->workers > __atomic_load_n(&result->most_workers, __ATOMIC_RELAXED))
		__atomic_store_n(&result->most_workers, report->workers, __ATOMIC_RELAXED);
}

static void set_up(struct model *model)
{
	const struct model_config *config = &model->config;
	struct rig *rig = &model->rig;

	rig_open(rig, config->moving ? KGC_HEAP_MOVING : 0);
	rig_set(rig, KGC_OPT_WORKERS, config->workers);
	rig_set(rig, KGC_OPT_TEST, config->switches | KGC_TEST_WAKE_ALWAYS);
	/* Soft references then go only when a pause is told to, even if poison fills the heap's room. */
	rig_set(rig, KGC_OPT_MAX_HEAP, 1024 * MIB);
	rig_set(rig, KGC_OPT_SOFT_MS_PER_MIB, 1000000);
	if (config->strict)
		rig_set(rig, KGC_OPT_VERIFY, KGC_VERIFY_STRICT);
	if (config->mark_stack)
		rig_set(rig, KGC_OPT_MARK_STACK, config->mark_stack);
	if (config->unattended) {
		rig_set(rig, KGC_OPT_MIN_HEAP, 0);
		rig_set(rig, KGC_OPT_NURSERY, 256 * KIB);
		rig_set(rig, KGC_OPT_CONCURRENT, KGC_CONCURRENT_ALWAYS);
	}
	kgc_on_pause(rig->heap, count_pause, model->result);
	model_add_kinds(model);
	model->random = config->seed;
	model->swept = true;
	pthread_barrier_init(&model->barrier, NULL, MODEL_THREADS + 1);
	for (unsigned int i = 0; i < MODEL_THREADS; i++)
		start_mutator(model, i);
}

/* Gives one thread a pointer into another's part of the graph. */
static void share_root(struct model *model)
{
	struct mutator *from = &model->mutators[roll(model, MODEL_THREADS)];
	struct mutator *to = &model->mutators[roll(model, MODEL_THREADS)];
	unsigned int source = roll(model, MODEL_ROOTS), target = roll(model, MODEL_ROOTS);

	to->roots[target] = from->roots[source];
	to->root_edges[target] = from->root_edges[source];
}

static void let_mutate(struct model *model)
{
	struct rig *rig = &model->rig;
	bool unattended = model->config.unattended;

	share_root(model);
	/* A heap this small is marked in an instant, so the marker starts with the threads. */
	if (unattended || roll(model, 4))
		rig_release_marker(rig);
	if (unattended)
		kgc_enable(rig->heap);
	kgc_blocking(rig->thread, wait_for_all, model);
	kgc_blocking(rig->thread, wait_for_all, model);
	if (unattended)
		kgc_disable(rig->heap);
	rig_switch(rig, KGC_TEST_HOLD_MARKER, true);
}

static bool is_marking(const struct model *model)
{
	uint64_t cycle = rig_status(&model->rig, cycle);

	return cycle == KGC_CYCLE_MARKING || cycle == KGC_CYCLE_MARKED;
}

static enum kgc_pause_kind choose_pause(struct model *model)
{
	unsigned int dice = roll(model, 32);

	if (!model->config.cycles)
		return dice < 8 ? KGC_PAUSE_FULL : KGC_PAUSE_YOUNG;
	if (dice < 2)
		return KGC_PAUSE_FULL;
	if (is_marking(model))
		return dice < 16 ? KGC_PAUSE_REMARK : KGC_PAUSE_YOUNG;
	return dice < 26 ? KGC_PAUSE_CONCURRENT_START : KGC_PAUSE_YOUNG;
}

static void pause_and_compare(struct model *model, enum kgc_pause_kind kind, unsigned int flags)
{
	bool young, exact = model->swept && !is_marking(model);

	CHECK_THAT(!rig_try_pause(&model->rig, kind, flags), "seed %lu, round %u, pause %u: %s",
		   model->config.seed, model->round, kind, kgc_error());
	kind = model->rig.report.kind;
	young = kind == KGC_PAUSE_YOUNG || kind == KGC_PAUSE_CONCURRENT_START;
	exact |= kind == KGC_PAUSE_FULL;
	model_trace(model, young && exact, flags & KGC_PAUSE_CLEAR_SOFT);
	model_compare(model, exact ? EXACT : SAFE, young);
}

/* A comparison would finish the sweep, so these two pauses go unseen. */
static void pause_before_the_sweep(struct model *model)
{
	rig_pause(&model->rig, KGC_PAUSE_REMARK, 0);
	let_mutate(model);
	rig_young(&model->rig);
	model->result->unswept_pauses += rig_status(&model->rig, cycle) == KGC_CYCLE_SWEEPING;
	model_trace(model, false, false);
	model_compare(model, INTACT, 1);
}

static void play_round(struct model *model)
{
	enum kgc_pause_kind kind;

	let_mutate(model);
	if (model->config.unattended) {
		model_trace(model, false, false);
		model_compare(model, INTACT, 0);
		return;
	}
	kind = choose_pause(model);
	if (kind == KGC_PAUSE_REMARK && model->config.switches & KGC_TEST_HOLD_SWEEP) {
		pause_before_the_sweep(model);
		return;
	}
	pause_and_compare(model, kind,
			  kind == KGC_PAUSE_FULL && roll(model, 2) ? KGC_PAUSE_CLEAR_SOFT : 0);
}

/* With nothing young and nothing changing, a cycle has to be as exact as a full pause. */
static void compare_quiet_cycle(struct model *model)
{
	struct rig *rig = &model->rig;

	rig_switch(rig, KGC_TEST_HOLD_SWEEP, false);
	pause_and_compare(model, KGC_PAUSE_FULL, 0);
	pause_and_compare(model, KGC_PAUSE_YOUNG, 0);
	pause_and_compare(model, KGC_PAUSE_YOUNG, 0);
	memset(model->mutators[0].roots, 0, sizeof(model->mutators[0].roots));
	memset(model->mutators[0].root_edges, 0, sizeof(model->mutators[0].root_edges));
	pause_and_compare(model, KGC_PAUSE_CONCURRENT_START, 0);
	rig_mark(rig);
	rig_finish_cycle(rig);
	model_trace(model, false, false);
	model_compare(model, EXACT, 0);
}

static void empty_heap(struct model *model)
{
	for (unsigned int i = 0; i < MODEL_THREADS; i++) {
		struct mutator *mutator = &model->mutators[i];

		memset(mutator->roots, 0, sizeof(mutator->roots));
		memset(mutator->root_edges, 0, sizeof(mutator->root_edges));
	}
	/* The first pause ends the finalizers, and the second frees what they kept. */
	pause_and_compare(model, KGC_PAUSE_FULL, 0);
	pause_and_compare(model, KGC_PAUSE_FULL, 0);
	CHECK_THAT(!rig_count_objects(&model->rig), "seed %lu", model->config.seed);
}

static bool has_played_enough(const struct model *model)
{
	const struct model_config *config = &model->config;
	uint64_t remarks = model->result->pauses[KGC_PAUSE_REMARK];

	if (model->round < config->rounds || remarks < config->cycles)
		return false;
	/* Threads that find no free run end the sweep themselves, as they do while the heap grows. */
	return !(config->switches & KGC_TEST_HOLD_SWEEP) || model->result->unswept_pauses ||
	       remarks >= MOST_CYCLES;
}

void model_run(const struct model_config *config, struct model_result *result)
{
	struct model *model = calloc(1, sizeof(*model));

	CHECK_THAT(model, "no memory");
	memset(result, 0, sizeof(*result));
	model->config = *config;
	model->result = result;
	set_up(model);
	for (; !has_played_enough(model); model->round++)
		play_round(model);

	model->over = true;
	kgc_blocking(model->rig.thread, wait_for_all, model);
	for (unsigned int i = 0; i < MODEL_THREADS; i++)
		pthread_join(model->mutators[i].pthread, NULL);
	if (config->cycles)
		compare_quiet_cycle(model);
	empty_heap(model);
	rig_close(&model->rig);
	pthread_barrier_destroy(&model->barrier);
	free(model);
}
