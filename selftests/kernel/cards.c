// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Every way of writing to an old page reaches the next young pause, with either harvest. */
#include <kselftest_harness.h>
#include <sys/uio.h>

#include "lib/uring.h"
#include "lib/client.h"

#define OLD_BYTES (5 * MIB / 2)

FIXTURE(cards)
{
	struct heap heap;
	char *old;
	void **slot;
	void *young;
	void *unreferenced;
};

FIXTURE_VARIANT(cards)
{
	const char *harvest;
	bool cold;
};

FIXTURE_VARIANT_ADD(cards, by_default){ "auto" };
FIXTURE_VARIANT_ADD(cards, by_unmapping){ "unmap" };
FIXTURE_VARIANT_ADD(cards, cold){ "auto", true };
FIXTURE_VARIANT_ADD(cards, cold_by_unmapping){ "unmap", true };

FIXTURE_SETUP(cards)
{
	ASSERT_TRUE(set_parameter("harvest", variant->harvest));
	ASSERT_EQ(0, heap_create(&self->heap, GIB, 0));
	self->old = heap_alloc(&self->heap, KGC_KIND_CONSERVATIVE, OLD_BYTES);
	ASSERT_NE(NULL, self->old);
	self->heap.roots.objects[0] = self->old;
	/* Keeps young objects out of the old one's chunks, which could not be cold with them. */
	self->heap.roots.objects[1] = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE,
						 2 * KGC_CHUNK_SIZE - OLD_BYTES);
	if (variant->cold)
		ASSERT_EQ(0, heap_set(&self->heap, KGC_OPT_TEST, KGC_TEST_COOL_EAGERLY));
	ASSERT_EQ(0, heap_settle(&self->heap));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	ASSERT_EQ(variant->cold, !self->heap.report.phases[KGC_PHASE_HARVEST].work);

	self->slot = (void **)(self->old + 2 * MIB + 5 * (size_t)getpagesize() + 64);
	self->young = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);
	self->unreferenced = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);
	ASSERT_TRUE(self->young && self->unreferenced);
}

FIXTURE_TEARDOWN(cards)
{
	restore_parameters();
}

static void expect_survival(struct __test_metadata *_metadata, FIXTURE_DATA(cards) * self)
{
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	EXPECT_EQ(KGC_PAUSE_YOUNG, self->heap.report.kind);
	EXPECT_EQ(self->young, *self->slot);
	EXPECT_TRUE(heap_holds(&self->heap, self->young));
	EXPECT_FALSE(heap_holds(&self->heap, self->unreferenced));
}

static char *chunk_of(void *address)
{
	return (char *)address - (uintptr_t)address % KGC_CHUNK_SIZE;
}

static bool drop_page(void *address)
{
	return !madvise((char *)address - (uintptr_t)address % getpagesize(), getpagesize(),
			MADV_DONTNEED);
}

/* A fork would copy them otherwise, so the module takes them all away and keeps the contents. */
static bool drop_all_entries(struct heap *heap)
{
	pid_t child;

	if (madvise(heap->base, KGC_CHUNK_SIZE, MADV_KEEPONFORK))
		return false;
	child = spawn();
	if (!child)
		_exit(0);
	return !reap(child);
}

static bool store_by_read(void **slot, void *value)
{
	int ends[2];

	return !pipe(ends) && write(ends[1], &value, sizeof(value)) == sizeof(value) &&
	       read(ends[0], slot, sizeof(value)) == sizeof(value);
}

static bool store_by_process_vm_writev(void **slot, void *value)
{
	struct iovec from = { &value, sizeof(value) }, to = { slot, sizeof(value) };

	return process_vm_writev(getpid(), &from, 1, &to, 1, 0) == sizeof(value);
}

static bool store_by_proc_mem(void **slot, void *value)
{
	return pwrite(open("/proc/self/mem", O_RDWR), &value, sizeof(value), (off_t)slot) ==
	       sizeof(value);
}

static bool store_by_store(void **slot, void *value)
{
	*slot = value;
	return true;
}

