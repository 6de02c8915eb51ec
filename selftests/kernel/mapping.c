// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The heap and its window, as memory. */
#include <elf.h>
#include <kselftest_harness.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "lib/client.h"

#define RESERVED (64 * GIB)
#define MARKER 0x6b67636b67636b67L

FIXTURE(mapping)
{
	struct heap heap;
	long *object;
	size_t page;
};
NO_TEARDOWN(mapping);

FIXTURE_SETUP(mapping)
{
	ASSERT_EQ(0, heap_create(&self->heap, RESERVED, 0));
	self->object = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 64 * KIB);
	ASSERT_NE(NULL, self->object);
	self->heap.roots.objects[0] = self->object;
	*self->object = MARKER;
	self->page = getpagesize();
}

static int release_empty_chunks(struct heap *heap)
{
	struct kgc_range roots = heap_roots(heap);

	return heap_pause_with(heap, KGC_PAUSE_FULL, KGC_PAUSE_RELEASE, &roots, 1);
}

TEST_F(mapping, reservation_of_64_gib_costs_only_what_is_used)
{
	long mappings = count_mappings();
	char *object;

	EXPECT_EQ(KGC_CHUNK_SIZE, STATUS(&self->heap, committed_bytes));
	EXPECT_EQ(0, heap_map(&self->heap, RESERVED / KGC_CHUNK_SIZE - 1)->pages[0]);

	object = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 40 * MIB);
	ASSERT_NE(NULL, object);
	object[40 * MIB - 1] = 1;
	EXPECT_TRUE(heap_holds(&self->heap, object));
	EXPECT_GE(44 * MIB, STATUS(&self->heap, committed_bytes));
	/* Two doublings, of the heap and of the window. */
	EXPECT_GE(mappings + 4, count_mappings());
}

TEST_F(mapping, hole_is_no_memory_and_its_map_reads_as_zero_until_committed)
{
	const struct kgc_map *map = heap_map(&self->heap, 2);

	EXPECT_TRUE(touch_raises(self->heap.base + 2 * KGC_CHUNK_SIZE, false, SIGBUS));
	EXPECT_EQ(0, map->pages[0]);
	ASSERT_NE(NULL, heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 8 * MIB));
	EXPECT_EQ(KGC_CLASS_TAIL, KGC_DESC_CLASS(map->pages[0]));
}

TEST_F(mapping, released_chunk_is_unmapped_and_comes_back_zeroed)
{
	char *object = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 8 * MIB), *again, byte;
	struct iovec to = { &byte, 1 }, from = { object + 4 * MIB, 1 };

	ASSERT_NE(NULL, object);
	memset(object + 4 * MIB, 0xff, 256 * KIB);
	ASSERT_EQ(0, release_empty_chunks(&self->heap));
	EXPECT_EQ(KGC_CHUNK_SIZE, STATUS(&self->heap, committed_bytes));
	EXPECT_EQ(-1, process_vm_readv(getpid(), &to, 1, &from, 1, 0));

	again = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 8 * MIB);
	ASSERT_NE(NULL, again);
	for (size_t i = 0; i < 8 * MIB; i += 512)
		ASSERT_EQ(0, again[i]);
}

TEST_F(mapping, empty_chunks_go_back_while_the_owner_is_idle)
{
	ASSERT_NE(NULL, heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 8 * MIB));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_TRUE(EVENTUALLY(STATUS(&self->heap, committed_bytes) == KGC_CHUNK_SIZE));
	EXPECT_EQ(MARKER, *self->object);
}

TEST_F(mapping, chunk_stays_while_a_pipe_holds_one_of_its_pages)
{
	char *object = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 8 * MIB), byte;
	struct iovec lent = { object + 4 * MIB, 1 };
	int ends[2];

	ASSERT_NE(NULL, object);
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, vmsplice(ends[1], &lent, 1, 0));
	ASSERT_EQ(0, release_empty_chunks(&self->heap));
	EXPECT_EQ(2 * KGC_CHUNK_SIZE, STATUS(&self->heap, committed_bytes));

	ASSERT_EQ(1, read(ends[0], &byte, 1));
	ASSERT_EQ(0, release_empty_chunks(&self->heap));
	EXPECT_EQ(KGC_CHUNK_SIZE, STATUS(&self->heap, committed_bytes));
}

TEST_F(mapping, page_in_a_pipe_outlives_its_heap)
{
	struct iovec lent = { self->object, sizeof(long) };
	long value;
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(sizeof(long), vmsplice(ends[1], &lent, 1, 0));
	heap_destroy(&self->heap);
	ASSERT_EQ(sizeof(long), read(ends[0], &value, sizeof(value)));
	EXPECT_EQ(MARKER, value);
}

static void *wait_on_futex(void *word)
{
	CHECK(!syscall(SYS_futex, word, FUTEX_WAIT, 0, NULL));
	return NULL;
}

TEST_F(mapping, shared_futex_in_an_object_wakes_its_own_waiter_only)
{
	char *word = (char *)&self->object[1];
	pthread_t waiter = start_thread(wait_on_futex, word);

	/* Requeueing onto the same word counts the waiters, and wakes none. */
	ASSERT_TRUE(EVENTUALLY(syscall(SYS_futex, word, FUTEX_REQUEUE, 0, 1, word) == 1));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_EQ(0, syscall(SYS_futex, word + self->page, FUTEX_WAKE, 1));
	ASSERT_EQ(1, syscall(SYS_futex, word, FUTEX_WAKE, 1));
	EXPECT_EQ(0, pthread_join(waiter, NULL));
}

