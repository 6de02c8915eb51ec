// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finalizers that a kind has, and not each object. */
#include "collector/lib/rig_test.h"

#include <errno.h>

/* Each object is a struct cell whose value is its number. */
static struct {
	struct rig *rig;
	unsigned int kind;
	unsigned char calls[3000];
	size_t total;
	size_t broken;
	void (*also)(struct cell *cell);
} seen;

static void count(const struct kgc_object *object, void *data)
{
	struct cell *cell = object->base;

	seen.total++;
	if (object->kind != seen.kind || data != &seen || cell->value >= sizeof(seen.calls) ||
	    (cell->next && cell->next->value != cell->value + 1))
		seen.broken++;
	else
		seen.calls[cell->value]++;
	if (seen.also)
		seen.also(cell);
}

static void add_kind(struct rig *rig)
{
	seen.rig = rig;
	seen.kind = rig_kind(rig, &(struct kgc_layout){ .scan = KGC_SCAN_CONSERVATIVE });
	CHECK(!kgc_finalize_kind(rig->heap, seen.kind, count, &seen));
}

/* It points at an ordinary cell, which its finalizer reads. */
static struct cell *make(struct rig *rig, uint64_t value, size_t size)
{
	struct cell *cell = rig_alloc(rig, seen.kind, size);

	cell->value = value;
	cell->next = rig_cell(rig, value + 1);
	return cell;
}

static bool each_ran_once(size_t from, size_t to)
{
	for (size_t i = 0; i < sizeof(seen.calls); i++) {
		if (seen.calls[i] != (i >= from && i < to))
			return false;
	}
	return !seen.broken;
}

TEST_RIG(each_dead_object_is_finalized_once_and_freed_by_the_same_pause)
{
	void **kept = rig->roots[0] = rig_alloc(rig, rig->array, 1000 * sizeof(void *));

	add_kind(rig);
	for (size_t i = 0; i < 3000; i++) {
		struct cell *cell = make(rig, i, i % 100 ? 32 + i % 7 * 48 : 40 * KIB);

		if (i >= 2000)
			kept[i - 2000] = cell;
	}
	rig_young(rig);
	EXPECT_TRUE(each_ran_once(0, 2000));
	EXPECT_EQ(1 + 2 * 1000, rig_count_objects(rig));

	/* These have survived one pause, and the rest will be old. */
	memset(kept, 0, 300 * sizeof(void *));
	rig_tenure(rig);
	EXPECT_TRUE(each_ran_once(0, 2300));
	memset(kept, 0, 1000 * sizeof(void *));
	rig_young(rig);
	EXPECT_TRUE(each_ran_once(0, 2300));
	rig_full(rig);
	rig_full(rig);
	EXPECT_TRUE(each_ran_once(0, 3000));
}

static void list(const struct kgc_object *object, void *data)
{
	++*(size_t *)data;
}

static size_t count_listed(struct rig *rig)
{
	size_t listed = 0;

	CHECK(!kgc_list_finalizable(rig->heap, list, &listed));
	return listed;
}

TEST_RIG(remark_finalizes_the_old_once_though_they_are_swept_later)
{
	add_kind(rig);
	for (size_t i = 0; i < 10; i++)
		rig->roots[i] = make(rig, i, 32);
	rig_tenure(rig);
	memset(rig->roots, 0, 6 * sizeof(void *));
	rig_switch(rig, KGC_TEST_HOLD_SWEEP, true);
	rig_start_cycle(rig);
	rig_mark(rig);
	rig_pause(rig, KGC_PAUSE_REMARK, 0);
	EXPECT_TRUE(each_ran_once(0, 6));
	rig_young(rig);
	ASSERT_EQ(KGC_CYCLE_SWEEPING, rig_status(rig, cycle));
	EXPECT_EQ(4, count_listed(rig));
	rig_full(rig);
	EXPECT_TRUE(each_ran_once(0, 6));
}

