// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Precise roots that hold tagged pointers beside immediates, in a heap that moves objects. */
#include "api.h"

/* A pointer ends in binary 01. Anything else is an immediate, even if it looks like an address. */
#define MASK 3UL
#define TAG 1UL

enum place {
	IN_RANGE,
	IN_HANDLES,
	IN_GROUP,
	IN_UNIT,
};

FIXTURE(tags)
{
	struct rig rig;
	uintptr_t words[2];
	uintptr_t *pointer, *immediate;
};
RIG_TEARDOWN(tags);

FIXTURE_VARIANT(tags)
{
	enum place place;
};

FIXTURE_VARIANT_ADD(tags, range){ IN_RANGE };
FIXTURE_VARIANT_ADD(tags, handles){ IN_HANDLES };
FIXTURE_VARIANT_ADD(tags, group){ IN_GROUP };
FIXTURE_VARIANT_ADD(tags, unit){ IN_UNIT };

FIXTURE_SETUP(tags)
{
	static const uint32_t offsets[] = { 2, 0, sizeof(uintptr_t) };
	uintptr_t *start = self->words, *end = start + 2;
	struct kgc_heap *heap;

	rig_configure(&self->rig,
		      &(struct kgc_config){
			      .flags = KGC_HEAP_MOVING, .root_tag_mask = MASK, .root_tag = TAG },
		      KGC_THREAD_PRECISE);
	heap = self->rig.heap;
	self->pointer = &self->words[0];
	self->immediate = &self->words[1];
	switch (variant->place) {
	case IN_RANGE:
		CHECK(!kgc_add_roots(heap, start, end, KGC_RANGE_PRECISE));
		break;
	case IN_HANDLES:
		self->pointer = (uintptr_t *)kgc_handle_new(heap, NULL);
		self->immediate = (uintptr_t *)kgc_handle_new(heap, NULL);
		break;
	case IN_GROUP:
		CHECK(!kgc_add_metadata(heap,
					&(struct kgc_metadata){ .start = start, .end = end }));
		break;
	case IN_UNIT:
		CHECK(!kgc_add_code(heap, &(struct kgc_code){ .start = start,
							      .end = end,
							      .offsets = offsets }));
		break;
	}
}

static bool only_the_pointer_moves(FIXTURE_DATA(tags) * self)
{
	uintptr_t address = (uintptr_t)new_node(&self->rig, 7);

	*self->pointer = address | TAG;
	*self->immediate = address;
	collect(&self->rig, KGC_PAUSE_YOUNG);
	return *self->immediate == address && *self->pointer != (address | TAG) &&
	       (*self->pointer & MASK) == TAG &&
	       ((struct node *)(*self->pointer - TAG))->value == 7;
}

TEST_F(tags, pointer_follows_its_object_and_immediate_stays)
{
	EXPECT_TRUE(only_the_pointer_moves(self));
}

#ifndef __SANITIZE_THREAD__
TEST_F(tags, child_of_a_fork_keeps_the_rule)
{
	EXPECT_CHILD(fork())
		_exit(!only_the_pointer_moves(self));
}
#endif

static int count_record(const struct kgc_walk_record *record, void *count)
{
	++*(int *)count;
	return 0;
}

TEST_F(tags, immediate_keeps_nothing_alive)
{
	struct node *node = new_node(&self->rig, 0);
	void *const *weak = kgc_weak_handle_new(self->rig.heap, node, 0);
	int records = 0;

	*self->immediate = (uintptr_t)node;
	ASSERT_OK(
		kgc_heap_walk(self->rig.thread, KGC_WALK_FROM_ROOTS, NULL, count_record, &records));
	EXPECT_EQ(0, records);
	collect(&self->rig, KGC_PAUSE_FULL);
	EXPECT_EQ(NULL, *weak);
}

static bool any(const void *object, const void *key)
{
	return true;
}

TEST_F(tags, weak_set_keeps_its_table)
{
	struct kgc_weak_set *set = kgc_weak_set_new(self->rig.heap);

	*self->pointer = (uintptr_t)kgc_weak_set_add(self->rig.thread, set, 1, any,
						     new_node(&self->rig, 0)) |
			 TAG;
	collect(&self->rig, KGC_PAUSE_YOUNG);
	EXPECT_EQ(*self->pointer - TAG,
		  (uintptr_t)kgc_weak_set_find(self->rig.heap, set, 1, any, NULL));
}

TEST_HARNESS_MAIN