TEST_F(mapping, nobody_else_can_map_the_heap)
{
	const int writable = PROT_READ | PROT_WRITE;

	EXPECT_EQ(MAP_FAILED, mmap(NULL, self->page, writable, MAP_PRIVATE, self->heap.fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, self->page, PROT_READ, MAP_SHARED, self->heap.fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, self->page, writable, MAP_SHARED, self->heap.fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, self->page, writable, MAP_SHARED, device(), 0));
	EXPECT_EQ(-1, remap_file_pages(self->heap.base + MIB, self->page, 0, 0, 0));
	EXPECT_EQ(EPERM, errno);
}

TEST_F(mapping, heap_cannot_be_moved_grown_or_duplicated)
{
	char *elsewhere = reserve(2 * MIB);

	EXPECT_EQ(MAP_FAILED,
		  mremap(self->heap.base, MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere));
	EXPECT_EQ(MAP_FAILED, mremap(self->heap.base, MIB, 2 * MIB, MREMAP_MAYMOVE));
	EXPECT_EQ(MAP_FAILED, mremap(self->heap.base, 0, MIB, MREMAP_MAYMOVE));
	EXPECT_EQ(MARKER, *self->object);
}

TEST_F(mapping, growth_spares_what_the_owner_mapped_in_its_way)
{
	long *mine = mmap(self->heap.base + 20 * MIB, self->page, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	*mine = MARKER;
	EXPECT_EQ(NULL, heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 24 * MIB));
	EXPECT_EQ(MARKER, *mine);
}

TEST_F(mapping, window_cannot_be_written)
{
	char *map = (char *)heap_map(&self->heap, 0), byte = 1;

	EXPECT_TRUE(touch_raises(map, true, SIGSEGV));
	EXPECT_EQ(-1, mprotect(map, self->page, PROT_READ | PROT_WRITE));
	EXPECT_EQ(-1, mprotect(self->heap.base + RESERVED, self->page, PROT_READ | PROT_WRITE));
	EXPECT_EQ(-1, pwrite(open("/proc/self/mem", O_RDWR), &byte, 1, (off_t)map));
}

static size_t count_kernel_addresses(const void *memory, size_t size)
{
	const __u64 *words = memory;
	size_t found = 0;

	for (size_t i = 0; i < size / sizeof(*words); i++)
		found += words[i] >> 56 == 0xff && words[i] != UINT64_MAX;
	return found;
}

TEST(no_kernel_address_shows_in_the_heap_its_window_or_a_report)
{
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, 16 * MIB, KGC_HEAP_MOVING));
	ASSERT_EQ(0, heap_grow_lists(&heap, 256 * KIB, 3));
	ASSERT_EQ(0, heap_settle(&heap));
	ASSERT_EQ(0, heap_cycle(&heap));
	ASSERT_EQ(0, heap_pause(&heap, KGC_PAUSE_FULL));

	EXPECT_EQ(0, count_kernel_addresses(heap.status, KGC_WINDOW_SIZE(heap.reserved)));
	EXPECT_EQ(0, count_kernel_addresses(heap.base, KGC_CHUNK_SIZE));
	EXPECT_EQ(0, count_kernel_addresses(&heap.report, sizeof(heap.report)));
}

TEST_F(mapping, debugger_reads_and_writes_objects)
{
	pid_t child = spawn();

	if (!child) {
		CHECK(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		raise(SIGSTOP);
		_exit(*self->object != 42);
	}
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	EXPECT_EQ(MARKER, ptrace(PTRACE_PEEKDATA, child, self->object, NULL));
	EXPECT_EQ(0, ptrace(PTRACE_POKEDATA, child, self->object, 42L));
	ASSERT_EQ(0, ptrace(PTRACE_CONT, child, NULL, NULL));
	EXPECT_EQ(0, reap(child));
	EXPECT_EQ(MARKER, *self->object);
}

static long word_in_core(int core, const void *address)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	long word = -1;

	CHECK(read(core, &header, sizeof(header)) == sizeof(header));
	for (int i = 0; i < header.e_phnum; i++) {
		__u64 offset;

		CHECK(read(core, &segment, sizeof(segment)) == sizeof(segment));
		offset = (uintptr_t)address - segment.p_vaddr;
		if (segment.p_type == PT_LOAD && offset < segment.p_filesz)
			CHECK(pread(core, &word, sizeof(word), (off_t)(segment.p_offset + offset)));
	}
	return word;
}

TEST_F(mapping, core_dump_holds_the_objects_but_not_the_reservation)
{
	struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	long *secret = self->object + self->page / sizeof(long);
	struct stat core;
	pid_t child;

	if (read_number("/proc/sys/kernel/core_pattern", "core\n") < 0 ||
	    read_number("/proc/sys/kernel/core_uses_pid", "") || !getenv("TMPDIR"))
		SKIP(return, "core dumps go elsewhere");
	ASSERT_EQ(0, chdir(getenv("TMPDIR") ?: ""));

	child = spawn();
	if (!child) {
		CHECK(!setrlimit(RLIMIT_CORE, &unlimited));
		CHECK(!madvise(secret, self->page, MADV_DONTDUMP) && !heap_reopen(&self->heap));
		abort();
	}
	ASSERT_EQ(128 + SIGABRT, reap(child));
	ASSERT_EQ(0, stat("core", &core));
	EXPECT_GT(64 * MIB, core.st_size);
	EXPECT_EQ(MARKER, word_in_core(open("core", O_RDONLY), self->object));
	EXPECT_EQ(-1, word_in_core(open("core", O_RDONLY), secret));
	unlink("core");
}

TEST_HARNESS_MAIN
