// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Forks, closed descriptors, and the library's own threads. */
#include "api.h"

#include <sys/eventfd.h>

static struct rig rig;
static bool finished;

/* ThreadSanitizer lets no child of a threaded process start threads. */
#ifndef __SANITIZE_THREAD__
static void *churn(void *flags)
{
	CHECK(kgc_attach(rig.heap, (uintptr_t)flags));
	while (!__atomic_load_n(&finished, __ATOMIC_RELAXED))
		make_garbage(&rig, KIB);
	return NULL;
}

TEST(parent_and_child_each_see_their_own_stores)
{
	struct node **old;
	pthread_t signalled, polling;

	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	old = new_old_node(&rig);
	ASSERT_EQ(0, pthread_create(&signalled, NULL, churn, NULL));
	ASSERT_EQ(0, pthread_create(&polling, NULL, churn, (void *)KGC_THREAD_POLLS));
	while (__atomic_load_n(&rig.status->collections, __ATOMIC_RELAXED) < 8)
		kgc_safepoint(rig.thread);
	for (int i = 0; i < 5; i++) {
		struct node *young = new_node(&rig, 1);
		void *const *weak = kgc_weak_handle_new(rig.heap, young, 0);

		(*old)->next = young;
		ASSERT_CHILD(fork()) {
			collect(&rig, KGC_PAUSE_YOUNG);
			CHECK(*weak);
			(*old)->value = 1;
			make_garbage(&rig, MIB);
			_exit(!store_is_seen(&rig, old));
		}
		collect(&rig, KGC_PAUSE_YOUNG);
		EXPECT_NE(NULL, *weak);
		EXPECT_EQ(0, (*old)->value);
	}
	__atomic_store_n(&finished, true, __ATOMIC_RELAXED);
	join_blocking(&rig, signalled);
	join_blocking(&rig, polling);
}

TEST(child_does_not_harvest_the_parents_cards)
{
	struct node **old, *young;
	void *const *weak;
	int go[2];
	pid_t child;

	/* A thread that is still starting at the fork would leave ASan's locks held in the child. */
	setenv("KGC_WORKERS", "1", 1);
	setenv("KGC_TRIM", "0", 1);
	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	old = new_old_node(&rig);
	ASSERT_EQ(0, pipe(go));
	child = fork();
	if (!child)
		_exit(read(go[0], &child, 1) != 1 || kgc_collect(rig.thread, KGC_PAUSE_YOUNG, 0));

	young = new_node(&rig, 1);
	weak = kgc_weak_handle_new(rig.heap, young, 0);
	(*old)->next = young;
	ASSERT_EQ(1, write(go[1], "", 1));
	ASSERT_EQ(0, reap(child));
	ASSERT_OK(kgc_collect(rig.thread, KGC_PAUSE_YOUNG, 0));
	EXPECT_NE(NULL, *weak);
}

TEST(child_signals_an_eventfd_of_its_own)
{
	struct kgc_finalizer finalizer = { .fn = finalize_nothing };
	struct pollfd ready = { .events = POLLIN };

	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	ready.fd = kgc_heap_eventfd(rig.heap);
	ASSERT_OK(kgc_set_finalizer(rig.heap, new_node(&rig, 0), &finalizer, NULL));
	EXPECT_CHILD(fork())
		_exit(kgc_collect(rig.thread, KGC_PAUSE_FULL, 0) || poll(&ready, 1, 0) != 1);
	EXPECT_EQ(0, poll(&ready, 1, 0));
}

TEST(own_threads_do_not_keep_the_process_alive)
{
	pid_t child = spawn();
	int status;

	if (!child) {
		setenv("KGC_ATTACH", "1", 1);
		setenv("KGC_DONATE", "1", 1);
		rig_up(&rig, 0, 0);
		collect(&rig, KGC_PAUSE_FULL);
		CHECK(count_own_threads() >= 2);
		pthread_exit(NULL);
	}
	ASSERT_TRUE(EVENTUALLY(waitpid(child, &status, WNOHANG)));
	EXPECT_EQ(0, status);
}
#endif

TEST(closed_descriptors_lose_no_store_and_touch_no_other_file)
{
	struct node **old, *young;
	void *const *weak;

	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	old = new_old_node(&rig);
	ASSERT_OK(kgc_heap_eventfd(rig.heap));
	ASSERT_OK(kgc_set_finalizer(rig.heap, new_node(&rig, 0),
				    &(struct kgc_finalizer){ .fn = finalize_nothing }, NULL));
	young = new_node(&rig, 1);
	weak = kgc_weak_handle_new(rig.heap, young, 0);
	(*old)->next = young;

	close_range(3, ~0U, 0);
	for (int fd = 3; fd < 16; fd++)
		CHECK(memfd_create("bystander", 0) == fd);
	ASSERT_OK(kgc_collect(rig.thread, KGC_PAUSE_YOUNG, 0));
	EXPECT_NE(NULL, *weak);
	make_garbage(&rig, MIB);
	EXPECT_TRUE(store_is_seen(&rig, old));

	(*old)->next = NULL;
	for (int i = 0; i < 20; i++)
		collect(&rig, KGC_PAUSE_YOUNG);
	EXPECT_EQ(0, rig_report(&rig)->written_cards);
	rig_close(&rig);
	for (int fd = 3; fd < 16; fd++)
		CHECK(lseek(fd, 0, SEEK_END) == 0);
}