#define TEST_ROUTE(route)                                                            \
	TEST_F(cards, young_pause_keeps_object_stored_by_##route)                    \
	{                                                                            \
		ASSERT_TRUE(store_by_##route(self->slot, self->young));              \
		expect_survival(_metadata, self);                                    \
	}                                                                            \
	TEST_F(cards, young_pause_keeps_object_stored_by_##route##_before_unmapping) \
	{                                                                            \
		ASSERT_TRUE(store_by_##route(self->slot, self->young));              \
		ASSERT_TRUE(drop_all_entries(&self->heap));                          \
		expect_survival(_metadata, self);                                    \
	}                                                                            \
	TEST_F(cards, young_pause_keeps_object_stored_by_##route##_after_dontneed)   \
	{                                                                            \
		ASSERT_TRUE(drop_page(self->slot));                                  \
		ASSERT_TRUE(store_by_##route(self->slot, self->young));              \
		expect_survival(_metadata, self);                                    \
	}

/* clang-format off */
TEST_ROUTE(store)
TEST_ROUTE(read)
TEST_ROUTE(process_vm_writev)
TEST_ROUTE(proc_mem)
/* clang-format on */

/* The slot's page is pinned, and pauses have come and gone since. */
static void pin_slot(struct __test_metadata *_metadata, FIXTURE_DATA(cards) * self,
		     struct uring *ring)
{
	int err;

	ASSERT_TRUE(uring_open(ring));
	err = uring_pin(ring, self->slot, sizeof(*self->slot)) ? 0 : -errno;
	if (err == -EOPNOTSUPP)
		SKIP(_exit(KSFT_SKIP), "this kernel's io_uring pins no file's pages");
	ASSERT_EQ(0, err);
	ASSERT_EQ(0, heap_settle(&self->heap));
	self->young = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);
	self->unreferenced = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);
}

TEST_F(cards, young_pause_keeps_object_stored_through_a_pin)
{
	struct uring ring;

	pin_slot(_metadata, self, &ring);
	ASSERT_TRUE(uring_deliver(&ring, self->slot, &self->young, sizeof(self->young)));
	expect_survival(_metadata, self);
}

TEST_F(cards, young_pause_keeps_object_stored_through_a_pin_that_has_gone)
{
	struct uring ring;

	pin_slot(_metadata, self, &ring);
	ASSERT_TRUE(uring_deliver(&ring, self->slot, &self->young, sizeof(self->young)));
	ASSERT_TRUE(uring_unpin(&ring));
	expect_survival(_metadata, self);
}

/* A fast pin leaves no trace but its reference, and the harvest cannot tell that it only reads. */
TEST_F(cards, page_counts_as_written_while_it_is_pinned_and_once_more)
{
	int ends[2];
	char byte;

	*self->slot = NULL;
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, vmsplice(ends[1], &(struct iovec){ self->slot, 1 }, 1, 0));
	ASSERT_EQ(0, heap_settle(&self->heap));
	ASSERT_EQ(1, read(ends[0], &byte, 1));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	EXPECT_EQ(getpagesize() / KGC_PAGE_SIZE, self->heap.report.dirty_cards);
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	EXPECT_EQ(0, self->heap.report.dirty_cards);
}

TEST_F(cards, write_is_seen_while_a_child_lives)
{
	pid_t child = spawn();

	if (!child)
		pause();
	*self->slot = NULL;
	self->heap.roots.objects[2] = self->young;
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	self->heap.roots.objects[2] = NULL;
	*self->slot = self->young;
	expect_survival(_metadata, self);
	EXPECT_TRUE(kill_and_reap(child));
}

TEST_F(cards, object_that_stays_young_survives_with_no_further_write)
{
	*self->slot = self->young;
	for (int i = 0; i < 4; i++)
		expect_survival(_metadata, self);
}

TEST_F(cards, write_before_fork_is_not_forgotten)
{
	*self->slot = self->young;
	ASSERT_CHILD(spawn())
		_exit(0);
	expect_survival(_metadata, self);
}

TEST_F(cards, write_before_mprotect_is_not_forgotten)
{
	*self->slot = self->young;
	ASSERT_EQ(0, mprotect(self->old + 2 * MIB, MIB / 2, PROT_READ));
	expect_survival(_metadata, self);
}

TEST_F(cards, write_is_seen_in_a_chunk_whose_first_page_is_gone)
{
	char *chunk = chunk_of(self->slot);

	*self->slot = self->young;
	ASSERT_TRUE(drop_page(chunk));
	expect_survival(_metadata, self);

	ASSERT_EQ(0, heap_settle(&self->heap));
	self->young = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);
	self->unreferenced = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 32);
	*self->slot = self->young;
	ASSERT_EQ(0, munmap(chunk, getpagesize()));
	expect_survival(_metadata, self);
}

/* The kernel warns if asked for the page table of a huge page. */
TEST_F(cards, huge_page_in_the_place_of_an_old_chunk_is_left_alone)
{
	char *chunk = chunk_of(self->old);

	ASSERT_EQ(chunk, mmap(chunk, KGC_CHUNK_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	madvise(chunk, KGC_CHUNK_SIZE, MADV_HUGEPAGE);
	*chunk = 1;
	*self->slot = self->young;
	expect_survival(_metadata, self);
	EXPECT_EQ(1, *chunk);
}

TEST_F(cards, second_write_that_bypasses_the_page_table_is_seen_too)
{
	ASSERT_TRUE(store_by_process_vm_writev(self->slot, NULL));
	self->heap.roots.objects[1] = self->young;
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	self->heap.roots.objects[1] = NULL;

	ASSERT_TRUE(store_by_process_vm_writev(self->slot, self->young));
	expect_survival(_metadata, self);
}

TEST_F(cards, scattered_writes_give_as_many_cards_and_no_faults_or_mappings)
{
	const size_t page = getpagesize(), stride = 7 * page, writes = OLD_BYTES / stride;
	const size_t cards = writes * (page / KGC_PAGE_SIZE);
	long mappings = count_mappings();

	if (variant->cold)
		SKIP(return, "a cold chunk takes a fault");
	ASSERT_EQ(0, heap_settle(&self->heap));
	for (size_t round = 0; round < 3; round++) {
		long faults = count_faults();

		for (size_t i = 0; i < writes; i++)
			self->old[i * stride + round * page] = 1;
		EXPECT_EQ(faults, count_faults());
		ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
		EXPECT_EQ(cards, self->heap.report.written_cards);
		EXPECT_EQ(cards, self->heap.report.dirty_cards);
	}
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	EXPECT_EQ(0, self->heap.report.dirty_cards);
	EXPECT_EQ(mappings, count_mappings());
}

TEST_F(cards, chunk_that_is_written_all_over_takes_one_fault_at_most)
{
	const size_t page = getpagesize();
	long faults = count_faults();

	for (size_t offset = 0; offset < KGC_CHUNK_SIZE; offset += page)
		self->old[offset] = 1;
	EXPECT_LE(count_faults() - faults, variant->cold);
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	EXPECT_EQ(KGC_CHUNK_PAGES, self->heap.report.written_cards);
}

TEST_F(cards, write_after_mprotect_is_seen)
{
	ASSERT_EQ(0, mprotect(chunk_of(self->slot), KGC_CHUNK_SIZE, PROT_READ));
	ASSERT_EQ(0, mprotect(chunk_of(self->slot), KGC_CHUNK_SIZE, PROT_READ | PROT_WRITE));
	*self->slot = self->young;
	expect_survival(_metadata, self);
}

static bool stop;

static void *write_and_count(void *old)
{
	const size_t page = getpagesize();

	for (size_t round = 0; !__atomic_load_n(&stop, __ATOMIC_RELAXED); round++) {
		for (size_t offset = 0; offset < OLD_BYTES; offset += 5 * page) {
			size_t *counter = (size_t *)((char *)old + offset);

			CHECK(*counter == round);
			*counter = round + 1;
		}
	}
	return NULL;
}

TEST_F(cards, thread_that_writes_during_harvests_loses_nothing)
{
	pthread_t writer = start_thread(write_and_count, self->old);

	for (int races = 0; races<30; races += self->heap.report.written_cards> 0)
		ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	ASSERT_EQ(0, pthread_join(writer, NULL));
}

TEST_HARNESS_MAIN
