// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Pointers that I/O writes into pinned pages, which the page table does not record. */
#include <linux/aio_abi.h>
#include <linux/userfaultfd.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include "collector/lib/rig_test.h"
#include "lib/uring.h"

#define NO_RING "io_uring is refused, or pins only anonymous memory, as before Linux 6.5"

static bool linux_is_before(int major, int minor)
{
	struct utsname system;
	char *rest;
	long first;

	uname(&system);
	first = strtol(system.release, &rest, 10);
	return first < major || (first == major && strtol(rest + 1, NULL, 10) < minor);
}

/* A page of an old array, in a chunk that holds nothing else. */
static struct cell **old_page(struct rig *rig)
{
	rig->roots[0] = rig_alloc(rig, rig->array, 6 * MIB);
	rig_tenure(rig);
	return rig->roots[0] + 3 * MIB;
}

static bool in_module(const struct rig *rig)
{
	return !strcmp(kgc_heap_backend(rig->heap), "kernel");
}

static bool create(const struct rig *rig, struct uring *ring)
{
	return !(in_module(rig) && linux_is_before(6, 5)) && uring_create(ring);
}

static void pin(struct uring *ring, void *page)
{
	CHECK_THAT(uring_pin(ring, page, KGC_PAGE_SIZE) && uring_start(ring), "%m");
}

static void deliver(struct uring *ring, struct cell **slot, struct cell *cell)
{
	CHECK_THAT(uring_deliver(ring, slot, &cell, sizeof(cell)) && *slot == cell, "%m");
}

static bool lives_to_be_old(struct rig *rig, struct cell **slot, uint64_t value)
{
	rig_tenure(rig);
	return rig_holds(rig, *slot, value) && rig_is_old(rig, *slot);
}

/* Long enough for a page that was written in every harvest to be watched again. */
static void outlast_heat(struct rig *rig)
{
	for (int i = 0; i < 34; i++)
		rig_young(rig);
}

TEST_RIG(registered_buffer_keeps_what_arrives_at_any_later_pause)
{
	struct cell **page = old_page(rig);
	struct uring ring;

	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	pin(&ring, page);
	for (int i = 0; i < 6; i++) {
		rig_young(rig);
		deliver(&ring, &page[i], rig_cell(rig, i));
		ASSERT_TRUE(lives_to_be_old(rig, &page[i], i));
		rig_switch(rig, KGC_TEST_COOL_EAGERLY, i % 2);
	}
}

TEST_RIG(pointer_outlives_the_pin_that_brought_it)
{
	struct cell **page = old_page(rig);
	bool tracked = rig_status(rig, tracked);
	struct uring ring;

	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	pin(&ring, page);
	rig_tenure(rig);
	deliver(&ring, page, rig_cell(rig, 7));
	ASSERT_TRUE(uring_unpin(&ring));
	uring_close(&ring);
	ASSERT_TRUE(lives_to_be_old(rig, page, 7));

	outlast_heat(rig);
	EXPECT_EQ(tracked, rig_status(rig, tracked));
	EXPECT_TRUE(!tracked || !rig->report.dirty_cards);
}

TEST_RIG(cold_chunk_can_be_pinned)
{
	struct cell **page = old_page(rig);
	struct uring ring;

	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	close(ring.fd);
	rig_switch(rig, KGC_TEST_COOL_EAGERLY, true);
	rig_tenure(rig);
	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	pin(&ring, page);
	rig_tenure(rig);
	deliver(&ring, page, rig_cell(rig, 7));
	EXPECT_TRUE(lives_to_be_old(rig, page, 7));
}

TEST_RIG(ring_that_is_not_mapped_yet_holds_its_buffer)
{
	struct cell **page = old_page(rig);
	struct uring ring;

	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	ASSERT_TRUE(uring_pin(&ring, page, KGC_PAGE_SIZE));
	rig_tenure(rig);
	ASSERT_TRUE(uring_start(&ring));
	deliver(&ring, page, rig_cell(rig, 7));
	uring_close(&ring);
	EXPECT_TRUE(lives_to_be_old(rig, page, 7));
}

/* So many that the user back end does not go through them in every pause. */
TEST_RIG(ring_among_many_descriptors_holds_its_buffer)
{
	struct cell **page = old_page(rig);
	int high = dup2(STDERR_FILENO, 1000);
	struct uring ring;

	ASSERT_GT(high, 0);
	for (int i = 0; i < 400; i++)
		ASSERT_GT(dup(high), 0);
	for (int i = 0; i < 5; i++) {
		outlast_heat(rig);
		if (!create(rig, &ring))
			SKIP(return, NO_RING);
		ASSERT_TRUE(dup2(ring.fd, high) == high && !close(ring.fd));
		ring.fd = high;
		ASSERT_TRUE(uring_pin(&ring, page, KGC_PAGE_SIZE));
		for (int pauses = 0; pauses <= 2 * i; pauses++)
			rig_young(rig);
		ASSERT_TRUE(uring_start(&ring));
		deliver(&ring, &page[i], rig_cell(rig, i));
		uring_close(&ring);
		ASSERT_TRUE(lives_to_be_old(rig, &page[i], i));
	}
}

