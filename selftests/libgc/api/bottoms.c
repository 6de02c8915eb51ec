// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A pause lets the program say where its stacks are, with a root callback or a corrector. */
#include "libgc/lib/companion.h"

#include <ucontext.h>
#include <kselftest_harness.h>

#define STACK_SIZE (256 * KIB)
#define GUARD (64 * KIB)
#define NR_FIBERS 3

/* Debian 12 has these neither in its headers nor in its library. */
typedef void (*corrector_fn)(void **sp, void *pthread_id);
void GC_set_sp_corrector(corrector_fn corrector);
#pragma weak GC_set_sp_corrector
corrector_fn GC_get_sp_corrector(void);
#pragma weak GC_get_sp_corrector

static bool on_second_thread, restores;
static pthread_t holder;

/* Lets pauses happen, on this thread if it is the main one. */
static void undergo_pauses(void)
{
	if (!on_second_thread) {
		survivors();
		return;
	}
	await_turn(NULL);
}

static void run_holder(void *(*body)(void *unused), int rounds)
{
	if (!on_second_thread) {
		body(NULL);
		return;
	}
	CHECK(!pthread_create(&holder, NULL, body, NULL));
	while (rounds--) {
		baton_take(ready);
		survivors();
		sem_post(go);
	}
	CHECK(!pthread_join(holder, NULL));
}

static void start(void)
{
	setenv("KGC_NURSERY", "128K", 1);
	GC_INIT();
	/* Boehm's collector otherwise paces itself by the distance to a stale bottom. */
	GC_allow_register_threads();
}

static NOINLINE void make_blobs(void *volatile *blobs)
{
	GC_disable();
	for (int i = 0; i < MANY; i++)
		blobs[i] = blob();
	GC_enable();
}

static void check_blobs(void *volatile *blobs)
{
	CHECK_OP(alive(), >=, MANY);
	for (int i = 0; i < MANY; i++)
		CHECK(blob_intact(blobs[i]));
}

static void hold_blobs(void)
{
	void *volatile blobs[MANY];

	make_blobs(blobs);
	undergo_pauses();
	check_blobs(blobs);
}

static GC_push_other_roots_proc previous;
static struct GC_stack_base own_bottom, fiber_bottom;
static void *handle, *own_top;

/* As in Crystal, switching fibers tells the collector nothing. */
static void announce_fiber(void)
{
	bool on_fiber = fiber_bottom.mem_base;

	if (on_fiber) {
		GC_push_all_eager(own_top, own_bottom.mem_base);
		GC_set_stackbottom(handle, &fiber_bottom);
	} else if (handle) {
		GC_set_stackbottom(handle, &own_bottom);
	}
	if (previous)
		previous();
	if (on_fiber && restores)
		GC_set_stackbottom(handle, &own_bottom);
}

static void run_fiber(char *stack)
{
	ucontext_t caller, fiber;

	CHECK(!mprotect(stack, STACK_SIZE, PROT_READ | PROT_WRITE) && !getcontext(&fiber));
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	fiber.uc_link = &caller;
	makecontext(&fiber, hold_blobs, 0);
	own_top = &caller;
	fiber_bottom.mem_base = stack + STACK_SIZE;
	swapcontext(&caller, &fiber);
	fiber_bottom.mem_base = NULL;
	own_top = NULL;
	CHECK(!mprotect(stack, STACK_SIZE, PROT_NONE));
}

/* The bottom of the last pause is first above the stack in use, and then below it. */
static void *visit_fibers(void *unused)
{
	static const int order[NR_FIBERS] = { 1, 0, 2 };
	char *stacks = mmap(NULL, NR_FIBERS * (GUARD + STACK_SIZE), PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct tree *held = tree(5);

	CHECK(stacks != MAP_FAILED);
	handle = GC_get_my_stackbottom(&own_bottom);
	for (int i = 0; i < NR_FIBERS; i++)
		run_fiber(stacks + order[i] * (GUARD + STACK_SIZE) + GUARD);
	hold_blobs();
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	handle = NULL;
	return NULL;
}

static void announce_in_the_callback(void)
{
	start();
	previous = GC_get_push_other_roots();
	GC_set_push_other_roots(announce_fiber);
	run_holder(visit_fibers, NR_FIBERS + 1);
}

/* clang-format off */
VARYING(stack, on_second_thread);
FIXTURE_VARIANT_ADD(stack, of_collecting_thread) { false };
FIXTURE_VARIANT_ADD(stack, of_stopped_thread) { true };
/* clang-format on */

TEST_F(stack, root_callback_may_set_the_bottom)
{
	EXPECT_EQ(0, scenario_run(announce_in_the_callback));
}

TEST_F(stack, root_callback_may_restore_the_bottom_after_the_previous_callback)
{
	restores = true;
	EXPECT_EQ(0, scenario_run(announce_in_the_callback));
}

static pthread_t corrected;
static void *corrected_sp;
static int calls_for_it, calls_for_others;

static void correct(void **sp, void *id)
{
	if (!pthread_equal((pthread_t)id, corrected)) {
		calls_for_others++;
		return;
	}
	calls_for_it++;
	CHECK(*sp && *sp < own_bottom.mem_base);
	if (corrected_sp)
		*sp = corrected_sp;
}

static void correct_this_thread(void)
{
	GC_get_my_stackbottom(&own_bottom);
	corrected = pthread_self();
	CHECK(!GC_get_sp_corrector());
	GC_set_sp_corrector(correct);
	CHECK(GC_get_sp_corrector() == correct);
}

static void stop_correcting(void)
{
	GC_set_sp_corrector(NULL);
	CHECK(calls_for_it);
	CHECK_OP(calls_for_others, ==, on_second_thread ? calls_for_it : 0);
}

/* Leaves the blobs deeper in the dead part of the stack than any pause or handler reaches. */
static NOINLINE void bury_blobs(void)
{
	void *volatile area[STACK_SIZE / sizeof(void *)];

	corrected_sp = (void *)area;
	make_blobs(area);
}

static void *widen(void *unused)
{
	correct_this_thread();
	bury_blobs();
	undergo_pauses();
	check_blobs(corrected_sp);
	stop_correcting();
	return NULL;
}

SCENARIO_F(stack, corrector_may_add_to_what_is_scanned)
{
	start();
	CHECK(GC_set_sp_corrector);
	run_holder(widen, 1);
}

static NOINLINE void hold_blobs_in_vain(void)
{
	void *volatile blobs[MANY];

	make_blobs(blobs);
	corrected_sp = __builtin_frame_address(0);
	undergo_pauses();
	CHECK_OP(alive(), <=, FEW);
}

static void *narrow(void *unused)
{
	struct tree *volatile held = tree(5);

	correct_this_thread();
	hold_blobs_in_vain();
	stop_correcting();
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

SCENARIO_F(stack, corrector_may_take_from_what_is_scanned)
{
	start();
	CHECK(GC_set_sp_corrector);
	run_holder(narrow, 1);
}

TEST_HARNESS_MAIN
