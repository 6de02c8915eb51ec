// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A fork lends the heap, and a lent chunk behaves as any memory does. */
#include <kselftest_harness.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "lib/client.h"

#define SLAB_BYTES (8 * MIB)

FIXTURE(loan)
{
	struct heap heap;
	struct slab slab;
	char *middle; /* a page in a chunk that holds nothing but the slab */
	int *step;
};

FIXTURE_VARIANT(loan)
{
	const char *harvest;
	bool claims;
};

FIXTURE_VARIANT_ADD(loan, claimed){ "auto", true };
FIXTURE_VARIANT_ADD(loan, unclaimed){ "auto", false };
FIXTURE_VARIANT_ADD(loan, by_unmapping){ "unmap", true };

FIXTURE_SETUP(loan)
{
	if (strcmp(variant->harvest, "auto") != 0)
		ASSERT_TRUE(set_parameter("harvest", variant->harvest));
	ASSERT_EQ(0, heap_create(&self->heap, GIB, 0));
	ASSERT_EQ(0, heap_grow_lists(&self->heap, 128 * KIB, 2));
	ASSERT_TRUE(slab_create(&self->slab, &self->heap, SLAB_BYTES));
	ASSERT_EQ(0, heap_settle(&self->heap));
	self->middle = (char *)self->slab.words + SLAB_BYTES / 2;
	self->step = shared(sizeof(*self->step));
}

FIXTURE_TEARDOWN(loan)
{
	restore_parameters();
}

static pid_t borrow(FIXTURE_DATA(loan) * self, const FIXTURE_VARIANT(loan) * variant)
{
	pid_t child = spawn();

	CHECK(child || !variant->claims || !heap_reopen(&self->heap));
	return child;
}

/* A child that has read the slab, and at step 2 checks that it has not changed. */
static pid_t spawn_witness(FIXTURE_DATA(loan) * self, const FIXTURE_VARIANT(loan) * variant)
{
	static char before[KGC_PAGE_SIZE];
	pid_t child;

	memcpy(before, self->middle, sizeof(before));
	child = borrow(self, variant);
	if (child) {
		CHECK(await(self->step, 1));
		return child;
	}
	CHECK(slab_bears(&self->slab, 1));
	reach(self->step, 1);
	CHECK(await(self->step, 2));
	_exit(!slab_bears(&self->slab, 1) || memcmp(before, self->middle, sizeof(before)));
}

static int dismiss(FIXTURE_DATA(loan) * self, pid_t witness)
{
	reach(self->step, 2);
	return reap(witness);
}

TEST_F(loan, reading_copies_nothing_and_a_write_copies_its_chunk)
{
	struct heap *heap = &self->heap;

	EXPECT_CHILD(borrow(self, variant)) {
		CHECK(slab_bears(&self->slab, 1) && heap_lists_intact(heap));
		CHECK(!STATUS(heap, fork_copied_bytes) && !STATUS(heap, forks));
		CHECK(STATUS(heap, shared_bytes) > STATUS(heap, committed_bytes));
		self->middle[8] = 1;
		self->middle[16] = 1;
		_exit(STATUS(heap, fork_copied_bytes) != KGC_CHUNK_SIZE);
	}
	EXPECT_EQ(0, self->middle[8]);
	EXPECT_EQ(1, STATUS(heap, forks));
	EXPECT_LT(0, STATUS(heap, fork_ns));

	/* What nobody shares any more is taken back as it is. */
	EXPECT_TRUE(EVENTUALLY(!STATUS(heap, shared_bytes)));
	slab_stamp(&self->slab, 2);
	EXPECT_EQ(0, STATUS(heap, fork_copied_bytes));
}

TEST_F(loan, child_that_collects_copies_only_the_maps)
{
	struct heap *heap = &self->heap;

	EXPECT_CHILD(spawn()) {
		CHECK(!heap_reopen(heap) && !heap_pause(heap, KGC_PAUSE_FULL));
		CHECK(heap_lists_intact(heap) && slab_bears(&self->slab, 1));
		CHECK(STATUS(heap, shared_bytes) == STATUS(heap, committed_bytes));
		_exit(STATUS(heap, fork_copied_bytes) > STATUS(heap, committed_bytes) / 10);
	}
}

