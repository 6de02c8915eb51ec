// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each side of a fork has a heap of its own, and a process may lose its descriptors. */
#include "libgc/lib/client.h"

#include <spawn.h>
#include <sys/fsuid.h>
#include <kselftest_harness.h>

#define SLOTS 64
#define DEPTH 6
#define QUOTA (96 * MIB)
#define QUOTA_PATH "/sys/module/kgc/parameters/user_bytes"

static struct tree **forest;
static long *generation;
static bool stop;

static void replant(void)
{
	for (int i = 0; i < SLOTS; i++)
		forest[i] = tree(DEPTH);
}

static bool forest_intact(void)
{
	for (int i = 0; i < SLOTS; i++)
		if (tree_count(__atomic_load_n(&forest[i], __ATOMIC_ACQUIRE)) != TREE_NODES(DEPTH))
			return false;
	return true;
}

/* Leaves young trees that only an old array points at, and that only a dirty bit tells of. */
static void plant(void)
{
	forest = GC_malloc(SLOTS * sizeof(*forest));
	generation = GC_malloc_atomic(sizeof(*generation));
	*generation = 0;
	churn(3);
	replant();
}

static bool thrives(long as)
{
	*generation = as;
	churn(2);
	if (!forest_intact())
		return false;
	replant();
	survivors();
	return forest_intact() && *generation == as;
}

static void *keep_replanting(void *unused)
{
	for (unsigned int i = 0; !__atomic_load_n(&stop, __ATOMIC_RELAXED); i++)
		__atomic_store_n(&forest[i % SLOTS], tree(DEPTH), __ATOMIC_RELEASE);
	return NULL;
}