static bool mappings_are_unseen(const struct rig *rig)
{
	return !in_module(rig) && linux_is_before(6, 11);
}

TEST_RIG(ring_without_a_descriptor_holds_its_buffer)
{
	struct cell **page = old_page(rig);
	struct uring ring;

	if (mappings_are_unseen(rig))
		SKIP(return, "the user back end needs Linux 6.11 to see it");
	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	pin(&ring, page);
	ASSERT_TRUE(uring_give_up_descriptor(&ring));
	rig_tenure(rig);
	deliver(&ring, page, rig_cell(rig, 7));
	EXPECT_TRUE(lives_to_be_old(rig, page, 7));
}

/* No pause sees the ring, and the young one uses up the card that the marker's harvest left. */
TEST_RIG(pin_that_only_the_marker_overlaps_keeps_an_unmarked_object)
{
	struct cell *hidden = rig->roots[1] = rig_cell(rig, 7), **page = old_page(rig);
	struct uring ring;

	rig->roots[1] = NULL;
	rig_start_cycle(rig);
	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	pin(&ring, page);
	rig_mark(rig);
	deliver(&ring, page, hidden);
	uring_close(&ring);
	rig_young(rig);
	rig_finish_cycle(rig);
	EXPECT_TRUE(rig_holds(rig, *page, 7));
}

struct latecomer {
	struct uring ring;
	void *page;
};

static void pin_in_mid_pause(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	struct latecomer *late = data;

	if (!late->page)
		return;
	CHECK_THAT(uring_create(&late->ring), "%m");
	pin(&late->ring, late->page);
	late->page = NULL;
}

/* The callback stands in for a thread that is not stopped. Cooling then arms the page again. */
TEST_RIG(pin_taken_during_a_pause_keeps_what_arrives)
{
	struct latecomer late = {};
	struct kgc_layout layout = { .scan = KGC_SCAN_CALLBACK,
				     .trace = pin_in_mid_pause,
				     .data = &late };
	struct cell **page;

	if (!create(rig, &late.ring))
		SKIP(return, NO_RING);
	close(late.ring.fd);
	rig->roots[1] = rig_alloc(rig, rig_kind(rig, &layout), 16);
	page = old_page(rig);
	late.page = page;
	rig_switch(rig, KGC_TEST_COOL_EAGERLY, true);
	rig_young(rig);
	ASSERT_EQ(NULL, late.page);
	rig_switch(rig, KGC_TEST_COOL_EAGERLY, false);
	rig_young(rig);
	deliver(&late.ring, page, rig_cell(rig, 7));
	uring_close(&late.ring);
	EXPECT_TRUE(lives_to_be_old(rig, page, 7));
}

TEST_MOVING(registered_buffer_stays_where_it_is)
{
	struct cell **small = rig->roots[0] = rig_alloc(rig, rig->array, 64);
	struct uring ring;

	if (!create(rig, &ring))
		SKIP(return, NO_RING);
	ASSERT_TRUE(uring_pin(&ring, small, 64) && uring_start(&ring));
	for (int i = 0; i < 4; i++) {
		rig_young(rig);
		ASSERT_EQ(small, rig->roots[0]);
	}
	deliver(&ring, small, rig_cell(rig, 7));
	EXPECT_TRUE(lives_to_be_old(rig, small, 7));
}

/* A file whose first page starts with @cell, for direct reads; or -1 where there are none. */
static int direct_file(struct cell *cell)
{
	struct cell *words[PAGE_WORDS] = { cell };
	int fd = open(getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR, 0600);

	if (fd < 0 || write(fd, words, sizeof(words)) != sizeof(words) || fsync(fd) ||
	    fcntl(fd, F_SETFL, O_DIRECT))
		return -1;
	return fd;
}

/* No test can hold a disk still, so these two also check that the user back end does not guess. */
TEST_RIG(direct_read_keeps_its_object)
{
	struct cell **page = old_page(rig);
	int fd = direct_file(rig->roots[1] = rig_cell(rig, 7));

	if (fd < 0)
		SKIP(return, "no direct I/O in TMPDIR: %m");
	rig_young(rig);
	EXPECT_EQ(in_module(rig), rig_status(rig, tracked));
	ASSERT_EQ(KGC_PAGE_SIZE, pread(fd, page, KGC_PAGE_SIZE, 0));
	close(fd);
	rig->roots[1] = NULL;
	EXPECT_TRUE(lives_to_be_old(rig, page, 7));
}