TEST_F(loan, parent_goes_on_while_its_child_is_stopped)
{
	pid_t child = spawn_witness(self, variant);

	ASSERT_EQ(0, kill(child, SIGSTOP));
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	slab_stamp(&self->slab, 2);
	EXPECT_LE(SLAB_BYTES, STATUS(&self->heap, fork_copied_bytes));
	EXPECT_EQ(0, heap_cycle(&self->heap));
	EXPECT_TRUE(slab_bears(&self->slab, 2));
	ASSERT_EQ(0, kill(child, SIGCONT));
	EXPECT_EQ(0, dismiss(self, child));
}

TEST_F(loan, child_keeps_what_its_parent_gives_back)
{
	pid_t child = spawn_witness(self, variant);

	self->heap.roots.objects[3] = NULL;
	ASSERT_EQ(0, heap_pause_with(&self->heap, KGC_PAUSE_FULL, KGC_PAUSE_RELEASE, NULL, 0));
	EXPECT_EQ(0, STATUS(&self->heap, committed_bytes));
	ASSERT_TRUE(slab_create(&self->slab, &self->heap, 2 * SLAB_BYTES));
	EXPECT_EQ(0, dismiss(self, child));
}

TEST_F(loan, writes_before_and_after_a_fork_keep_objects_alive_in_the_parent)
{
	struct heap *heap = &self->heap;
	void **old = heap_alloc(heap, KGC_KIND_CONSERVATIVE, 4 * MIB), *young[2];
	pid_t child;

	heap->roots.objects[0] = old;
	ASSERT_EQ(0, heap_settle(heap));
	for (int i = 0; i < 2; i++)
		young[i] = heap_alloc(heap, KGC_KIND_POINTER_FREE, 32);
	old[MIB / sizeof(*old)] = young[0];
	child = borrow(self, variant);
	if (!child) {
		/* Its own fork works on the same file, if it has not claimed. */
		CHECK(await(self->step, 1));
		old[3 * MIB / sizeof(*old)] = NULL;
		child = spawn();
		_exit(child ? reap(child) : 0);
	}
	old[3 * MIB / sizeof(*old)] = young[1];
	reach(self->step, 1);
	ASSERT_EQ(0, reap(child));
	ASSERT_EQ(0, heap_pause(heap, KGC_PAUSE_YOUNG));
	EXPECT_TRUE(heap_holds(heap, young[0]));
	EXPECT_TRUE(heap_holds(heap, young[1]));
}

TEST_F(loan, evacuation_in_either_leaves_the_other_alone)
{
	struct heap moving;
	pid_t child;

	ASSERT_EQ(0, heap_create(&moving, GIB, KGC_HEAP_MOVING));
	ASSERT_EQ(0, heap_use_gang(&moving, 2));
	ASSERT_EQ(0, heap_grow_lists(&moving, 512 * KIB, 2));
	child = spawn();
	if (!child) {
		CHECK(await(self->step, 1) && heap_lists_intact(&moving));
		CHECK(!heap_reopen(&moving) && !heap_pause(&moving, KGC_PAUSE_YOUNG));
		_exit(!moving.report.copied_bytes || !heap_lists_intact(&moving));
	}
	ASSERT_EQ(0, heap_pause(&moving, KGC_PAUSE_YOUNG));
	EXPECT_LT(0, moving.report.copied_bytes);
	reach(self->step, 1);
	EXPECT_EQ(0, reap(child));
	EXPECT_TRUE(heap_lists_intact(&moving));
}

TEST_F(loan, marks_of_the_parents_cycle_do_not_count_in_the_child)
{
	struct heap *heap = &self->heap;
	pid_t child;

	ASSERT_EQ(0, heap_pause(heap, KGC_PAUSE_CONCURRENT_START));
	ASSERT_TRUE(EVENTUALLY(STATUS(heap, cycle) == KGC_CYCLE_MARKED));
	child = spawn();
	if (!child) {
		heap->roots.objects[3] = NULL;
		CHECK(!heap_reopen(heap) && !heap_pause(heap, KGC_PAUSE_FULL));
		_exit(heap_holds(heap, self->slab.words) || !heap_lists_intact(heap));
	}
	EXPECT_EQ(0, heap_grow_lists(heap, 64 * KIB, 2));
	EXPECT_EQ(0, reap(child));
	EXPECT_EQ(0, heap_pause(heap, KGC_PAUSE_REMARK));
	EXPECT_TRUE(heap_lists_intact(heap) && heap_holds(heap, self->slab.words));
}

