// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * mprotect(), madvise() and pins on part of an object do what they do on anonymous memory, in every
 * state of a loan. The variant "anonymous" shows what that is.
 */
#include <kselftest_harness.h>

#include "lib/uring.h"
#include "lib/client.h"

#define OBJECT_BYTES (8 * MIB)
#define FILLING 7

enum state {
	ANONYMOUS,
	OWN,
	LENDER,
	ONCE_LENT,
	BORROWER,
	LODGER,
};

FIXTURE(part)
{
	struct heap heap;
	char *object;
	char *page; /* in a chunk that holds nothing else */
	size_t size;
	pid_t witness;
	int *step;
};

FIXTURE_VARIANT(part)
{
	enum state state;
};

FIXTURE_VARIANT_ADD(part, anonymous){ ANONYMOUS };
FIXTURE_VARIANT_ADD(part, own){ OWN };
FIXTURE_VARIANT_ADD(part, lender){ LENDER };
FIXTURE_VARIANT_ADD(part, once_lent){ ONCE_LENT };
FIXTURE_VARIANT_ADD(part, borrower){ BORROWER };
FIXTURE_VARIANT_ADD(part, lodger){ LODGER };

static int dismiss(FIXTURE_DATA(part) * self)
{
	pid_t witness = self->witness;

	self->witness = 0;
	reach(self->step, 1);
	return witness ? reap(witness) : 0;
}

FIXTURE_SETUP(part)
{
	ASSERT_EQ(0, heap_create(&self->heap, GIB, 0));
	self->object = variant->state == ANONYMOUS ?
			       anonymous(OBJECT_BYTES) :
			       heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, OBJECT_BYTES);
	self->heap.roots.objects[0] = self->object;
	self->page = self->object + OBJECT_BYTES / 2 + MIB;
	self->size = getpagesize();
	self->step = shared(sizeof(*self->step));
	memset(self->object, FILLING, OBJECT_BYTES);

	self->witness = 0;
	if (variant->state == LENDER || variant->state == ONCE_LENT) {
		self->witness = spawn();
		if (!self->witness)
			_exit(!await(self->step, 1) ||
			      !is_filled(self->object, OBJECT_BYTES, FILLING));
	}
	if (variant->state == ONCE_LENT) {
		ASSERT_EQ(0, dismiss(self));
		ASSERT_TRUE(EVENTUALLY(!STATUS(&self->heap, shared_bytes)));
		ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_YOUNG));
	}
}

FIXTURE_TEARDOWN(part)
{
	dismiss(self);
}

typedef void steps_fn(FIXTURE_DATA(part) * self);

/* Whoever shares the object with the one who takes the steps must not notice. */
static bool take(steps_fn *steps, FIXTURE_DATA(part) * self, enum state state)
{
	pid_t child;

	if (state != BORROWER && state != LODGER) {
		steps(self);
		return !dismiss(self);
	}
	child = spawn();
	if (!child) {
		CHECK(state == LODGER || !heap_reopen(&self->heap));
		steps(self);
		_exit(0);
	}
	return !reap(child) && is_filled(self->object, OBJECT_BYTES, FILLING);
}