TEST(both_sides_go_on_while_other_threads_allocate)
{
	pthread_t threads[2];

	plant();
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, keep_replanting, NULL));
	for (int round = 1; round <= 8; round++) {
		ASSERT_CHILD(fork())
			_exit(!thrives(round));
		ASSERT_EQ(0, *generation);
		ASSERT_TRUE(forest_intact());
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

TEST(child_leaves_the_dirty_bits_of_its_parent)
{
	plant();
	ASSERT_CHILD(fork())
		_exit(!thrives(1));
	EXPECT_TRUE(thrives(0));
}

static void *thrive(void *unused)
{
	return (void *)thrives(2);
}

static void *fork_and_start_a_thread(void *unused)
{
	int pid = fork();
	pthread_t thread;
	void *thrived;

	if (pid)
		return (void *)(long)reap(pid);
	_exit(pthread_create(&thread, NULL, thrive, NULL) || pthread_join(thread, &thrived) ||
	      !thrived || !thrives(1));
}

TEST(any_thread_can_fork_and_the_child_can_start_threads)
{
	pthread_t thread;
	void *status;

	plant();
	ASSERT_EQ(0, pthread_create(&thread, NULL, fork_and_start_a_thread, NULL));
	pthread_join(thread, &status);
	EXPECT_EQ(NULL, status);
}

TEST(grandchild_outlives_its_ancestors)
{
	int result[2], alive[2];
	char byte = 0;

	ASSERT_EQ(0, pipe(result));
	if (!fork()) {
		if (pipe(alive))
			_exit(1);
		plant();
		if (fork() || !thrives(1) || fork())
			_exit(0);
		close(alive[1]);
		byte = !read(alive[0], &byte, 1) && *generation == 1 && thrives(2);
		_exit(write(result[1], &byte, 1) != 1);
	}
	close(result[1]);
	EXPECT_EQ(1, read(result[0], &byte, 1));
	EXPECT_EQ(1, byte);
}

TEST(child_without_handlers_reads_the_heap_as_it_was)
{
	int changed[2], pid;
	char byte;

	plant();
	ASSERT_EQ(0, pipe(changed));
	pid = _Fork();
	if (!pid)
		_exit(read(changed[0], &byte, 1) != 1 || *generation || !forest_intact());
	EXPECT_TRUE(thrives(1));
	ASSERT_EQ(1, write(changed[1], "", 1));
	EXPECT_EQ(0, reap(pid));
}

TEST(handlers_can_be_called_by_hand)
{
	int pid;

	GC_set_handle_fork(-1);
	plant();
	GC_atfork_prepare();
	pid = fork();
	if (!pid) {
		GC_atfork_child();
		_exit(!thrives(1));
	}
	GC_atfork_parent();
	EXPECT_EQ(0, reap(pid));
	EXPECT_TRUE(thrives(0));
}

static bool clears_and_finalizes(void)
{
	memset(forest, 0, SLOTS * sizeof(*forest));
	return survivors() <= FEW && nr_finalized >= SLOTS - FEW;
}

TEST(child_inherits_links_and_finalizers)
{
	plant();
	for (int i = 0; i < SLOTS; i++) {
		GC_register_finalizer(watch(forest[i]), count_finalized, NULL, NULL, NULL);
		if (i == SLOTS / 2)
			collect();
	}
	EXPECT_CHILD(fork())
		_exit(!clears_and_finalizes());
	EXPECT_EQ(SLOTS, alive());
	EXPECT_TRUE(clears_and_finalizes());
}

/* Every fork drops the parent's mappings of the heap, or write-protects them, to copy it. */
static long faults_in_writing(char *area, size_t size)
{
	long before = count_faults();

	memset(area, 1, size);
	return count_faults() - before;
}

TEST(spawning_copies_nothing)
{
	char name[] = "true", *argv[] = { name, NULL };
	char *area = GC_malloc_atomic(32 * MIB);
	int pid;

	faults_in_writing(area, 32 * MIB);
	ASSERT_EQ(0, system("true"));
	ASSERT_EQ(0, posix_spawnp(&pid, name, NULL, NULL, argv, environ));
	ASSERT_EQ(0, reap(pid));
	pid = vfork();
	if (!pid)
		_exit(0);
	ASSERT_EQ(0, reap(pid));
	EXPECT_LT(faults_in_writing(area, 32 * MIB), 4);

	/* A real child does cost faults, for as long as it lives. */
	pid = fork();
	if (!pid)
		_exit(pause());
	EXPECT_GE(faults_in_writing(area, 32 * MIB), 4);
	ASSERT_EQ(0, kill(pid, SIGKILL));
	EXPECT_EQ(128 + SIGKILL, reap(pid));
}

static void fork_over_the_quota(void)
{
	int pid;

	if (seteuid(NOBODY))
		_exit(1);
	/* Root has no quota, but only root may open the device. */
	setfsuid(0);
	plant();
	GC_reachable_here(forest[0] = GC_malloc_atomic(QUOTA * 2 / 3));
	pid = fork();
	if (!pid)
		_exit(0);
	if (reap(pid))
		_exit(2);
	pid = fork();
	if (!pid) {
		memset(forest[0], 1, QUOTA * 2 / 3);
		_exit(0);
	}
	_exit(!reap(pid) || *(char *)forest[0] == 1);
}

TEST(child_that_cannot_have_its_copy_ends_and_says_so)
{
	char quota[32], old[32], text[512];

	if (!getenv("KGC_GUEST") || !on_module())
		SKIP(return, "lowers the module's quota, so it runs only in a guest");
	snprintf(quota, sizeof(quota), "%lu", QUOTA);
	ASSERT_TRUE(read_file(QUOTA_PATH, old, sizeof(old)) && write_file(QUOTA_PATH, quota));
	EXPECT_EQ(0, run_captured(fork_over_the_quota, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "has lost its heap"));
	EXPECT_TRUE(write_file(QUOTA_PATH, old));
}

TEST(program_may_close_every_descriptor)
{
	plant();
	for (int round = 0; round < 2; round++) {
		ASSERT_EQ(0, syscall(SYS_close_range, 3, ~0U, 0));
		EXPECT_TRUE(thrives(round));
	}
	EXPECT_CHILD(fork())
		_exit(syscall(SYS_close_range, 3, ~0U, 0) || !thrives(2));
}

TEST_HARNESS_MAIN
