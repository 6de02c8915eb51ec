// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A new address space has a working heap however it was made, and leaves its parent's alone. */
#include "libgc/lib/companion.h"

#include <linux/sched.h>
#include <kselftest_harness.h>

static pid_t (*split)(void);
static bool tracks;

static pid_t clone_sharing_files(void)
{
	return syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
}

static pid_t clone3_with(__u64 flags)
{
	struct clone_args args = { .flags = flags, .exit_signal = SIGCHLD };

	return syscall(SYS_clone3, &args, sizeof(args));
}

static pid_t bare_clone3(void)
{
	return clone3_with(0);
}

static pid_t clone3_as_init(void)
{
	return clone3_with(CLONE_NEWPID);
}

/* Containers refuse clone3, and only root gets a PID namespace. */
static bool choose(pid_t (*way)(void))
{
	pid_t child;

	split = way;
	tracks = running_on_kgc() && machine_tracks_writes();
	if (way != bare_clone3 && way != clone3_as_init)
		return true;
	child = way();
	if (!child)
		_exit(0);
	return !reap(child);
}

static void start(void)
{
	transcript_log_pauses();
	GC_set_handle_fork(1);
	ledger_open();
}

/* The sides take turns at this, so that each reads only its own pauses. */
static void go_on(void)
{
	transcript_skip();
	ledger_exercise();
	CHECK(!tracks || ledger_was_tracked());
}

static void in_child(void (*body)(void))
{
	CHECK_CHILD(split())
		body();
}

STATELESS_FIXTURE(any_way);

FIXTURE_VARIANT(any_way)
{
	pid_t (*split)(void);
};

/* clang-format off */
FIXTURE_VARIANT_ADD(any_way, fork) { fork };
FIXTURE_VARIANT_ADD(any_way, fork_without_handlers) { _Fork };
FIXTURE_VARIANT_ADD(any_way, clone) { bare_clone };
FIXTURE_VARIANT_ADD(any_way, clone_sharing_files) { clone_sharing_files };
FIXTURE_VARIANT_ADD(any_way, clone3) { bare_clone3 };
FIXTURE_VARIANT_ADD(any_way, clone3_as_init) { clone3_as_init };
/* clang-format on */

FIXTURE_SETUP(any_way)
{
	if (!choose(variant->split))
		SKIP(return, "this process may not clone in that way");
}

/* Each side has stores that no pause has seen while the other one collects. */
SCENARIO_F(any_way, both_sides_keep_their_objects_and_their_young_pauses)
{
	sem_t *parent_went_on = baton_new();
	pid_t child;

	start();
	ledger_age();
	child = split();
	if (!child) {
		baton_take(parent_went_on);
		go_on();
		_exit(0);
	}
	go_on();
	ledger_rewrite();
	sem_post(parent_went_on);
	CHECK_OP(reap(child), ==, 0);
	go_on();
}

static void have_a_child(void)
{
	ledger_rewrite();
	in_child(go_on);
	go_on();
}

static void start_and_have_a_child(void)
{
	start();
	ledger_age();
	have_a_child();
}

SCENARIO_IF(child_with_the_same_pid_as_its_parent_has_its_own_heap, choose(clone3_as_init),
	    "needs root, for a PID namespace")
{
	in_child(start_and_have_a_child);
}

static void *first_object;

static void first_collect(void)
{
	GC_gcollect();
	go_on();
}

static void first_free(void)
{
	GC_free(first_object);
	go_on();
}

static void first_grow(void)
{
	char *large = GC_malloc_atomic(3 * MIB);

	CHECK(large);
	large[0] = 1;
	large[3 * MIB - 1] = 1;
	go_on();
}

static void first_fork(void)
{
	split = fork;
	in_child(go_on);
	go_on();
}

static void first_clone(void)
{
	in_child(go_on);
	go_on();
}

SCENARIO(clone_is_noticed_whatever_the_child_does_first)
{
	choose(bare_clone);
	start();
	first_object = GC_malloc(8 * KIB);
	ledger_age();
	in_child(first_collect);
	in_child(first_free);
	in_child(first_grow);
	in_child(first_fork);
	in_child(first_clone);
	go_on();
}

static void age_and_go_on(void)
{
	ledger_age();
	go_on();
}

SCENARIO(clone_may_come_before_the_first_pause)
{
	choose(bare_clone);
	start();
	in_child(age_and_go_on);
	age_and_go_on();
}

STATELESS_FIXTURE(handlers);

FIXTURE_VARIANT(handlers)
{
	pid_t (*split)(void);
};

/* clang-format off */
FIXTURE_VARIANT_ADD(handlers, run) { fork };
FIXTURE_VARIANT_ADD(handlers, skipped) { bare_clone };
/* clang-format on */

FIXTURE_SETUP(handlers)
{
	choose(variant->split);
}

static void *idle_with_a_tree(void *blocking)
{
	struct tree *held = tree(5);

	if (blocking)
		GC_do_blocking(await_turn, NULL);
	else
		await_turn(NULL);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
	return NULL;
}

SCENARIO_F(handlers, child_does_not_wait_for_the_threads_of_its_parent)
{
	pthread_t threads[2];

	start();
	ledger_age();
	for (long i = 0; i < 2; i++) {
		CHECK(!pthread_create(&threads[i], NULL, idle_with_a_tree, (void *)i));
		baton_take(ready);
		await_sleep_of(tid);
	}
	in_child(go_on);
	go_on();
	for (int i = 0; i < 2; i++)
		sem_post(go);
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

/* The thread is made behind the collector's back, so that it is the first to call it. */
#undef pthread_create
#undef pthread_join

static void *register_and_go_on(void *unused)
{
	struct GC_stack_base base;

	CHECK(!GC_get_stack_base(&base) && !GC_register_my_thread(&base));
	go_on();
	GC_unregister_my_thread();
	return NULL;
}

static void let_a_new_thread_go_first(void)
{
	struct tree *held = first_object;

	first_object = NULL;
	run_thread(register_and_go_on, NULL);
	go_on();
	collect();
	CHECK_OP(alive(), ==, 1);
	CHECK_OP(tree_count(held), ==, TREE_NODES(5));
}

static NOINLINE void plant_first_object(void)
{
	first_object = watch(tree(5));
}

SCENARIO_F(handlers, new_thread_of_the_child_may_be_the_first_to_call)
{
	setenv("GC_MARKERS", "1", 1);
	start();
	GC_allow_register_threads();
	plant_first_object();
	ledger_age();
	in_child(let_a_new_thread_go_first);
	go_on();
}

static void outlast_the_cycle(void)
{
	go_on();
	finish_cycle();
	ledger_churn(2);
	ledger_check();
	ledger_check_history();
}

SCENARIO_F(handlers, both_sides_go_on_while_helpers_mark_or_sweep)
{
	setenv("GC_MARKERS", "2", 1);
	start();
	GC_start_mark_threads();
	GC_enable_incremental();
	ledger_add_history(2 * MIB);
	ledger_age();

	GC_start_incremental_collection();
	in_child(outlast_the_cycle);
	outlast_the_cycle();

	/* The sweep begins as the cycle's last pause ends. */
	GC_start_incremental_collection();
	finish_cycle();
	in_child(outlast_the_cycle);
	outlast_the_cycle();
}

TEST_HARNESS_MAIN