TEST(programs_eventfd_under_the_same_number_is_left_alone)
{
	struct pollfd bystander = { .events = POLLIN };

	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	bystander.fd = kgc_heap_eventfd(rig.heap);
	ASSERT_EQ(bystander.fd, dup2(eventfd(0, 0), bystander.fd));
	ASSERT_OK(kgc_set_finalizer(rig.heap, new_node(&rig, 0),
				    &(struct kgc_finalizer){ .fn = finalize_nothing }, NULL));
	collect(&rig, KGC_PAUSE_FULL);
	EXPECT_EQ(1, kgc_ready_finalizers(rig.heap));
	rig_close(&rig);
	EXPECT_EQ(0, poll(&bystander, 1, 0));
}

/* Pointer-free blocks lie between the old ones here, and are written before each pause. */
TEST(only_pages_with_old_pointers_are_armed)
{
	enum {
		COUNT = 32,
		SIZE = 64 * KIB
	};
	static char *objects[2 * COUNT];
	long faults = 0;

	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	/* A concurrent marker harvests too, and what it takes is not in the pause's count. */
	ASSERT_OK(kgc_heap_set(rig.heap, KGC_OPT_CONCURRENT, KGC_CONCURRENT_NEVER));
	ASSERT_OK(kgc_add_roots(rig.heap, objects, objects + 2 * COUNT, KGC_RANGE_PRECISE));
	for (int i = 0; i < 2 * COUNT; i++)
		objects[i] = kgc_alloc(rig.thread, i % 2, SIZE + i / 2 * KGC_PAGE_SIZE);
	for (int round = 0; round < 8; round++) {
		faults = -count_faults();
		for (int i = 0; i < 2 * COUNT; i += 2)
			objects[i][0] = 1;
		faults += count_faults();
		for (int i = 1; i < 2 * COUNT; i += 2)
			objects[i][round % 2 * SIZE / 2] = 1;
		ASSERT_OK(kgc_collect(rig.thread, KGC_PAUSE_YOUNG, 0));
	}
	EXPECT_GE(rig_report(&rig)->written_cards, COUNT * rig.status->tracked);
	EXPECT_LT(faults, COUNT / 2);
}

static void *donate(void *arg)
{
	CHECK(!kgc_donate(rig.heap));
	__atomic_store_n(&finished, true, __ATOMIC_RELEASE);
	return NULL;
}

TEST(donated_thread_works_until_dismissed)
{
	struct kgc_report report = {};
	pthread_t thread;
	void **list;

	rig_up(&rig, KGC_HEAP_DONATED, KGC_THREAD_PRECISE);
	ASSERT_OK(kgc_heap_set(rig.heap, KGC_OPT_WORKERS, 4));
	ASSERT_OK(kgc_heap_set(rig.heap, KGC_OPT_TEST, KGC_TEST_WAKE_ALWAYS));
	list = kgc_handle_new(rig.heap, NULL);
	for (int i = 0; i < 100000; i++) {
		struct node *node = new_node(&rig, i);

		node->next = *list;
		*list = node;
	}
	collect(&rig, KGC_PAUSE_FULL);
	kgc_heap_report(rig.heap, &report, sizeof(report));
	EXPECT_EQ(1, report.workers);

	ASSERT_EQ(0, pthread_create(&thread, NULL, donate, NULL));
	for (int i = 0; i < 1000 && report.workers == 1; i++) {
		ASSERT_OK(kgc_collect(rig.thread, KGC_PAUSE_FULL, 0));
		kgc_heap_report(rig.heap, &report, sizeof(report));
	}
	EXPECT_EQ(2, report.workers);
	while (!__atomic_load_n(&finished, __ATOMIC_ACQUIRE))
		CHECK(!kgc_dismiss(rig.heap));
	join_blocking(&rig, thread);
}

TEST(attached_heap_finishes_a_cycle_while_the_program_sleeps)
{
	setenv("KGC_ATTACH", "1", 1);
	rig_up(&rig, 0, 0);
	new_old_node(&rig);
	collect(&rig, KGC_PAUSE_CONCURRENT_START);
	if (!rig.status->tracked)
		SKIP(return, "this kernel cannot track writes");
	EXPECT_TRUE(EVENTUALLY(rig_status(&rig, pauses[KGC_PAUSE_REMARK]) == 1));
	rig_close(&rig);
}

TEST(idle_program_gets_its_memory_back)
{
	void **handle;

	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	handle = kgc_handle_new(rig.heap, kgc_alloc(rig.thread, KGC_KIND_POINTER_FREE, 32 * MIB));
	memset(*handle, 1, 32 * MIB);
	*handle = NULL;
	collect(&rig, KGC_PAUSE_FULL);
	EXPECT_TRUE(EVENTUALLY(!rig_status(&rig, committed_bytes)));
	EXPECT_EQ(0, *(char *)kgc_alloc(rig.thread, KGC_KIND_POINTER_FREE, 32 * MIB));
}

TEST_HARNESS_MAIN