TEST_F(loan, each_of_a_chain_keeps_its_own_instant)
{
	pid_t child = 0;
	int depth = 0;

	/* Each stamps after it has forked, and the deepest looks last. */
	while (depth < 4 && !(child = borrow(self, variant))) {
		CHECK(await(self->step, ++depth) && slab_bears(&self->slab, depth));
		slab_stamp(&self->slab, depth + 1);
	}
	if (!child)
		_exit(0);
	slab_stamp(&self->slab, 100 + depth);
	reach(self->step, depth + 1);
	CHECK(!reap(child) && slab_bears(&self->slab, 100 + depth));
	if (depth)
		_exit(0);
	EXPECT_TRUE(heap_lists_intact(&self->heap));
}

TEST_F(loan, system_call_writes_to_one_side_only)
{
	pid_t child = spawn_witness(self, variant);
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(5, write(ends[1], "hello", 5));
	ASSERT_EQ(5, read(ends[0], self->middle + 8, 5));
	EXPECT_EQ(0, memcmp(self->middle + 8, "hello", 5));
	EXPECT_EQ(0, dismiss(self, child));
}

TEST_F(loan, direct_read_writes_to_one_side_only)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_DIRECT);
	static char expected[16 * KIB];
	pid_t child;

	if (fd < 0)
		SKIP(return, "this program's file system has no direct I/O");
	ASSERT_EQ(sizeof(expected),
		  read(open("/proc/self/exe", O_RDONLY), expected, sizeof(expected)));
	child = spawn_witness(self, variant);
	ASSERT_EQ(sizeof(expected), read(fd, self->middle, sizeof(expected)));
	EXPECT_EQ(0, memcmp(self->middle, expected, sizeof(expected)));
	EXPECT_EQ(0, dismiss(self, child));
}

TEST_F(loan, debugger_writes_to_the_child_only)
{
	pid_t child = borrow(self, variant);
	long word = 7, *first = (long *)self->middle + 1, *second = first + MIB / 4;

	if (!child)
		_exit(!await(self->step, 1) || *first != 7 || *second != 7);
	ASSERT_EQ(0, ptrace(PTRACE_ATTACH, child, 0, 0));
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	EXPECT_EQ(*(long *)self->middle, ptrace(PTRACE_PEEKDATA, child, self->middle, 0));
	EXPECT_EQ(0, ptrace(PTRACE_POKEDATA, child, first, word));
	EXPECT_EQ(8, process_vm_writev(child, &(struct iovec){ &word, 8 }, 1,
				       &(struct iovec){ second, 8 }, 1, 0));
	ASSERT_EQ(0, ptrace(PTRACE_DETACH, child, 0, 0));
	reach(self->step, 1);
	EXPECT_EQ(0, reap(child));
	EXPECT_EQ(0, *first | *second);
}

TEST_F(loan, mprotect_does_not_open_a_lent_page)
{
	pid_t child;

	self->middle[8] = 1;
	child = spawn_witness(self, variant);
	ASSERT_EQ(0, mprotect(self->middle, KGC_PAGE_SIZE, PROT_READ));
	ASSERT_EQ(0, mprotect(self->middle, KGC_PAGE_SIZE, PROT_READ | PROT_WRITE));
	self->middle[8] = 2;
	EXPECT_EQ(0, dismiss(self, child));
}

