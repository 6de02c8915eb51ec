// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Arguments of every size, and the errors that the contract promises. */
#include <kselftest_harness.h>

#include "lib/client.h"

#define RESERVED (64 * MIB)
#define EXCESS 32 /* more than any argument has grown by */

FIXTURE(argument)
{
	struct heap heap;
	int fd;
	struct kgc_order order;
	__u64 output[64];
	union {
		__u32 size;
		union kgc_ioc_arg ioc;
		char bytes[256];
	} arg;
};

FIXTURE_VARIANT(argument)
{
	unsigned long cmd;
	__u32 size;
	int result;
	/* Where a __u32 lies in which the top bit means nothing yet, or 0. */
	size_t unknown;
};

/* Sizes are spelled out, because built programs go on passing them after an argument has grown. */
#define VARIANT(name, type, size, result, field)                                     \
	FIXTURE_VARIANT_ADD(argument, name)                                          \
	{                                                                            \
		KGC_IOC_##name, size, result, offsetof(struct kgc_ioc_##type, field) \
	}

VARIANT(CREATE, create, 64, 0, flags);
VARIANT(OPEN, open, 16, 0, size);
VARIANT(SET, set, 16, 0, option);
VARIANT(MEMORY, memory, 32, 0, size);
VARIANT(ADD_KIND, kind, 144, 0, flags);
VARIANT(REFILL, refill, 32, 0, size);
VARIANT(PAUSE, pause, 112, 0, flags);
VARIANT(RESUME, pause, 112, -ESRCH, flags);
VARIANT(ABORT, plain, 8, -ESRCH, flags);
VARIANT(EVENTS, events, 24, 0, __reserved);
VARIANT(WALK, walk, 80, 0, flags);
VARIANT(WALK_MORE, walk, 80, -ESRCH, size);
VARIANT(TAKE_WALK, take_walk, 16, -ESRCH, __reserved);
VARIANT(DONATE, plain, 8, 0, flags);
VARIANT(SWEEP, sweep, 16, 0, flags);
VARIANT(FAILED, plain, 8, 0, flags);
VARIANT(EXTEND, extend, 40, -EINVAL, size);

static bool is_on_device(unsigned long cmd)
{
	return cmd == KGC_IOC_CREATE || cmd == KGC_IOC_OPEN;
}

/* Makes the argument a good one, of the exact size. */
static void prepare(FIXTURE_DATA(argument) * self, const FIXTURE_VARIANT(argument) * variant)
{
	__u64 output = (uintptr_t)self->output;

	memset(&self->arg, 0, sizeof(self->arg));
	switch (variant->cmd) {
	case KGC_IOC_CREATE:
		self->arg.ioc.create.base = (uintptr_t)reserve(RESERVED);
		self->arg.ioc.create.reserved = RESERVED;
		break;
	case KGC_IOC_OPEN:
		self->arg.ioc.open.base = (uintptr_t)self->heap.base;
		break;
	case KGC_IOC_SET:
		self->arg.ioc.set = (struct kgc_ioc_set){ .option = KGC_OPT_WORKERS, .value = 1 };
		break;
	case KGC_IOC_REFILL:
		self->order = (struct kgc_order){ KGC_KIND_POINTER_FREE, 1, 16 };
		self->arg.ioc.refill = (struct kgc_ioc_refill){ .nr_orders = 1,
								.orders = (uintptr_t)&self->order,
								.grants = output,
								.max_grants = 1 };
		break;
	case KGC_IOC_PAUSE:
	case KGC_IOC_RESUME:
		self->arg.ioc.pause = (struct kgc_ioc_pause){ .kind = KGC_PAUSE_FULL,
							      .batch = output,
							      .max_batch = 1 };
		break;
	case KGC_IOC_EVENTS:
		self->arg.ioc.events = (struct kgc_ioc_events){ .events = output, .max_events = 1 };
		break;
	case KGC_IOC_WALK:
	case KGC_IOC_WALK_MORE:
		self->arg.ioc.walk = (struct kgc_ioc_walk){ .records = output, .max_records = 8 };
		break;
	case KGC_IOC_DONATE:
		self->arg.ioc.plain.flags = KGC_DONATE_DISMISS;
		break;
	}
	self->arg.size = variant->size;
}

