// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A program with one thread keeps one, and loses neither short pauses nor its memory by that. */
#include "libgc/lib/scenario.h"

#include <kselftest_harness.h>

#define NR_BUFFERS 48
/* A collector may keep this much free memory at hand. */
#define SPARE (20 * MIB)

static void *volatile buffers[NR_BUFFERS];

static long threads(void)
{
	return proc_status("Threads");
}

/* With enough to mark that helpers would pay. */
static void start(void)
{
	transcript_log_pauses();
	GC_set_handle_fork(1);
	ledger_open();
	ledger_add_history(MIB);
	buffers[0] = tree(13);
	ledger_age();
}

static void collect_in_every_way(void)
{
	ledger_exercise();
	GC_gcollect();
	GC_enable_incremental();
	GC_start_incremental_collection();
	ledger_exercise();
	finish_cycle();
	GC_gcollect_and_unmap();
	ledger_check_history();
}

SCENARIO(collections_start_no_thread)
{
	start();
	collect_in_every_way();
	CHECK_OP(threads(), ==, 1);
}

static void enter_user_namespace(void)
{
	CHECK(!unshare(CLONE_NEWUSER));
}

SCENARIO_IF(program_can_enter_a_user_namespace_after_collecting,
	    !scenario_run(enter_user_namespace), "this process may not make a user namespace")
{
	start();
	GC_gcollect();
	enter_user_namespace();
	ledger_exercise();
}

static void *work_beside_main(void *unused)
{
	collect_in_every_way();
	CHECK_OP(threads(), ==, 2);
	return NULL;
}

SCENARIO(one_marker_means_no_thread_even_beside_the_programs_own)
{
	setenv("GC_MARKERS", "1", 1);
	start();
	GC_start_mark_threads();
	GC_allow_register_threads();
	run_thread(work_beside_main, NULL);
}

static void start_by_call(void)
{
	start();
	GC_start_mark_threads();
}

static void start_by_allowing_threads(void)
{
	start();
	GC_allow_register_threads();
}

static void start_by_creating_a_thread(void)
{
	start();
	run_thread(return_null, NULL);
}

static void start_by_variable(void)
{
	setenv("GC_MARKERS", "2", 1);
	start();
}

static void (*start_with_helpers)(void);

STATELESS_FIXTURE(asked);

FIXTURE_VARIANT(asked)
{
	void (*start)(void);
};

/* clang-format off */
FIXTURE_VARIANT_ADD(asked, by_call) { start_by_call };
FIXTURE_VARIANT_ADD(asked, by_allowing_threads) { start_by_allowing_threads };
FIXTURE_VARIANT_ADD(asked, by_creating_a_thread) { start_by_creating_a_thread };
FIXTURE_VARIANT_ADD(asked, by_variable) { start_by_variable };
/* clang-format on */

FIXTURE_SETUP(asked)
{
	cpu_set_t cpus;

	if (on_module())
		SKIP(return, "the module's helpers are kthreads");
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) < 2)
		SKIP(return, "needs two CPUs");
	start_with_helpers = variant->start;
}

SCENARIO_F(asked, helpers_start_and_a_forked_child_is_alone_again)
{
	start_with_helpers();
	collect_in_every_way();
	CHECK_OP(threads(), >, 1);
	CHECK_CHILD(fork()) {
		CHECK_OP(threads(), ==, 1);
		/* The variable speaks for the child as well. */
		if (!getenv("GC_MARKERS")) {
			collect_in_every_way();
			CHECK_OP(threads(), ==, 1);
		}
	}
}

SCENARIO_IF(cycles_end_in_a_remark_without_a_thread, running_on_kgc() && machine_tracks_writes(),
	    "there are no cycles without kgc and dirty bits")
{
	setenv("KGC_CONCURRENT", "always", 1);
	start();
	transcript_skip();
	while (transcript_count(" remark (") < 2) {
		ledger_exercise();
		CHECK_OP(transcript_count(" full ("), ==, 0);
	}
	ledger_exercise();
	ledger_check_history();
	CHECK_OP(threads(), ==, 1);
}

static NOINLINE void drop_old_blobs(void)
{
	void **blobs = GC_malloc(MANY * sizeof(*blobs));

	buffers[1] = blobs;
	for (int i = 0; i < MANY; i++)
		blobs[i] = blob();
	ledger_age();
	explicit_bzero(blobs, MANY * sizeof(*blobs));
}

SCENARIO_IF(collecting_a_little_finishes_a_cycle_without_allocation, machine_tracks_writes(),
	    "there are no cycles without dirty bits")
{
	setenv("GC_MARKERS", "1", 1);
	start();
	drop_old_blobs();
	GC_enable_incremental();
	scrub();
	transcript_skip();
	/* The first may only finish a cycle that began while the blobs lived. */
	for (int cycle = 0; cycle < 2; cycle++) {
		GC_start_incremental_collection();
		finish_cycle();
	}
	CHECK_OP(alive(), <=, FEW);
	CHECK_OP(transcript_count(" full ("), ==, 0);
	CHECK_OP(threads(), ==, 1);
	ledger_check_history();
}

/* With the module a chunk is in memory untouched, and a guest's page faults are dear. */
static NOINLINE void fill_and_drop_buffers(void)
{
	GC_disable();
	for (int i = 0; i < NR_BUFFERS; i++) {
		buffers[i] = GC_malloc_atomic(MIB - 64);
		CHECK(buffers[i]);
		if (!on_module())
			memset(buffers[i], 1, MIB - 64);
	}
	GC_enable();
	GC_gcollect();
	for (int i = 0; i < NR_BUFFERS; i++)
		buffers[i] = NULL;
}

static bool has_shrunk(long resident_kib)
{
	return GC_get_heap_size() <= SPARE && proc_status("VmRSS") <= resident_kib + SPARE / KIB;
}

SCENARIO(requested_collection_gives_memory_back_at_once)
{
	long resident_kib = proc_status("VmRSS");

	GC_INIT();
	fill_and_drop_buffers();
	collect();
	CHECK_OP(GC_get_heap_size(), <=, SPARE);
	CHECK(has_shrunk(resident_kib));
	CHECK_OP(threads(), ==, 1);
}

SCENARIO(pauses_give_memory_back_in_time)
{
	long resident_kib = proc_status("VmRSS");

	setenv("KGC_NURSERY", "128K", 1);
	setenv("KGC_CONCURRENT", "always", 1);
	GC_INIT();
	fill_and_drop_buffers();
	scrub();
	while (!has_shrunk(resident_kib)) {
		ledger_churn(1);
		usleep(20000);
	}
	CHECK_OP(threads(), ==, 1);
}

TEST_HARNESS_MAIN
