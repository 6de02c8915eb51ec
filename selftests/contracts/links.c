// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Disappearing links. */
#include "lib/contract.h"

#include <linux/seccomp.h>

static void *volatile kept[MANY];

static int link_to(GC_hidden_pointer *link, void *object)
{
	*link = GC_HIDE_POINTER(object);
	return GC_general_register_disappearing_link((void **)link, object);
}

static int uncleared(const GC_hidden_pointer *links)
{
	int count = 0;

	for (int i = 0; i < MANY; i++)
		count += !!links[i];
	return count;
}

TEST(links_are_cleared_wherever_they_lie)
{
	static GC_hidden_pointer in_data[MANY];
	GC_hidden_pointer on_stack[MANY];
	GC_hidden_pointer *places[] = {
		in_data,
		on_stack,
		malloc(sizeof(in_data)),
		GC_malloc(sizeof(in_data)),
		GC_malloc_atomic(sizeof(in_data)),
		GC_malloc_uncollectable(sizeof(in_data)),
	};

	for (int i = 0; i < MANY; i++) {
		kept[i] = blob();
		for (size_t p = 0; p < ARRAY_SIZE(places); p++)
			ASSERT_EQ(GC_SUCCESS, link_to(&places[p][i], kept[i]));
	}
	survivors();
	for (size_t p = 0; p < ARRAY_SIZE(places); p++)
		EXPECT_EQ(MANY, uncleared(places[p]));
	memset((void *)kept, 0, sizeof(kept));
	survivors();
	for (size_t p = 0; p < ARRAY_SIZE(places); p++)
		EXPECT_LE(uncleared(places[p]), FEW);
}

TEST(young_collection_clears_links_in_an_old_holder)
{
	GC_hidden_pointer *links = GC_malloc_atomic(MANY * sizeof(*links));
	int registered = 0;

	churn(3);
	for (int i = 0; i < MANY; i++)
		link_to(&links[i], GC_malloc(16));
	churn(2);
	EXPECT_LE(uncleared(links), FEW);
	for (int i = 0; i < MANY; i++)
		registered += GC_unregister_disappearing_link((void **)&links[i]);
	EXPECT_EQ(uncleared(links), registered);
}

TEST(link_goes_with_its_holder)
{
	GC_hidden_pointer *holders = malloc(MANY * sizeof(*holders));
	int registered = 0;

	kept[0] = blob();
	for (int i = 0; i < MANY; i++) {
		GC_hidden_pointer *holder = GC_malloc_atomic(16);

		holders[i] = GC_HIDE_POINTER(holder);
		link_to(holder, kept[0]);
	}
	survivors();
	for (int i = 0; i < MANY; i++)
		registered += GC_unregister_disappearing_link(GC_REVEAL_POINTER(holders[i]));
	EXPECT_LE(registered, FEW);
}

TEST(last_registration_wins)
{
	GC_hidden_pointer *links = malloc(MANY * sizeof(*links));

	for (int i = 0; i < MANY; i++) {
		ASSERT_EQ(GC_SUCCESS, link_to(&links[i], kept[i] = blob()));
		if (i == MANY / 2)
			collect();
	}
	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(GC_DUPLICATE, link_to(&links[i], kept[i] = GC_malloc(16)));
	EXPECT_LE(survivors(), FEW);
	EXPECT_EQ(MANY, uncleared(links));
}

TEST(unregistered_link_is_left_alone)
{
	GC_hidden_pointer *links = anonymous(4096);

	for (int i = 0; i < MANY; i++)
		link_to(&links[i], kept[i] = blob());
	collect();
	for (int i = 0; i < MANY; i++) {
		ASSERT_EQ(1, GC_unregister_disappearing_link((void **)&links[i]));
		ASSERT_EQ(0, GC_unregister_disappearing_link((void **)&links[i]));
		kept[i] = NULL;
	}
	mprotect(links, 4096, PROT_READ);
	EXPECT_LE(survivors(), FEW);
	EXPECT_EQ(MANY, uncleared(links));
}

TEST(moved_link_is_cleared_at_its_new_place)
{
	void **from = GC_malloc_atomic(MANY * 8), **to = GC_malloc_atomic(MANY * 8);

	for (int i = 0; i < MANY; i++)
		link_to((GC_hidden_pointer *)&from[i], kept[i] = blob());
	EXPECT_EQ(GC_SUCCESS, GC_move_disappearing_link(from, from));
	EXPECT_EQ(GC_DUPLICATE, GC_move_disappearing_link(from, from + 1));
	EXPECT_EQ(GC_NOT_FOUND, GC_move_disappearing_link(to, from));
	EXPECT_EQ(GC_NOT_FOUND, GC_move_long_link(from, to));
	churn(3);
	for (int i = 0; i < MANY; i++) {
		to[i] = from[i];
		ASSERT_EQ(GC_SUCCESS, GC_move_disappearing_link(&from[i], &to[i]));
		kept[i] = NULL;
	}
	survivors();
	EXPECT_EQ(MANY, uncleared((GC_hidden_pointer *)from));
	EXPECT_LE(uncleared((GC_hidden_pointer *)to), FEW);
}

static int resurrected;

static void resurrect(void *object, void *data)
{
	kept[resurrected++] = object;
}

TEST(long_link_outlasts_resurrection)
{
	GC_hidden_pointer *links = malloc(MANY * sizeof(*links));

	for (int i = 0; i < MANY; i++) {
		void *object = blob();

		links[i] = GC_HIDE_POINTER(object);
		ASSERT_EQ(GC_SUCCESS, GC_register_long_link((void **)&links[i], object));
		GC_register_finalizer(object, resurrect, NULL, NULL, NULL);
	}
	EXPECT_LE(survivors(), FEW);
	EXPECT_EQ(MANY, uncleared(links));
	memset((void *)kept, 0, sizeof(kept));
	survivors();
	EXPECT_LE(uncleared(links), FEW);
}

TEST(link_breaks_a_finalization_cycle)
{
	for (int i = 0; i < MANY; i++) {
		void **object = GC_malloc(16);

		object[1] = object;
		ASSERT_EQ(GC_SUCCESS, GC_register_disappearing_link(&object[1]));
		GC_register_finalizer(object, resurrect, NULL, NULL, NULL);
	}
	survivors();
	EXPECT_GE(resurrected, MANY - FEW);
}

static void *identity(void *data)
{
	return data;
}

static void link_and_move(void **slots)
{
	for (int i = 0; i < MANY; i++) {
		GC_general_register_disappearing_link(&slots[i], kept[0]);
		GC_move_disappearing_link(&slots[i], &slots[MANY + i]);
		GC_call_with_alloc_lock(identity, NULL);
		GC_unregister_disappearing_link(&slots[MANY + i]);
	}
}

TEST(links_and_the_lock_cost_no_system_call)
{
	EXPECT_CHILD(fork()) {
		void **slots = GC_malloc_atomic(2 * MANY * sizeof(*slots));

		kept[0] = blob();
		link_and_move(slots);
		/* From here on, any call but read, write and exit is fatal. */
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
			_exit(1);
		for (int round = 0; round < 100; round++)
			link_and_move(slots);
		syscall(SYS_exit, 0);
	}
}

TEST_HARNESS_MAIN