FIXTURE_SETUP(argument)
{
	ASSERT_EQ(0, heap_create(&self->heap, RESERVED, 0));
	self->fd = is_on_device(variant->cmd) ? device() : self->heap.fd;
	prepare(self, variant);
}

NO_TEARDOWN(argument);

TEST_F(argument, is_accepted_from_its_exact_size_up_while_the_excess_is_zero)
{
	self->arg.size = 0;
	EXPECT_EQ(-EINVAL, call(self->fd, variant->cmd, &self->arg));
	self->arg.size = variant->size - 1;
	EXPECT_EQ(-EINVAL, call(self->fd, variant->cmd, &self->arg));
	self->arg.size = UINT32_MAX;
	EXPECT_EQ(-E2BIG, call(self->fd, variant->cmd, &self->arg));
	self->arg.size = variant->size + EXCESS;
	self->arg.bytes[variant->size + EXCESS - 1] = 1;
	EXPECT_EQ(-E2BIG, call(self->fd, variant->cmd, &self->arg));

	self->arg.size = variant->size;
	EXPECT_EQ(variant->result, call(self->fd, variant->cmd, &self->arg));
	EXPECT_EQ(1, self->arg.bytes[variant->size + EXCESS - 1]);

	prepare(self, variant);
	self->arg.size += EXCESS;
	EXPECT_EQ(variant->result, call(self->fd, variant->cmd, &self->arg));
}

TEST_F(argument, is_refused_if_unreadable_misdirected_or_unknown)
{
	int other_fd = is_on_device(variant->cmd) ? self->heap.fd : device();
	__u32 top_bit = 1U << 31;

	EXPECT_EQ(-EFAULT, call(self->fd, variant->cmd, NULL));
	EXPECT_EQ(-ENOTTY, call(other_fd, variant->cmd, &self->arg));
	EXPECT_EQ(-ENOTTY, call(self->fd, variant->cmd + (1 << _IOC_TYPESHIFT), &self->arg));

	if (!is_on_device(variant->cmd)) {
		pid_t child = spawn();

		if (!child)
			_exit(-call(self->fd, variant->cmd, &self->arg));
		EXPECT_EQ(EPERM, reap(child));
	}

	if (variant->unknown) {
		memcpy(&self->arg.bytes[variant->unknown], &top_bit, sizeof(top_bit));
		EXPECT_EQ(-EOPNOTSUPP, call(self->fd, variant->cmd, &self->arg));
	}
}

static int create(const char *base, __u64 reserved)
{
	struct kgc_ioc_create arg = { .size = sizeof(arg),
				      .base = (uintptr_t)base,
				      .reserved = reserved };
	int err = call(device(), KGC_IOC_CREATE, &arg);

	CHECK(!err || arg.out_fd == -1);
	return err;
}

TEST(create_needs_an_aligned_and_whole_reservation)
{
	char *base = reserve(RESERVED), *last = base + KGC_SPAN(RESERVED) - getpagesize();

	EXPECT_EQ(-EINVAL, create(NULL, RESERVED));
	EXPECT_EQ(-EINVAL, create(base + 64 * KIB, KGC_CHUNK_SIZE));
	EXPECT_EQ(-EINVAL, create(base, 0));
	EXPECT_EQ(-EINVAL, create(base, KGC_CHUNK_SIZE + 64 * KIB));
	EXPECT_EQ(-EINVAL, create(reserve(2 * KGC_MAX_RESERVED), 2 * KGC_MAX_RESERVED));
	EXPECT_EQ(-EINVAL, create((char *)-KGC_CHUNK_SIZE, RESERVED));

	ASSERT_EQ(0, mprotect(last, getpagesize(), PROT_READ | PROT_WRITE));
	EXPECT_EQ(-EINVAL, create(base, RESERVED));
	ASSERT_EQ(0, munmap(last, getpagesize()));
	EXPECT_EQ(-EINVAL, create(base, RESERVED));

	EXPECT_EQ(0, create(base, RESERVED / 2));
	EXPECT_EQ(-EINVAL, create(base, RESERVED / 2));
}

TEST(create_needs_a_root_tag_within_its_mask)
{
	struct kgc_ioc_create arg = { .size = sizeof(arg),
				      .base = (uintptr_t)reserve(RESERVED),
				      .reserved = RESERVED,
				      .root_tag = 1 };

	EXPECT_EQ(-EINVAL, call(device(), KGC_IOC_CREATE, &arg));
	arg.root_tag_mask = 1;
	EXPECT_EQ(0, call(device(), KGC_IOC_CREATE, &arg));
}