static long futex(void *word, int operation, int value)
{
	return syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

static void *wait_on(void *word)
{
	return (void *)futex(word, FUTEX_WAIT, 0);
}

TEST_F(loan, shared_futex_is_each_sides_own)
{
	char *word = self->middle + 8;
	pthread_t waiter = start_thread(wait_on, word);
	void *result;
	pid_t child;

	ASSERT_TRUE(EVENTUALLY(syscall(SYS_futex, word, FUTEX_REQUEUE, 0, 1, word + 4, 0) == 1));
	child = borrow(self, variant);
	if (!child) {
		CHECK(!futex(word + 4, FUTEX_WAKE, 1));
		reach(self->step, 1);
		_exit(!await(self->step, 2));
	}
	ASSERT_TRUE(await(self->step, 1));
	EXPECT_EQ(1, futex(word + 4, FUTEX_WAKE, 1));
	pthread_join(waiter, &result);
	EXPECT_EQ(NULL, result);
	EXPECT_EQ(0, dismiss(self, child));
}

TEST_F(loan, page_that_a_child_left_in_a_pipe_does_not_show_later_writes)
{
	int ends[2];
	char byte;

	ASSERT_EQ(0, pipe(ends));
	ASSERT_CHILD(borrow(self, variant))
		_exit(vmsplice(ends[1], &(struct iovec){ self->middle + 8, 1 }, 1, 0) != 1);
	self->middle[8] = 1;
	ASSERT_EQ(1, read(ends[0], &byte, 1));
	EXPECT_EQ(0, byte);
}

TEST_F(loan, page_that_the_parent_left_in_a_pipe_does_not_show_the_childs_writes)
{
	int ends[2];
	pid_t child = borrow(self, variant);
	char byte;

	if (!child) {
		/* The parent's heap lives as long as this descriptor. */
		CHECK((variant->claims || !close(self->heap.fd)) && await(self->step, 1));
		self->middle[8] = 1;
		_exit(0);
	}
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, vmsplice(ends[1], &(struct iovec){ self->middle + 8, 1 }, 1, 0));
	heap_destroy(&self->heap);
	reach(self->step, 1);
	ASSERT_EQ(0, reap(child));
	ASSERT_EQ(1, read(ends[0], &byte, 1));
	EXPECT_EQ(0, byte);
}

TEST_F(loan, chunk_that_io_holds_stays_with_the_parent)
{
	int ends[2];
	pid_t child;
	char byte;

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, vmsplice(ends[1], &(struct iovec){ self->middle + 8, 1 }, 1, 0));
	child = spawn_witness(self, variant);
	EXPECT_EQ(KGC_CHUNK_SIZE, STATUS(&self->heap, fork_copied_bytes));
	self->middle[8] = 1;
	ASSERT_EQ(1, read(ends[0], &byte, 1));
	EXPECT_EQ(1, byte);
	EXPECT_EQ(0, dismiss(self, child));
}

TEST_F(loan, chunks_in_use_take_few_faults_once_the_child_has_gone)
{
	long faults;

	slab_stamp(&self->slab, 1);
	EXPECT_EQ(0, dismiss(self, spawn_witness(self, variant)));
	ASSERT_TRUE(EVENTUALLY(!STATUS(&self->heap, shared_bytes)));
	faults = count_faults();
	slab_stamp(&self->slab, 2);
	EXPECT_GT(32, count_faults() - faults);
}

static void expect_resident(struct __test_metadata *_metadata, pid_t pid)
{
	EXPECT_LE((long)SLAB_BYTES, resident_bytes(pid));
	EXPECT_GE((long)(SLAB_BYTES * 2), resident_bytes(pid));
}

TEST_F(loan, both_sides_count_the_heap_as_resident_throughout)
{
	pid_t child = borrow(self, variant);

	for (int step = 1; !child; step += 2) {
		CHECK(await(self->step, step));
		if (step == 1)
			CHECK(slab_bears(&self->slab, 1));
		else
			slab_stamp(&self->slab, 3);
		reach(self->step, step + 1);
	}
	for (int step = 1; step < 6; step += 2) {
		expect_resident(_metadata, 0);
		expect_resident(_metadata, child);
		reach(self->step, step);
		ASSERT_TRUE(await(self->step, step + 1));
	}
	slab_stamp(&self->slab, 2);
	expect_resident(_metadata, 0);
	expect_resident(_metadata, child);
	EXPECT_TRUE(kill_and_reap(child));
}

/* The claim replaces its mappings, and the entries with them. */
TEST_F(loan, child_that_has_read_its_heap_still_counts_it_after_the_claim)
{
	EXPECT_CHILD(spawn()) {
		CHECK(slab_bears(&self->slab, 1) && !heap_reopen(&self->heap));
		_exit(resident_bytes(0) < (long)SLAB_BYTES);
	}
}

TEST_HARNESS_MAIN
