// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reruns each sequence with its first allocation or user copy failing, then its second, and so on.
 * It may fail, but must lose no live object. The checking kernel looks for leaks afterwards.
 */
#include <kselftest_harness.h>
#include <sys/rseq.h>

#include "lib/client.h"

#define LIST_BYTES (16 * KIB)
#define MARK_STACK 64

static int fail_nth;

static void arm(long nth)
{
	char text[32];
	int length = snprintf(text, sizeof(text), "%ld", nth);

	/* The write may be the very copy that fails. */
	CHECK(pwrite(fail_nth, text, length, 0) == length || !nth);
}

/* Returns whether the failure has happened. */
static bool disarm(void)
{
	char text[32] = "";
	bool read = pread(fail_nth, text, sizeof(text) - 1, 0) > 0;

	arm(0);
	arm(0);
	return read && text[0] == '0';
}

static int create(struct heap *heap)
{
	struct heap fresh;
	int err = heap_create(&fresh, GIB, 0) ?: heap_grow_lists(&fresh, LIST_BYTES, 2);

	CHECK(!fresh.base || heap_lists_intact(&fresh));
	heap_destroy(&fresh);
	return err;
}

static int collect(struct heap *heap)
{
	return heap_pause(heap, KGC_PAUSE_YOUNG) ?: heap_pause(heap, KGC_PAUSE_FULL);
}

static int walk(struct heap *heap)
{
	long objects = heap_walk(heap);

	CHECK(objects < 0 || objects == (long)heap->nr_nodes);
	return objects < 0 ? (int)objects : 0;
}

static int copy(struct heap *heap)
{
	pid_t child = fork();

	if (!child) {
		int err = heap_reopen(heap) ?: heap_pause(heap, KGC_PAUSE_YOUNG);

		_exit(err ? err != -ENOMEM : !heap_lists_intact(heap));
	}
	return child < 0 ? -errno : 0;
}

/* With a child that has either the heap as it was, or none. */
static int end_loans(struct heap *heap)
{
	int ends[2], err;
	pid_t child;

	/* That is its word for having no memory for an inode. */
	if (pipe(ends))
		return errno == ENFILE ? -ENOMEM : -errno;
	child = fork();
	if (!child) {
		close(ends[1]);
		err = heap_reopen(heap);
		CHECK(!read(ends[0], ends, 1));
		_exit(err ? err != -ENOMEM : !STATUS(heap, lost) && !heap_lists_intact(heap));
	}
	err = child < 0 ? -errno : heap_grow_lists(heap, KIB, 1) ?: collect(heap);
	close(ends[0]);
	close(ends[1]);
	return err;
}

typedef int sequence_fn(struct heap *heap);

FIXTURE(fail_nth)
{
	struct heap heap;
};
NO_TEARDOWN(fail_nth);

FIXTURE_VARIANT(fail_nth)
{
	sequence_fn *run;
	__u32 flags;
	bool in_child;
	/* The sequence leaves the heap as it was, so one will do for all runs. */
	bool reuse;
};

FIXTURE_VARIANT_ADD(fail_nth, create){ .run = create, .reuse = true };
FIXTURE_VARIANT_ADD(fail_nth, collect){ .run = collect };
FIXTURE_VARIANT_ADD(fail_nth, cycle){ .run = heap_cycle };
FIXTURE_VARIANT_ADD(fail_nth, evacuate){ .run = collect, .flags = KGC_HEAP_MOVING };
FIXTURE_VARIANT_ADD(fail_nth, walk){ .run = walk, .reuse = true };
FIXTURE_VARIANT_ADD(fail_nth, fork){ .run = copy, .reuse = true };
FIXTURE_VARIANT_ADD(fail_nth, end_loans){ .run = end_loans, .flags = KGC_HEAP_MOVING };
FIXTURE_VARIANT_ADD(fail_nth,
		    open_after_fork){ .run = heap_reopen, .in_child = true, .reuse = true };

FIXTURE_SETUP(fail_nth)
{
	if (access("/proc/thread-self/fail-nth", F_OK))
		SKIP(return, "this kernel injects no faults");
	/* After a fork the kernel's write to this area needs a page, and failing that is a SIGSEGV. */
	if (__rseq_size)
		ASSERT_EQ(0, syscall(SYS_rseq, (char *)__builtin_thread_pointer() + __rseq_offset,
				     sizeof(struct rseq), RSEQ_FLAG_UNREGISTER, RSEQ_SIG));
}

/* Returns whether there was an @nth thing to fail. */
static bool attempt(const FIXTURE_VARIANT(fail_nth) * variant, struct heap *heap, long nth)
{
	struct kgc_ioc_plain abort = { .size = sizeof(abort) };
	int err, status;
	bool failed;

	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	arm(nth);
	err = variant->run(heap);
	failed = disarm();
	close(fail_nth);
	CHECK(!err || (failed && (err == -ENOMEM || err == -EFAULT)));

	CHECK(wait(&status) < 0 || !status);
	CHECK(!heap_reopen(heap));
	call(heap->fd, KGC_IOC_ABORT, &abort);
	CHECK(!heap_set(heap, KGC_OPT_VERIFY, 1) && !heap_pause(heap, KGC_PAUSE_YOUNG));
	CHECK(!heap_set(heap, KGC_OPT_VERIFY, 0) && heap_lists_intact(heap));
	return failed;
}

static bool prepare(struct heap *heap, __u32 flags)
{
	heap_destroy(heap);
	return !heap_create(heap, GIB, flags) && !heap_use_gang(heap, 2) &&
	       !heap_set(heap, KGC_OPT_MARK_STACK, MARK_STACK) &&
	       !heap_grow_lists(heap, LIST_BYTES, 8);
}

TEST_F_TIMEOUT(fail_nth, each_failure_gives_an_error_or_none_and_loses_no_object, 900)
{
	struct heap *heap = &self->heap;
	bool *failed = shared(sizeof(*failed));
	long nth = 0;

	do {
		if (!nth || !variant->reuse)
			ASSERT_TRUE(prepare(heap, variant->flags));
		nth++;
		if (variant->in_child) {
			ASSERT_CHILD(spawn())
				*failed = attempt(variant, heap, nth);
		} else {
			*failed = attempt(variant, heap, nth);
		}
	} while (*failed);
	TH_LOG("%ld failure points", nth - 1);
	EXPECT_LT(2, nth);
}

TEST_HARNESS_MAIN
