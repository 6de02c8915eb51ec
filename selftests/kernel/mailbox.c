// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Calls with no descriptor, and heaps with no reservation. */
#include <kselftest_harness.h>

#include "lib/client.h"

#define RESERVED (256 * MIB)
#define UNANSWERED 1
#define FLAGS (KGC_HEAP_UNRESERVED | KGC_HEAP_MAILBOX)

static void *map_at(void *address, int protection)
{
	return mmap(address, getpagesize(), protection,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

/* A free range with a mailbox below it, and nothing else near for later mappings to crowd it. */
static char *make_room(unsigned int number)
{
	char *mailbox = map_at((char *)KGC_MAILBOX((64 + number) * GIB), PROT_READ | PROT_WRITE);

	CHECK(mailbox != MAP_FAILED);
	return mailbox + KGC_CHUNK_SIZE;
}

static struct kgc_ioc_create creation(char *base, __u32 flags)
{
	return (struct kgc_ioc_create){
		.size = sizeof(struct kgc_ioc_create),
		.flags = flags,
		.base = (uintptr_t)base,
		.reserved = RESERVED,
	};
}

static int create_at(struct heap *heap, char *base, __u32 flags)
{
	struct kgc_ioc_create arg = creation(base, flags);
	int err = call(device(), KGC_IOC_CREATE, &arg);

	*heap = (struct heap){
		.fd = arg.out_fd,
		.base = base,
		.reserved = RESERVED,
		.status = (void *)(base + RESERVED),
	};
	return err;
}

static int post(struct heap *heap, __u32 cmd, void *arg)
{
	struct kgc_mailbox *mailbox = (void *)KGC_MAILBOX(heap->base);

	*mailbox = (struct kgc_mailbox){ cmd, UNANSWERED, (uintptr_t)arg };
	CHECK(!madvise((void *)heap->status, getpagesize(), MADV_WILLNEED));
	return mailbox->out_result;
}

static int set_nursery(struct heap *heap, __u64 bytes)
{
	struct kgc_ioc_set arg = { sizeof(arg), KGC_OPT_NURSERY, bytes };

	return post(heap, KGC_IOC_SET, &arg);
}

FIXTURE(mailbox)
{
	struct heap heap;
};
NO_TEARDOWN(mailbox);

FIXTURE_SETUP(mailbox)
{
	ASSERT_EQ(0, create_at(&self->heap, make_room(0), FLAGS));
}

TEST_F(mailbox, takes_calls_and_reports_their_errors)
{
	struct kgc_ioc_plain abort = { .size = sizeof(abort) };

	close(self->heap.fd);
	EXPECT_EQ(0, set_nursery(&self->heap, MIB));
	EXPECT_EQ(MIB, STATUS(&self->heap, options[KGC_OPT_NURSERY]));
	EXPECT_EQ(-ESRCH, post(&self->heap, KGC_IOC_ABORT, &abort));
	EXPECT_EQ(-EFAULT, post(&self->heap, KGC_IOC_ABORT, NULL));
	EXPECT_EQ(-ENOTTY, post(&self->heap, _IO(KGC_IOC_TYPE, 0xff), &abort));
	EXPECT_EQ(UNANSWERED, post(&self->heap, 0, NULL));
}

TEST_F(mailbox, makes_no_other_heap)
{
	struct kgc_ioc_create arg = creation(make_room(1), FLAGS);

	EXPECT_EQ(-ENOTTY, post(&self->heap, KGC_IOC_CREATE, &arg));
}

TEST_F(mailbox, opens_its_own_heap_alone)
{
	struct kgc_ioc_open arg = { .size = sizeof(arg) };
	struct heap other;

	ASSERT_EQ(0, create_at(&other, make_room(1), KGC_HEAP_UNRESERVED));
	arg.base = (uintptr_t)other.base;
	EXPECT_EQ(-EPERM, post(&self->heap, KGC_IOC_OPEN, &arg));
	arg.base = (uintptr_t)self->heap.base;
	ASSERT_EQ(0, post(&self->heap, KGC_IOC_OPEN, &arg));
	self->heap.fd = arg.out_fd;
	EXPECT_EQ(0, heap_set(&self->heap, KGC_OPT_NURSERY, MIB));
}

TEST_F(mailbox, is_shut_unless_it_was_asked_for)
{
	struct heap other;

	ASSERT_EQ(0, create_at(&other, make_room(1), KGC_HEAP_UNRESERVED));
	EXPECT_EQ(UNANSWERED, set_nursery(&other, MIB));
}

TEST_F(mailbox, is_not_rung_by_advice_on_the_rest_of_the_heap)
{
	struct kgc_mailbox *mailbox = (void *)KGC_MAILBOX(self->heap.base);

	*mailbox = (struct kgc_mailbox){ KGC_IOC_ABORT, UNANSWERED, 0 };
	ASSERT_EQ(0, madvise(self->heap.base, getpagesize(), MADV_WILLNEED));
	ASSERT_EQ(0, madvise((void *)self->heap.status, KGC_MAP_STRIDE, MADV_WILLNEED));
	EXPECT_EQ(UNANSWERED, mailbox->out_result);
}

TEST_F(mailbox, reaches_the_copy_in_a_child_that_outlives_the_original)
{
	int *gone = shared(sizeof(*gone));
	pid_t child = spawn();

	if (!child) {
		close(self->heap.fd);
		CHECK(become(NOBODY) && EVENTUALLY(__atomic_load_n(gone, __ATOMIC_RELAXED)));
		CHECK(!set_nursery(&self->heap, MIB));
		_exit(STATUS(&self->heap, options[KGC_OPT_NURSERY]) != MIB);
	}
	heap_destroy(&self->heap);
	__atomic_store_n(gone, 1, __ATOMIC_RELAXED);
	EXPECT_EQ(0, reap(child));
}

TEST(unreserved_range_must_be_free)
{
	char *base = make_room(0);
	struct heap heap;

	ASSERT_NE(MAP_FAILED, map_at(base + RESERVED / 2, PROT_NONE));
	EXPECT_EQ(-EINVAL, create_at(&heap, base, FLAGS));
}

TEST(unreserved_heap_stops_at_a_mapping_in_its_way)
{
	char *base = make_room(0), *obstacle = base + 20 * MIB;
	struct heap heap;
	int objects = 0;

	ASSERT_EQ(0, create_at(&heap, base, FLAGS));
	ASSERT_EQ(obstacle, map_at(obstacle, PROT_READ));
	while (heap_alloc(&heap, KGC_KIND_POINTER_FREE, KGC_CHUNK_SIZE))
		objects++;
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_EQ(10, objects);
	EXPECT_EQ(20 * MIB, STATUS(&heap, mapped));
	EXPECT_EQ(0, *obstacle);
	EXPECT_EQ(-1, msync((char *)heap.status + KGC_WINDOW_SIZE(20 * MIB), 1, MS_ASYNC));
}

TEST_HARNESS_MAIN
