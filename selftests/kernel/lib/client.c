// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

#define MAX_GRANTS 64
#define MAX_RECORDS 512

int call(int fd, unsigned long cmd, void *arg)
{
	return ioctl(fd, cmd, arg) ? -errno : 0;
}

int device(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = open(KGC_DEVICE, O_RDWR | O_CLOEXEC);
	return fd;
}

char *reserve(__u64 reserved)
{
	size_t span = KGC_SPAN(reserved), lead;
	char *start = mmap(NULL, span + KGC_CHUNK_SIZE, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	lead = -(uintptr_t)start % KGC_CHUNK_SIZE;
	if (lead)
		munmap(start, lead);
	munmap(start + lead + span, KGC_CHUNK_SIZE - lead);
	return start + lead;
}

int heap_create(struct heap *heap, __u64 reserved, __u32 flags)
{
	struct kgc_ioc_create arg = { .size = sizeof(arg), .flags = flags, .reserved = reserved };
	struct kgc_ioc_kind kind = {
		.size = sizeof(kind), .scan = KGC_SCAN_LAYOUT, .fixed_words = 2, .fixed = { 1 }
	};
	int err;

	*heap = (struct heap){ .fd = -1, .base = reserve(reserved), .reserved = reserved };
	if (!heap->base)
		return -ENOMEM;
	heap->status = (void *)(heap->base + reserved);

	arg.base = (uintptr_t)heap->base;
	err = call(device(), KGC_IOC_CREATE, &arg);
	if (!err) {
		heap->fd = arg.out_fd;
		err = call(heap->fd, KGC_IOC_ADD_KIND, &kind);
		heap->node_kind = kind.out_kind;
	}
	if (err)
		heap_destroy(heap);
	return err;
}

int heap_reopen(struct heap *heap)
{
	struct kgc_ioc_open arg = { .size = sizeof(arg), .base = (uintptr_t)heap->base };
	int err = call(device(), KGC_IOC_OPEN, &arg);

	if (!err) {
		close(heap->fd);
		heap->fd = arg.out_fd;
	}
	return err;
}

void heap_destroy(struct heap *heap)
{
	if (!heap->base)
		return;
	close(heap->fd);
	munmap(heap->base, KGC_SPAN(heap->reserved));
	heap->base = NULL;
}

int heap_set(struct heap *heap, enum kgc_option option, __u64 value)
{
	struct kgc_ioc_set arg = { .size = sizeof(arg), .option = option, .value = value };

	return call(heap->fd, KGC_IOC_SET, &arg);
}

int heap_use_gang(struct heap *heap, unsigned int workers)
{
	return heap_set(heap, KGC_OPT_WORKERS, workers) ?:
		       heap_set(heap, KGC_OPT_TEST, KGC_TEST_WAKE_ALWAYS);
}

const struct kgc_map *heap_map(const struct heap *heap, __u64 chunk)
{
	return (void *)(heap->base + heap->reserved + KGC_MAP_OFFSET(chunk));
}

static __u64 descriptor(const struct heap *heap, __u64 page)
{
	return heap_map(heap, page / KGC_CHUNK_PAGES)->pages[page % KGC_CHUNK_PAGES];
}

static const __u8 *states(const struct heap *heap, __u64 page)
{
	return &heap_map(heap, page / KGC_CHUNK_PAGES)
			->state[page % KGC_CHUNK_PAGES * KGC_PAGE_SLOTS];
}

bool heap_holds(const struct heap *heap, const void *object)
{
	__u64 offset = (const char *)object - heap->base, page = offset / KGC_PAGE_SIZE, slot = 0;
	__u32 size_class;
	__u8 state;

	if (offset >= heap->reserved)
		return false;
	size_class = KGC_DESC_CLASS(descriptor(heap, page));
	if (size_class == KGC_CLASS_FREE || size_class == KGC_CLASS_TAIL)
		return false;
	if (size_class != KGC_CLASS_LARGE) {
		page -= KGC_DESC_RUN(descriptor(heap, page));
		slot = (offset - page * KGC_PAGE_SIZE) / KGC_CLASS_SIZE(size_class);
	}
	state = states(heap, page)[slot];
	return state ? state & KGC_STATE_LIVE : slot < KGC_DESC_FRESH(descriptor(heap, page));
}

/* Returns the number of grants, or a negative errno. */
static int refill(struct heap *heap, struct kgc_order order, struct kgc_grant *grants, __u32 max)
{
	struct kgc_ioc_refill arg = {
		.size = sizeof(arg),
		.nr_orders = 1,
		.orders = (uintptr_t)&order,
		.grants = (uintptr_t)grants,
		.max_grants = max,
	};

	return call(heap->fd, KGC_IOC_REFILL, &arg) ?: (int)arg.out_nr_grants;
}

/* Zeroes and returns the first free slot from *@slot on, or NULL at the block's end. */
static void *next_slot(struct heap *heap, const struct kgc_grant *grant, __u32 size_class,
		       __u32 *slot)
{
	const __u8 *state = states(heap, (grant->address - (uintptr_t)heap->base) / KGC_PAGE_SIZE);
	size_t size = KGC_CLASS_SIZE(size_class);

	for (; *slot < KGC_CLASS_PAGES(size_class) * KGC_PAGE_SIZE / size; ++*slot) {
		if (!state[*slot])
			return memset((char *)(uintptr_t)grant->address + (*slot)++ * size, 0,
				      size);
	}
	return NULL;
}

void *heap_alloc(struct heap *heap, __u32 kind, __u64 bytes)
{
	__u32 size_class = bytes > KGC_MAX_SMALL ? KGC_CLASS_LARGE : kgc_size_class(bytes);
	struct kgc_grant grant = {};
	int err = refill(heap, (struct kgc_order){ kind, size_class, bytes }, &grant, 1);
	void *object = (void *)(uintptr_t)grant.address;
	__u32 slot = 0;

	if (err < 0) {
		errno = -err;
		return NULL;
	}
	if (size_class == KGC_CLASS_LARGE)
		return grant.flags & KGC_GRANT_ZEROED ? object : memset(object, 0, bytes);

	object = next_slot(heap, &grant, size_class, &slot);
	while (next_slot(heap, &grant, size_class, &slot))
		;
	return object;
}

static void link_node(struct heap *heap, struct node *node)
{
	struct node **list = &heap->roots.lists[heap->nr_nodes % NR_LISTS];

	*node = (struct node){ .next = *list, .position = heap->nr_nodes++ };
	*list = node;
}

int heap_grow_lists(struct heap *heap, __u64 bytes, unsigned int keep_one_in)
{
	struct kgc_order order = { heap->node_kind, kgc_size_class(sizeof(struct node)), bytes };
	struct kgc_grant grants[MAX_GRANTS] = {};

	for (__u64 made = 0; made * sizeof(struct node) < bytes;) {
		struct node *node;
		int nr;

		order.bytes = bytes - made * sizeof(struct node);
		nr = refill(heap, order, grants, MAX_GRANTS);
		if (nr < 0)
			return nr;
		for (int i = 0; i < nr; i++) {
			__u32 slot = 0;

			while ((node = next_slot(heap, &grants[i], order.size_class, &slot))) {
				if (made++ % keep_one_in == 0)
					link_node(heap, node);
			}
		}
	}
	return 0;
}

void heap_drop_lists(struct heap *heap)
{
	memset(heap->roots.lists, 0, sizeof(heap->roots.lists));
	heap->nr_nodes = 0;
}

bool heap_lists_intact(const struct heap *heap)
{
	const struct node *next[NR_LISTS];

	memcpy(next, heap->roots.lists, sizeof(next));
	for (__u64 position = heap->nr_nodes; position--;) {
		const struct node *node = next[position % NR_LISTS];

		if (!heap_holds(heap, node) || node->position != position)
			return false;
		next[position % NR_LISTS] = node->next;
	}
	return true;
}

struct kgc_range heap_roots(struct heap *heap)
{
	return (struct kgc_range){ .start = (uintptr_t)&heap->roots,
				   .end = (uintptr_t)(&heap->roots + 1),
				   .flags = KGC_RANGE_PRECISE };
}

int heap_pause_with(struct heap *heap, enum kgc_pause_kind kind, __u32 flags,
		    const struct kgc_range *ranges, __u64 nr_ranges)
{
	__u64 batch[16];
	struct kgc_ioc_pause arg = {
		.size = sizeof(arg),
		.flags = flags,
		.kind = kind,
		.at = { .ranges = (uintptr_t)ranges, .nr_ranges = nr_ranges },
		.batch = (uintptr_t)batch,
		.max_batch = sizeof(batch) / sizeof(*batch),
		.report = (uintptr_t)&heap->report,
		.report_size = sizeof(heap->report),
	};

	return call(heap->fd, KGC_IOC_PAUSE, &arg);
}

int heap_pause(struct heap *heap, enum kgc_pause_kind kind)
{
	struct kgc_range roots = heap_roots(heap);

	return heap_pause_with(heap, kind, 0, &roots, 1);
}

int heap_add_links(struct heap *heap, __u32 count)
{
	struct kgc_log_record *log = calloc(count, sizeof(*log));
	struct kgc_range roots = heap_roots(heap);
	__u64 batch;
	struct kgc_ioc_pause arg = {
		.size = sizeof(arg),
		.kind = KGC_PAUSE_YOUNG,
		.at = { (uintptr_t)log, count, (uintptr_t)&roots, 1, 0 },
		.batch = (uintptr_t)&batch,
		.max_batch = 1,
	};
	int err;

	for (__u32 id = 0; log && id < count; id++)
		log[id] = (struct kgc_log_record){ .op = KGC_LOG_LINK,
						   .id = id,
						   .a = (uintptr_t)heap->roots.lists[0] };
	err = call(heap->fd, KGC_IOC_PAUSE, &arg);
	free(log);
	return err;
}

int heap_settle(struct heap *heap)
{
	int err = 0;

	for (int i = 0; i < 4 && !err; i++)
		err = heap_pause(heap, KGC_PAUSE_YOUNG);
	return err;
}

int heap_cycle(struct heap *heap)
{
	int err = heap_pause(heap, KGC_PAUSE_CONCURRENT_START);

	if (err)
		return err;
	/* The remark finishes whatever is left, so a marker that could not start does no harm. */
	for (int i = 0; i < 100 && STATUS(heap, cycle) == KGC_CYCLE_MARKING; i++)
		usleep(1000);
	return heap_pause(heap, KGC_PAUSE_REMARK);
}

long heap_walk(struct heap *heap)
{
	struct kgc_walk_record records[MAX_RECORDS] = {};
	struct kgc_range roots = heap_roots(heap);
	struct kgc_ioc_walk arg = {
		.size = sizeof(arg),
		.mode = KGC_WALK_FROM_ROOTS,
		.at = { .ranges = (uintptr_t)&roots, .nr_ranges = 1 },
		.records = (uintptr_t)records,
		.max_records = MAX_RECORDS,
	};
	long objects = 0;

	for (unsigned long cmd = KGC_IOC_WALK;; cmd = KGC_IOC_WALK_MORE) {
		int err = call(heap->fd, cmd, &arg);

		if (err)
			return err;
		for (__u32 i = 0; i < arg.out_nr_records; i++)
			objects += records[i].type == KGC_WALK_OBJECT;
		if (arg.out_flags & KGC_WALK_OUT_DONE)
			return objects;
		arg.at.nr_ranges = 0;
	}
}

int heap_take_walk(struct heap *heap)
{
	struct kgc_ioc_take_walk arg = { .size = sizeof(arg) };

	return call(heap->fd, KGC_IOC_TAKE_WALK, &arg) ?: arg.out_fd;
}
