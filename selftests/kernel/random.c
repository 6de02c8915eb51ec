// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Seeded random ioctls: plausible arguments, with now and then a wild field.
 *
 * KGC_RANDOM_CALLS sets their number and KGC_SEED the choices.
 */
#include <kselftest_harness.h>

#include "lib/client.h"

#define RESERVED (8 * MIB)
#define CALLS_PER_HEAP 400
#define NR_ITEMS 4
#define SCRATCH_BYTES (64 * KIB)

/* All that the module is pointed at, fenced so that it cannot write to the test's own memory. */
static struct scratch {
	struct kgc_order orders[NR_ITEMS];
	struct kgc_range ranges[NR_ITEMS];
	struct kgc_log_record log[NR_ITEMS];
	__u64 words[64];
	__u64 output[];
} * scratch;

static struct heap heap;
static unsigned long seed;

static __u64 below(__u64 limit)
{
	return next_random(&seed) % limit;
}

static __u64 in_heap(void)
{
	return (uintptr_t)heap.base + below(below(4) ? 4 * KIB : RESERVED / 16) * 16;
}

/* Usually below @limit. */
static __u64 number(__u64 limit)
{
	return below(24) ? below(limit) : (1ULL << below(64)) - below(2);
}

/* Usually @good. */
static __u64 address(const void *good)
{
	const __u64 wild[] = { 0, in_heap(), in_heap() + 1, (uintptr_t)heap.status, -below(GIB) };

	return below(24) ? (uintptr_t)good : wild[below(ARRAY_SIZE(wild))];
}

static struct kgc_log_record random_record(void)
{
	struct kgc_log_record record = { number(KGC_LOG_KIND + 1),
					 below(2) ? 0 : number(4),
					 number(16),
					 in_heap(),
					 in_heap(),
					 below(2) * in_heap() };

	if (record.op == KGC_LOG_ROOT || record.op >= KGC_LOG_UNIT) {
		record.a = address(&scratch->words[below(32)]);
		record.b = record.a + number(32) * 8;
	}
	if (record.op == KGC_LOG_UNIT)
		record.c = address(&scratch->words[below(64)]);
	if (record.op == KGC_LOG_DISPLACEMENT)
		record.a = number(KGC_MAX_DISPLACEMENT);
	if (record.op >= KGC_LOG_RELY)
		record.a = number(2);
	return record;
}

static struct kgc_safepoint random_safepoint(void)
{
	for (int i = 0; i < NR_ITEMS; i++) {
		__u64 start = address(&scratch->words[below(32)]);

		scratch->ranges[i] = (struct kgc_range){ start, start + below(256), number(5), 0 };
		scratch->log[i] = random_record();
		scratch->words[below(64)] = below(4) ? in_heap() : number(4);
	}
	return (struct kgc_safepoint){ address(scratch->log), below(2) * number(NR_ITEMS),
				       address(scratch->ranges), number(NR_ITEMS), 0 };
}

static int random_kind(void)
{
	struct kgc_ioc_kind arg = {
		.size = sizeof(arg),
		.flags = below(4) ? 0 : number(4),
		.scan = number(KGC_SCAN_WEAK_TABLE + 1),
	};

	if (arg.scan == KGC_SCAN_REFERENCE)
		arg.ref_type = number(KGC_NR_REF_TYPES);
	if (arg.scan == KGC_SCAN_LAYOUT || arg.scan >= KGC_SCAN_REFERENCE) {
		arg.fixed_words = number(8);
		arg.fixed[0] = number(1 << (arg.fixed_words % 8));
		arg.element_words = number(3);
		arg.element = number(1 << (arg.element_words % 8));
		arg.tag_mask = number(2);
	}
	return call(heap.fd, KGC_IOC_ADD_KIND, &arg);
}

static int random_refill(void)
{
	struct kgc_ioc_refill arg = {
		.size = sizeof(arg),
		.nr_orders = 1 + number(NR_ITEMS),
		.orders = address(scratch->orders),
		.grants = address(scratch->output),
		.max_grants = 1 + number(8),
	};

	for (int i = 0; i < NR_ITEMS; i++)
		scratch->orders[i] = (struct kgc_order){ number(6), 1 + number(KGC_CLASS_LARGE),
							 number(64 * KIB) };
	return call(heap.fd, KGC_IOC_REFILL, &arg);
}