TEST(range_of_tags_must_be_in_order_and_leave_the_address_whole)
{
	const __u64 mask = 0xffffULL << 48, one = 1ULL << 48;
	const struct {
		__u64 last_tag, address_mask;
		int result;
	} ranges[] = {
		{ 0, ~mask, -EINVAL },	     { 2 * one + 1, ~mask, -EINVAL },
		{ 2 * one, ~0ULL, -EINVAL }, { 2 * one, UINT32_MAX, -EINVAL },
		{ 2 * one, ~mask, 0 },
	};
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, RESERVED, 0));
	for (size_t i = 0; i < sizeof(ranges) / sizeof(*ranges); i++) {
		struct kgc_ioc_create create = {
			.size = sizeof(create),
			.flags = KGC_HEAP_TAG_RANGE,
			.base = (uintptr_t)reserve(RESERVED),
			.reserved = RESERVED,
			.root_tag_mask = mask,
			.root_tag = one,
			.root_last_tag = ranges[i].last_tag,
			.root_address_mask = ranges[i].address_mask,
		};
		struct kgc_ioc_kind kind = {
			.size = sizeof(kind),
			.flags = KGC_KIND_TAG_RANGE,
			.scan = KGC_SCAN_LAYOUT,
			.tag_mask = mask,
			.tag = one,
			.last_tag = ranges[i].last_tag,
			.address_mask = ranges[i].address_mask,
		};

		EXPECT_EQ(ranges[i].result, call(device(), KGC_IOC_CREATE, &create));
		EXPECT_EQ(ranges[i].result, call(heap.fd, KGC_IOC_ADD_KIND, &kind));
	}
}

TEST(create_that_cannot_reply_leaves_no_descriptor)
{
	struct kgc_ioc_create *arg = shared(sizeof(*arg));
	int next_fd = dup(device());

	close(next_fd);
	*arg = (struct kgc_ioc_create){ .size = sizeof(*arg),
					.base = (uintptr_t)reserve(RESERVED),
					.reserved = RESERVED };
	ASSERT_EQ(0, mprotect(arg, sizeof(*arg), PROT_READ));
	EXPECT_EQ(-EFAULT, call(device(), KGC_IOC_CREATE, arg));
	EXPECT_EQ(next_fd, dup(device()));
}

TEST(open_finds_a_heap_by_its_base_alone)
{
	struct kgc_ioc_open arg = { .size = sizeof(arg) };
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, RESERVED, 0));
	ASSERT_EQ(0, heap_grow_lists(&heap, 64 * KIB, 2));
	EXPECT_EQ(-ENOENT, call(device(), KGC_IOC_OPEN, &arg));
	arg.base = (uintptr_t)heap.base + KGC_CHUNK_SIZE;
	EXPECT_EQ(-ENOENT, call(device(), KGC_IOC_OPEN, &arg));
	arg.base = -KGC_CHUNK_SIZE;
	EXPECT_EQ(-ENOENT, call(device(), KGC_IOC_OPEN, &arg));

	close(heap.fd);
	heap.fd = -1;
	ASSERT_EQ(0, heap_reopen(&heap));
	EXPECT_EQ(FD_CLOEXEC, fcntl(heap.fd, F_GETFD));
	EXPECT_EQ(0, heap_pause(&heap, KGC_PAUSE_FULL));
	EXPECT_TRUE(heap_lists_intact(&heap));
}

TEST(values_out_of_range_get_their_documented_errors)
{
	struct kgc_range unreadable = { .start = 64 * KIB, .end = 65 * KIB };
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, RESERVED, 0));
	ASSERT_EQ(0, heap_grow_lists(&heap, 64 * KIB, 2));
	EXPECT_EQ(-EINVAL, heap_set(&heap, KGC_OPT_WORKERS, 0));
	EXPECT_EQ(-EINVAL, heap_set(&heap, KGC_OPT_WORKERS, KGC_MAX_WORKERS + 1));
	EXPECT_EQ(-EOPNOTSUPP, heap_set(&heap, KGC_NR_OPTIONS, 0));
	EXPECT_EQ(NULL, heap_alloc(&heap, KGC_MAX_KINDS - 1, 16));
	EXPECT_EQ(ENOENT, errno);
	EXPECT_EQ(-EOPNOTSUPP, heap_pause(&heap, KGC_NR_PAUSE_KINDS));
	EXPECT_EQ(-ESRCH, heap_pause(&heap, KGC_PAUSE_REMARK));
	EXPECT_EQ(-EFAULT, heap_pause_with(&heap, KGC_PAUSE_FULL, 0, NULL, 1));
	EXPECT_EQ(-EFAULT, heap_pause_with(&heap, KGC_PAUSE_FULL, 0, &unreadable, 1));
	EXPECT_TRUE(heap_lists_intact(&heap));
}