#define STEPS(name)                                                    \
	static void steps_##name(FIXTURE_DATA(part) * self);           \
	TEST_F(part, name)                                             \
	{                                                              \
		EXPECT_TRUE(take(steps_##name, self, variant->state)); \
	}                                                              \
	static void steps_##name(FIXTURE_DATA(part) * self)

/* How a child ends that claims its heap, collects, and then takes @steps. */
static int in_child(steps_fn *steps, FIXTURE_DATA(part) * self)
{
	pid_t child = spawn();

	if (!child) {
		CHECK(!heap_reopen(&self->heap) && !heap_pause(&self->heap, KGC_PAUSE_YOUNG));
		steps(self);
		_exit(0);
	}
	return reap(child);
}

static void store(FIXTURE_DATA(part) * self)
{
	*(volatile char *)self->page = 1;
}

static void load(FIXTURE_DATA(part) * self)
{
	CHECK(*(volatile char *)self->page == FILLING);
}

static void store_around(FIXTURE_DATA(part) * self)
{
	self->page[-1] = 1;
	self->page[self->size] = 1;
}

static void run_code(FIXTURE_DATA(part) * self)
{
	((void (*)(void))self->page)();
}

static void expect_zeroes(FIXTURE_DATA(part) * self)
{
	CHECK(is_filled(self->page, self->size, 0));
	CHECK(self->page[-1] == FILLING && self->page[self->size] == FILLING);
}

STEPS(child_inherits_protections)
{
	CHECK(!mprotect(self->page, self->size, PROT_READ));
	CHECK(in_child(store, self) == 128 + SIGSEGV && !in_child(load, self));
	CHECK(!mprotect(self->page, self->size, PROT_NONE));
	CHECK(in_child(load, self) == 128 + SIGSEGV && !in_child(store_around, self));
	CHECK(!mprotect(self->page, self->size, PROT_READ | PROT_WRITE));
	CHECK(!in_child(store, self));
	load(self);
}

STEPS(code_runs_here_and_in_a_child)
{
#ifdef __aarch64__
	*(__u32 *)self->page = 0xd65f03c0;
#else
	*self->page = (char)0xc3;
#endif
	__builtin___clear_cache(self->page, self->page + self->size);
	CHECK(in_child(run_code, self) == 128 + SIGSEGV);
	CHECK(!mprotect(self->page, self->size, PROT_READ | PROT_WRITE | PROT_EXEC));
	run_code(self);
	CHECK(!in_child(run_code, self));
}

STEPS(pages_that_are_opened_again_leave_no_mappings)
{
	long mappings = count_mappings();

	for (char *page = self->object; page < self->object + OBJECT_BYTES;
	     page += 9 * self->size) {
		CHECK(!mprotect(page, self->size, PROT_NONE));
		CHECK(!mprotect(page, self->size, PROT_READ | PROT_WRITE));
		*page = 1;
	}
	CHECK(count_mappings() <= mappings);
}

STEPS(splitting_a_mapping_discards_nothing)
{
	static const int advice[] = { MADV_DONTDUMP, MADV_DODUMP, MADV_RANDOM,
				      MADV_NORMAL,   MADV_COLD,	  MADV_PAGEOUT };

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		CHECK(!madvise(self->page, self->size, advice[i]));
	CHECK(!mlock(self->page, self->size) && !munlock(self->page, self->size));
	CHECK(!mprotect(self->page, self->size, PROT_READ));
	CHECK(is_filled(self->object, OBJECT_BYTES, FILLING));
}

STEPS(dontneed_zeroes)
{
	load(self);
	CHECK(!madvise(self->page, self->size, MADV_DONTNEED));
	expect_zeroes(self);
	store(self);
	CHECK(!heap_reopen(&self->heap) && !heap_pause(&self->heap, KGC_PAUSE_FULL));
	CHECK(*self->page == 1);
}

STEPS(dontneed_zeroes_across_chunks_that_were_never_mapped)
{
	CHECK(!madvise(self->object + self->size, OBJECT_BYTES - 2 * self->size, MADV_DONTNEED));
	CHECK(is_filled(self->object + self->size, OBJECT_BYTES - 2 * self->size, 0));
	CHECK(*self->object == FILLING && self->object[OBJECT_BYTES - 1] == FILLING);
}

STEPS(child_finds_zeroes_that_its_parent_has_not_looked_at)
{
	CHECK(!madvise(self->page, self->size, MADV_DONTNEED));
	CHECK(!in_child(expect_zeroes, self));
	expect_zeroes(self);
}

STEPS(dontfork_leaves_the_child_a_hole)
{
	CHECK(!madvise(self->page, self->size, MADV_DONTFORK));
	CHECK(in_child(load, self) == 128 + SIGSEGV && !in_child(store_around, self));
	CHECK(!madvise(self->page, self->size, MADV_DOFORK));
	CHECK(!in_child(load, self));
}

STEPS(other_advice_works_or_fails)
{
	if (!madvise(self->page, self->size, MADV_WIPEONFORK)) {
		CHECK(!in_child(expect_zeroes, self));
		CHECK(!madvise(self->page, self->size, MADV_KEEPONFORK));
	}
	CHECK(madvise(self->page, self->size, MADV_REMOVE));
	load(self);
}

/* The guard changes what the kernel counts as data, and a count gone wrong would refuse every mmap(). */
STEPS(data_limit_is_kept_straight)
{
	struct rlimit limit = { 256 * MIB, RLIM_INFINITY };

	CHECK(!setrlimit(RLIMIT_DATA, &limit) && !mprotect(self->page, MIB, PROT_READ));
	CHECK(!in_child(load, self) && !mprotect(self->page, MIB, PROT_READ | PROT_WRITE));
	heap_destroy(&self->heap);
	CHECK(read_number("/proc/self/status", "VmData:") < 12 * (long)KIB);
	CHECK(!heap_create(&self->heap, GIB, 0));
}

static void pin_and_store(FIXTURE_DATA(part) * self)
{
	struct uring ring;
	pid_t child;

	CHECK(uring_open(&ring) && uring_pin(&ring, self->page, self->size));
	CHECK(uring_deliver(&ring, self->page, "\1", 1) && *self->page == 1);
	child = spawn();
	if (!child)
		_exit(!await(self->step, 2) || *self->page != 1);
	CHECK(uring_deliver(&ring, self->page, "\2", 1) && *self->page == 2);
	reach(self->step, 2);
	CHECK(!reap(child));
}

TEST_F(part, lasting_pin_is_taken_and_stays_with_its_process)
{
	char *other = heap_alloc(&self->heap, KGC_KIND_POINTER_FREE, 64 * KIB);
	struct uring ring;

	if (variant->state == LODGER)
		SKIP(return, "a child has to claim its heap first");
	ASSERT_TRUE(uring_open(&ring));
	if (!uring_pin(&ring, other, self->size) && errno == EOPNOTSUPP)
		SKIP(return, "this kernel's io_uring pins no file's pages");
	EXPECT_TRUE(take(pin_and_store, self, variant->state));
}

TEST(discarded_pointers_keep_nothing_alive)
{
	struct heap heap;
	void **holder, *target;

	ASSERT_EQ(0, heap_create(&heap, GIB, 0));
	holder = heap_alloc(&heap, KGC_KIND_CONSERVATIVE, 64 * KIB);
	target = heap_alloc(&heap, KGC_KIND_POINTER_FREE, 32);
	heap.roots.objects[0] = holder;
	*holder = target;
	ASSERT_EQ(0, madvise(holder, getpagesize(), MADV_DONTNEED));
	ASSERT_EQ(0, heap_pause(&heap, KGC_PAUSE_FULL));
	EXPECT_FALSE(heap_holds(&heap, target));
}

TEST(words_that_are_stretched_over_the_window_do_not_open_it)
{
	const size_t reserved = 16 * MIB;
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, reserved, 0));
	ASSERT_EQ(0, munmap(heap.base + reserved, KGC_WINDOW_SIZE(reserved)));
	ASSERT_EQ(heap.base, mremap(heap.base, reserved, KGC_SPAN(reserved), 0));
	ASSERT_NE(NULL, heap_alloc(&heap, KGC_KIND_POINTER_FREE, MIB));
	EXPECT_EQ(-1, write(memfd_create("sink", 0), heap_map(&heap, 0), 1));
	EXPECT_EQ(-1, write(memfd_create("sink", 0), heap.status, 1));
}

TEST(claim_does_not_make_a_writable_window_of_stretched_words)
{
	const size_t reserved = 16 * MIB, stretch = KGC_MAP_OFFSET(1);
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, reserved, 0));
	ASSERT_NE(NULL, heap_alloc(&heap, KGC_KIND_POINTER_FREE, MIB));
	EXPECT_CHILD(spawn()) {
		int zeroes = open("/dev/zero", O_RDONLY);

		CHECK(!munmap(heap.base + reserved, stretch));
		CHECK(mremap(heap.base, reserved, reserved + stretch, 0) == heap.base);
		CHECK(!mprotect(heap.base, reserved, PROT_READ) && !heap_reopen(&heap));
		for (size_t offset = 0; offset < stretch; offset += KGC_MAP_STRIDE / 2)
			CHECK(read(zeroes, heap.base + reserved + offset, 1) < 0);
	}
}

TEST_HARNESS_MAIN