TEST_RIG(freed_and_relabelled_objects_are_finalized_by_the_kind_that_they_have_then)
{
	struct cell *gains = rig_alloc(rig, KGC_KIND_CONSERVATIVE, 32);

	add_kind(rig);
	rig_alloc(rig, KGC_KIND_CONSERVATIVE, 32);
	ASSERT_EQ(0, kgc_set_kind(rig->heap, gains, seen.kind));
	make(rig, 1, 32);
	ASSERT_EQ(0, kgc_set_kind(rig->heap, make(rig, 2, 32), KGC_KIND_CONSERVATIVE));
	ASSERT_EQ(0, kgc_free(rig->heap, make(rig, 3, 32)));
	ASSERT_EQ(0, kgc_free_now(rig->heap, make(rig, 4, 64)));
	ASSERT_EQ(0, kgc_free_now(rig->heap, make(rig, 5, 40 * KIB)));
	EXPECT_EQ(2, count_listed(rig));
	rig_young(rig);
	EXPECT_TRUE(each_ran_once(0, 2));
	EXPECT_EQ(0, count_listed(rig));
}

static void ignore(void *object, void *data)
{
}

TEST_RIG(object_that_waits_for_another_finalizer_is_not_dead)
{
	struct cell *holder = rig_cell(rig, 0);

	add_kind(rig);
	holder->other = make(rig, 0, 32);
	ASSERT_EQ(0, kgc_set_finalizer(rig->heap, holder, &(struct kgc_finalizer){ .fn = ignore },
				       NULL));
	rig_full(rig);
	EXPECT_EQ(0, seen.total);
	EXPECT_EQ(1, kgc_run_finalizers(rig->thread, 1));
	rig_full(rig);
	EXPECT_TRUE(each_ran_once(0, 1));
}

static void misbehave(struct cell *cell)
{
	struct rig *rig = seen.rig;

	seen.broken += kgc_alloc(rig->thread, rig->cell, 32) || errno != EDEADLK;
	seen.broken += kgc_collect(rig->thread, KGC_PAUSE_FULL, KGC_COLLECT_ANYWAY) != -EAGAIN;
	seen.broken += kgc_free(rig->heap, cell->next) || kgc_free(rig->heap, rig->roots[0]);
	seen.broken += kgc_heap_sweep(rig->heap, KGC_SWEEP_TRIM) || cell->next->value != 1;
	seen.broken += ((char *)cell)[8 * MIB] != 1;
}

TEST_RIG(finalizer_reads_the_dead_whatever_would_reuse_poison_or_release_them)
{
	add_kind(rig);
	rig_set(rig, KGC_OPT_VERIFY, KGC_VERIFY_STRICT);
	seen.also = misbehave;
	rig->roots[0] = rig_cell(rig, 7);
	((char *)make(rig, 0, 9 * MIB))[8 * MIB] = 1;
	rig_pause(rig, KGC_PAUSE_FULL, KGC_PAUSE_RELEASE);
	EXPECT_TRUE(each_ran_once(0, 1));
	EXPECT_TRUE(rig_holds(rig, rig->roots[0], 7));
	EXPECT_GE(4 * MIB, rig_status(rig, committed_bytes));
}

static struct cell *given;

static void *allocate_meanwhile(void *arg)
{
	struct kgc_thread *thread = kgc_attach(seen.rig->heap, KGC_THREAD_PRECISE);

	__atomic_store_n(&given, kgc_alloc(thread, seen.kind, 32), __ATOMIC_RELEASE);
	kgc_detach(thread);
	return NULL;
}

static void *collect_unattached(void *arg)
{
	const struct rig *rig = arg;

	/* As the thread of KGC_ATTACH does. A pause takes only the heap from its argument. */
	CHECK(!kgc_collect(rig->thread, KGC_PAUSE_FULL, KGC_COLLECT_ANYWAY));
	return NULL;
}

static void *in_thread(void *fn)
{
	run_thread(fn, seen.rig);
	return NULL;
}

TEST_RIG(dead_of_an_unattached_threads_pause_wait_for_whoever_allocates_next)
{
	struct cell *first;

	add_kind(rig);
	first = make(rig, 0, 32);
	make(rig, 1, 32);
	kgc_blocking(rig->thread, in_thread, collect_unattached);
	kgc_blocking(rig->thread, in_thread, collect_unattached);
	EXPECT_EQ(0, seen.total);
	kgc_blocking(rig->thread, in_thread, allocate_meanwhile);
	EXPECT_EQ(first, given);
	EXPECT_TRUE(each_ran_once(0, 2));
}

TEST_MOVING(moving_heap_and_unknown_kind_are_refused)
{
	EXPECT_EQ(-EINVAL, kgc_finalize_kind(rig->heap, rig->cell, count, NULL));
	EXPECT_EQ(-ENOENT, kgc_finalize_kind(rig->heap, KGC_MAX_KINDS, count, NULL));
}

TEST_HARNESS_MAIN
