// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Disclaim procedures, and their order against finalizers and links. */
#include "lib/contract.h"

#include <gc/gc_disclaim.h>
#include <gc/gc_inline.h>

#define OPEN 0x1234567
#define CLOSED 0x7654321

/* Boehm's collector shows free cells to the procedure too, and protects from tagged objects only. */
struct resource {
	GC_word tag;
	GC_word state;
	void *child;
};

static void *volatile kept[MANY];
static GC_hidden_pointer links[MANY];
static int kind, closed, wrong;

static int close_resource(void *object)
{
	struct resource *resource = object;

	if (GC_size(object) >= sizeof(*resource) && resource->state == OPEN) {
		resource->state = CLOSED;
		closed++;
	}
	return 0;
}

static void use_kind(int which, bool holding)
{
	GC_INIT();
	kind = which < 0 ? GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1) : which;
	GC_register_disclaim_proc(kind, close_resource, holding);
}

static struct resource *open_resource(void *child)
{
	struct resource *resource;

	if (kind == GC_I_NORMAL)
		resource = GC_malloc(sizeof(*resource));
	else if (kind == GC_I_PTRFREE)
		resource = GC_malloc_atomic(sizeof(*resource));
	else
		resource = GC_generic_malloc(sizeof(*resource), kind);
	*resource = (struct resource){ 1, OPEN, child };
	return resource;
}

/* Boehm's collector sweeps lazily, and a stop function makes it catch up. */
static int go_on(void)
{
	return 0;
}

static void collect_times(int times)
{
	while (times--) {
		scrub();
		GC_try_to_collect(go_on);
	}
}

static int links_left(void)
{
	int count = 0;

	for (int i = 0; i < MANY; i++)
		count += !!links[i];
	return count;
}

/* clang-format off */
STATELESS_FIXTURE(resources);
FIXTURE_VARIANT(resources) { int kind; bool holding; };
FIXTURE_VARIANT_ADD(resources, of_a_new_kind) { -1 };
FIXTURE_VARIANT_ADD(resources, that_hold) { -1, true };
FIXTURE_VARIANT_ADD(resources, normal) { GC_I_NORMAL };
FIXTURE_VARIANT_ADD(resources, pointer_free) { GC_I_PTRFREE };
FIXTURE_SETUP(resources) { use_kind(variant->kind, variant->holding); }
/* clang-format on */

TEST_F(resources, are_closed_once_and_only_when_dead)
{
	for (int i = 0; i < 2 * MANY; i++)
		kept[i % MANY] = open_resource(NULL);
	collect_times(4);
	EXPECT_GE(closed, MANY - FEW);
	EXPECT_LE(closed, MANY);
	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(OPEN, ((struct resource *)kept[i])->state);
}

static void use_resource(void *owner, void *unused)
{
	wrong += (*(struct resource **)owner)->state != OPEN;
	nr_finalized++;
}

TEST_F(resources, stay_open_while_a_finalizer_can_reach_them)
{
	GC_set_finalize_on_demand(1);
	for (int i = 0; i < MANY; i++) {
		void **owner = GC_malloc(8);

		*owner = open_resource(NULL);
		if (i % 2)
			GC_register_finalizer(owner, use_resource, NULL, NULL, NULL);
		else
			GC_register_finalizer_no_order(owner, use_resource, NULL, NULL, NULL);
	}
	collect_times(3);
	EXPECT_EQ(0, closed);
	EXPECT_GE(GC_invoke_finalizers(), MANY - FEW);
	EXPECT_EQ(0, wrong);
	collect_times(3);
	EXPECT_GE(closed, MANY - 2 * FEW);
}

TEST_F(resources, cannot_be_had_through_a_long_link_once_closed)
{
	for (int i = 0; i < MANY; i++) {
		void *resource = open_resource(NULL);

		links[i] = GC_HIDE_POINTER(resource);
		GC_register_long_link((void **)&links[i], resource);
	}
	collect_times(1);
	EXPECT_LE(links_left(), FEW);
	for (int i = 0; i < MANY; i++)
		if (links[i])
			ASSERT_EQ(OPEN, ((struct resource *)GC_REVEAL_POINTER(links[i]))->state);
}

TEST(cycle_is_closed_unless_it_holds)
{
	use_kind(-1, false);
	for (int i = 0; i < MANY; i++) {
		struct resource *first = open_resource(NULL);

		first->child = open_resource(first);
	}
	collect_times(2);
	EXPECT_GE(closed, 2 * (MANY - FEW));
}

static NOINLINE void open_holders(void)
{
	GC_disable();
	for (int i = 0; i < MANY; i++) {
		void *child = blob();

		GC_register_finalizer_no_order(child, count_finalized, NULL, NULL, NULL);
		open_resource(child);
	}
	GC_enable();
}

TEST(what_is_held_keeps_its_links_and_finalizer_until_the_holder_is_closed)
{
	use_kind(-1, true);
	open_holders();
	collect_times(1);
	EXPECT_EQ(MANY, alive());
	EXPECT_EQ(0, nr_finalized);
	collect_times(3);
	EXPECT_GE(closed, MANY - FEW);
	EXPECT_GE(nr_finalized, MANY - FEW);
}

static void check_order(void *object, void *data)
{
	struct resource *resource = object;

	wrong += resource->child && ((struct resource *)resource->child)->state != OPEN;
	resource->state = CLOSED;
	closed++;
}

TEST(finalized_chain_is_closed_from_its_head_with_a_closure_in_the_heap)
{
	GC_init_finalized_malloc();
	for (int i = 0; i < MANY; i++) {
		struct resource *head = NULL;

		for (int length = 0; length < 3; length++) {
			struct GC_finalizer_closure *closure = GC_malloc(sizeof(*closure));
			struct resource *resource;

			closure->proc = check_order;
			resource = GC_finalized_malloc(sizeof(*resource), closure);
			*resource = (struct resource){ 0, OPEN, head };
			head = resource;
		}
	}
	churn(2);
	collect_times(8);
	EXPECT_GE(closed, 3 * (MANY - FEW));
	EXPECT_EQ(0, wrong);
}

TEST_HARNESS_MAIN