TEST(weak_range_is_cleared_and_takes_no_flag_of_a_root)
{
	void **word = shared(sizeof(*word));
	struct kgc_range range = { .start = (uintptr_t)word, .end = (uintptr_t)(word + 1) };
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, RESERVED, 0));
	*word = heap_alloc(&heap, KGC_KIND_POINTER_FREE, 16);
	ASSERT_NE(NULL, *word);
	range.flags = KGC_RANGE_OLD;
	EXPECT_EQ(-EINVAL, heap_pause_with(&heap, KGC_PAUSE_FULL, 0, &range, 1));
	range.flags = KGC_RANGE_WEAK | KGC_RANGE_PRECISE;
	EXPECT_EQ(-EINVAL, heap_pause_with(&heap, KGC_PAUSE_FULL, 0, &range, 1));
	range.flags = KGC_RANGE_WEAK;
	EXPECT_EQ(0, heap_pause_with(&heap, KGC_PAUSE_FULL, 0, &range, 1));
	EXPECT_EQ(NULL, *word);

	*word = heap_alloc(&heap, KGC_KIND_POINTER_FREE, 16);
	ASSERT_EQ(0, mprotect(word, sizeof(*word), PROT_READ));
	EXPECT_EQ(-EFAULT, heap_pause_with(&heap, KGC_PAUSE_FULL, 0, &range, 1));
	EXPECT_EQ(0, heap_pause(&heap, KGC_PAUSE_FULL));
}

TEST(poll_reports_a_wanted_remark)
{
	struct pollfd wanted = { .events = POLLPRI };
	struct heap heap;

	ASSERT_EQ(0, heap_create(&heap, RESERVED, 0));
	ASSERT_EQ(0, heap_grow_lists(&heap, MIB, 1));
	ASSERT_EQ(0, heap_settle(&heap));
	wanted.fd = heap.fd;
	EXPECT_EQ(0, poll(&wanted, 1, 0));

	ASSERT_EQ(0, heap_pause(&heap, KGC_PAUSE_CONCURRENT_START));
	EXPECT_EQ(1, poll(&wanted, 1, -1));
	EXPECT_EQ(KGC_WANT_REMARK, STATUS(&heap, wanted));
	ASSERT_EQ(0, heap_pause(&heap, KGC_PAUSE_REMARK));
	EXPECT_EQ(0, poll(&wanted, 1, 0));
}

#ifdef __x86_64__
/* Enters through the 32-bit gate, which makes this process a 32-bit caller for one call. */
static int call_32(int fd, unsigned int cmd, void *arg)
{
	long result = 54; /* ioctl, on i386 */

	asm volatile("int $0x80"
		     : "+a"(result)
		     : "b"(fd), "c"(cmd), "d"(arg)
		     : "memory", "r8", "r9", "r10", "r11");
	return (int)result;
}

TEST(caller_of_32_bits_is_refused)
{
	struct kgc_ioc_open *arg = mmap(NULL, sizeof(*arg), PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	pid_t probe = spawn();
	struct heap heap;

	if (!probe)
		_exit(-call_32(-1, 0, NULL));
	if (reap(probe) != EBADF)
		SKIP(return, "this kernel has no 32-bit calls");

	ASSERT_EQ(0, heap_create(&heap, RESERVED, 0));
	*arg = (struct kgc_ioc_open){ .size = sizeof(*arg), .base = (uintptr_t)heap.base };
	EXPECT_EQ(-ENOTTY, call_32(device(), KGC_IOC_OPEN, arg));
	EXPECT_EQ(-ENOTTY, call_32(heap.fd, KGC_IOC_SET, arg));
	EXPECT_EQ(0, call(device(), KGC_IOC_OPEN, arg));
}
#endif

TEST_HARNESS_MAIN