static int random_pause(void)
{
	struct kgc_ioc_pause arg = {
		.size = sizeof(arg),
		.flags = below(2) * number(KGC_PAUSE_FLAGS + 1),
		.kind = number(KGC_NR_PAUSE_KINDS),
		.max_batch = 1 + number(64),
		.at = random_safepoint(),
		.batch = address(scratch->output),
		.pending = below(8) ? 0 : in_heap(),
		.report = address(scratch->output),
		.report_size = number(2 * sizeof(struct kgc_report)),
	};

	return call(heap.fd, below(4) ? KGC_IOC_PAUSE : KGC_IOC_RESUME, &arg);
}

static int random_walk(void)
{
	struct kgc_ioc_walk arg = {
		.size = sizeof(arg),
		.mode = number(3),
		.at = random_safepoint(),
		.object = in_heap(),
		.records = address(scratch->output),
		.max_records = 1 + number(256),
	};

	return call(heap.fd, below(2) ? KGC_IOC_WALK : KGC_IOC_WALK_MORE, &arg);
}

static int random_events(void)
{
	struct kgc_ioc_events arg = {
		.size = sizeof(arg),
		.max_events = 1 + number(64),
		.events = address(scratch->output),
	};

	return call(heap.fd, KGC_IOC_EVENTS, &arg);
}

static int random_sweep(void)
{
	struct kgc_ioc_sweep arg = { sizeof(arg), number(4), in_heap() & -KGC_PAGE_SIZE };

	return call(heap.fd, KGC_IOC_SWEEP, &arg);
}

static int random_extend(void)
{
	struct kgc_ioc_extend arg = { sizeof(arg),
				      0,
				      in_heap() & -KGC_PAGE_SIZE,
				      number(KGC_MAX_SMALL),
				      number(2 * KGC_CHUNK_SIZE),
				      0 };

	return call(heap.fd, KGC_IOC_EXTEND, &arg);
}

static int random_abort(void)
{
	struct kgc_ioc_plain arg = { sizeof(arg), number(1) };

	return call(heap.fd, KGC_IOC_ABORT, &arg);
}

static int random_set(void)
{
	/* Not KGC_OPT_TEST, which can make a pause sleep. */
	return heap_set(&heap, below(KGC_NR_OPTIONS), number(6));
}

static int random_memory(void)
{
	struct kgc_ioc_memory arg = { sizeof(arg), number(KGC_NR_MEMORY_SOURCES), number(64 * MIB),
				      number(64 * MIB), number(64 * MIB) };

	return call(heap.fd, KGC_IOC_MEMORY, &arg);
}

static int random_bytes(void)
{
	unsigned long cmd = _IO(KGC_IOC_TYPE, below(0x22));
	__u32 arg[64];

	for (size_t i = 0; i < ARRAY_SIZE(arg); i++)
		arg[i] = below(2) * number(4);
	arg[0] = number(32) * 8;
	arg[1] |= cmd == KGC_IOC_DONATE;
	return call(below(8) ? heap.fd : device(), cmd, arg);
}

static bool is_documented(int err)
{
	static const int errors[] = { 0,      ENOTTY, E2BIG,  EOPNOTSUPP, EINVAL, ENOENT, EEXIST,
				      EFAULT, ENOMEM, ENOSPC, EBUSY,	  ESRCH,  EUCLEAN };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		if (err == -errors[i])
			return true;
	}
	return false;
}

TEST(random_calls_get_documented_errors_and_harm_no_neighbour)
{
	static int (*const calls[])(
		void) = { random_kind,	random_refill, random_refill, random_pause, random_pause,
			  random_walk,	random_events, random_abort,  random_set,   random_bytes,
			  random_sweep, random_extend, random_memory };
	long total = env_or("KGC_RANDOM_CALLS", 4000), succeeded = 0;
	struct neighbour neighbour;

	seed = env_or("KGC_SEED", 1);
	neighbour_start(&neighbour);
	scratch = (void *)reserve(2 * MIB);
	ASSERT_EQ(0, mprotect(scratch, SCRATCH_BYTES, PROT_READ | PROT_WRITE));

	for (long i = 0; i < total; i++) {
		int err;

		if (i % CALLS_PER_HEAP == 0) {
			heap_destroy(&heap);
			ASSERT_EQ(0, heap_create(&heap, RESERVED, below(4)));
			ASSERT_EQ(0, heap_use_gang(&heap, 2));
			ASSERT_EQ(0, heap_grow_lists(&heap, 32 * KIB, 1));
		}
		err = calls[below(ARRAY_SIZE(calls))]();
		ASSERT_TRUE(is_documented(err))
		TH_LOG("call %ld returned %d", i, err);
		succeeded += !err;
	}
	TH_LOG("%ld of %ld calls succeeded", succeeded, total);
	EXPECT_LT(total / 8, succeeded);
	EXPECT_TRUE(neighbour_stop(&neighbour));
}

TEST_HARNESS_MAIN