TEST_RIG(asynchronous_read_across_a_pause_keeps_its_object)
{
	struct cell **page = old_page(rig);
	int fd = direct_file(rig->roots[1] = rig_cell(rig, 7));
	struct iocb request = { .aio_lio_opcode = IOCB_CMD_PREAD,
				.aio_fildes = fd,
				.aio_buf = (uintptr_t)page,
				.aio_nbytes = KGC_PAGE_SIZE };
	aio_context_t context = 0;
	struct io_event done;

	if (fd < 0 || syscall(SYS_io_setup, 1, &context) || mappings_are_unseen(rig))
		SKIP(return, "no direct AIO in TMPDIR that this back end can see");
	ASSERT_EQ(1, syscall(SYS_io_submit, context, 1, (struct iocb *[]){ &request }));
	close(fd);
	rig_set(rig, KGC_OPT_VERIFY, 0);
	rig_young(rig);
	EXPECT_EQ(in_module(rig), rig_status(rig, tracked));
	ASSERT_EQ(1, syscall(SYS_io_getevents, context, 1, 1, &done, NULL));
	ASSERT_EQ(KGC_PAGE_SIZE, done.res);
	ASSERT_EQ(0, syscall(SYS_io_destroy, context));
	rig->roots[1] = NULL;
	EXPECT_TRUE(lives_to_be_old(rig, page, 7));
}

struct transfer {
	struct iovec from, to;
};

static void *write_as_another_process(void *data)
{
	struct transfer *transfer = data;

	CHECK_THAT(process_vm_writev(getpid(), &transfer->from, 1, &transfer->to, 1, 0) > 0, "%m");
	return NULL;
}

/* The call pins its target first, and then waits for its source, which is withheld. */
TEST_RIG(process_vm_writev_in_flight_keeps_its_object)
{
	size_t size = getpagesize();
	void *source = anonymous(2 * size);
	struct uffdio_register range = { .range = { (uintptr_t)source, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_copy copy = { .dst = (uintptr_t)source,
				    .src = (uintptr_t)source + size,
				    .len = size };
	struct cell **page = old_page(rig);
	struct transfer transfer = { { source, sizeof(*page) }, { page, sizeof(*page) } };
	int faults = syscall(SYS_userfaultfd, 0);
	struct uffd_msg fault;
	pthread_t writer;

	if (!in_module(rig))
		SKIP(return, "nothing shows the user back end this pin");
	if (faults < 0)
		SKIP(return, "userfaultfd is refused: %m");
	ASSERT_EQ(0, ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	ASSERT_EQ(0, ioctl(faults, UFFDIO_REGISTER, &range));
	ASSERT_EQ(0, pthread_create(&writer, NULL, write_as_another_process, &transfer));
	ASSERT_EQ(sizeof(fault), read(faults, &fault, sizeof(fault)));
	rig_tenure(rig);
	*(struct cell **)(source + size) = rig_cell(rig, 7);
	ASSERT_EQ(0, ioctl(faults, UFFDIO_COPY, &copy));
	ASSERT_EQ(0, pthread_join(writer, NULL));
	EXPECT_TRUE(lives_to_be_old(rig, page, 7));
}

/* A pipe only reads the pages that it was given, and copies into those that it fills. */
TEST_RIG(vmsplice_keeps_its_object)
{
	struct cell **page = old_page(rig);
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	page[0] = rig->roots[0];
	ASSERT_EQ(sizeof(*page), vmsplice(ends[1], &(struct iovec){ page, sizeof(*page) }, 1, 0));
	rig_tenure(rig);
	page[0] = rig_cell(rig, 7);
	ASSERT_EQ(sizeof(*page),
		  vmsplice(ends[0], &(struct iovec){ page + PAGE_WORDS, sizeof(*page) }, 1, 0));
	page[0] = NULL;
	EXPECT_TRUE(lives_to_be_old(rig, page + PAGE_WORDS, 7));
}

TEST_RIG(ordinary_descriptors_and_mappings_leave_the_pauses_young)
{
	struct cell **page = old_page(rig);
	int pair[2], packets[2], memory = memfd_create("shared", 0);

	if (!rig_status(rig, tracked))
		SKIP(return, "writes are not tracked here");
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || pipe(packets) ||
			     fcntl(packets[0], F_SETFL, O_DIRECT));
	ASSERT_TRUE(epoll_create1(0) > 0 && eventfd(0, 0) > 0 && open("/dev/null", O_RDWR) > 0 &&
		    open("/", O_PATH) > 0 && dup2(pair[0], 1000) > 0);
	ASSERT_NE(MAP_FAILED, mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0));
	page[0] = rig_cell(rig, 7);
	outlast_heat(rig);
	EXPECT_TRUE(rig_holds(rig, page[0], 7));
	EXPECT_EQ(1, rig_status(rig, tracked));
	EXPECT_EQ(0, rig->report.dirty_cards);
}

TEST_HARNESS_MAIN
