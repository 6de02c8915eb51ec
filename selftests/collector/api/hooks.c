// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a runtime with a collector's habits of its own asks of libkgc. */
#include "api.h"

FIXTURE(runtime)
{
	struct rig rig;
	struct kgc_hooks hooks;
	char calls[8];
	void *objects[3];
	bool marks[3];
	bool had_report;
	int error;
};
RIG_TEARDOWN(runtime);

static unsigned int before_stop(void *data)
{
	FIXTURE_DATA(runtime) *self = data;

	strcat(self->calls, "s");
	return KGC_PAUSE_SHOW_MARKS;
}

static void marked(struct kgc_visitor *visitor, unsigned int states, void *data)
{
	FIXTURE_DATA(runtime) *self = data;
	struct kgc_object object;

	strcat(self->calls, "m");
	for (size_t i = 0; i < ARRAY_SIZE(self->objects); i++)
		self->marks[i] = kgc_lookup(self->rig.heap, self->objects[i], &object) &&
				 object.state & states;
	kgc_visit(visitor, self->objects[1]);
}

static void before_restart(const struct kgc_report *report, void *data)
{
	FIXTURE_DATA(runtime) *self = data;

	strcat(self->calls, "r");
	self->had_report = report;
}

static void after_restart(int error, void *data)
{
	FIXTURE_DATA(runtime) *self = data;

	strcat(self->calls, "a");
	self->error = error;
}

FIXTURE_SETUP(runtime)
{
	rig_up(&self->rig, 0, KGC_THREAD_PRECISE);
	self->hooks = (struct kgc_hooks){ .data = self,
					  .before_stop = before_stop,
					  .marked = marked,
					  .before_restart = before_restart,
					  .after_restart = after_restart };
	ASSERT_OK(kgc_set_hooks(self->rig.heap, &self->hooks, sizeof(self->hooks)));
}

TEST_RIG_F(runtime, hooks_run_in_order_and_see_and_add_marks)
{
	void *const *weak[3];

	for (int i = 0; i < 3; i++) {
		self->objects[i] = new_node(rig, i);
		weak[i] = kgc_weak_handle_new(rig->heap, self->objects[i], 0);
	}
	ASSERT_MADE(kgc_handle_new(rig->heap, self->objects[0]));
	self->error = 1;
	ASSERT_OK(kgc_collect(rig->thread, KGC_PAUSE_FULL, 0));
	EXPECT_STREQ("smra", self->calls);
	EXPECT_TRUE(self->had_report);
	EXPECT_EQ(0, self->error);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(i == 0, self->marks[i]);
		EXPECT_EQ(i < 2 ? self->objects[i] : NULL, *weak[i]);
	}
}

TEST_RIG_F(runtime, shorter_hooks_are_read_and_longer_ones_refused)
{
	struct kgc_hooks longer[2] = {};

	ASSERT_OK(kgc_set_hooks(rig->heap, &self->hooks, offsetof(struct kgc_hooks, marked)));
	ASSERT_EQ(-E2BIG, kgc_set_hooks(rig->heap, longer, sizeof(longer)));
	ASSERT_OK(kgc_collect(rig->thread, KGC_PAUSE_FULL, 0));
	EXPECT_STREQ("s", self->calls);
}

TEST_RIG_F(runtime, only_a_pointer_free_kind_skips_zeroing)
{
	char *object;
	int dirty = 0;

	EXPECT_EQ(-EINVAL, kgc_skip_zeroing(rig->heap, rig->node_kind));
	EXPECT_EQ(-EINVAL, kgc_skip_zeroing(rig->heap, rig->node_kind + 1));
	ASSERT_OK(kgc_skip_zeroing(rig->heap, KGC_KIND_POINTER_FREE));
	ASSERT_OK(kgc_set_hooks(rig->heap, &self->hooks, 0));
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 1000; i++) {
			object = kgc_alloc(rig->thread, KGC_KIND_POINTER_FREE, 64);
			CHECK(object);
			dirty += object[32] == 1;
			memset(object, 1, 64);
		}
		ASSERT_OK(kgc_collect(rig->thread, KGC_PAUSE_YOUNG, 0));
	}
	EXPECT_GT(dirty, 0);
}

TEST(objects_lie_in_the_range_that_was_reserved)
{
	struct rig rig;

	rig_configure(&rig, &(struct kgc_config){ .reserve = 64 * MIB }, KGC_THREAD_PRECISE);
	EXPECT_EQ(64 * MIB, kgc_heap_reserved(rig.heap));
	EXPECT_LT((uintptr_t)new_node(&rig, 0) - (uintptr_t)kgc_heap_base(rig.heap), 64 * MIB);
	rig_close(&rig);
}

TEST_HARNESS_MAIN
