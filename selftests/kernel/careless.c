// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Clients that break every rule, each in its own heap, until they are killed. They may get any
 * error; the kernel must report nothing, and a neighbour must not notice.
 *
 * KGC_CARELESS_SECONDS sets the duration and KGC_SEED the choices.
 */
#include <kselftest_harness.h>
#include <linux/userfaultfd.h>
#include <setjmp.h>

#include "lib/client.h"

#define RESERVED (32 * MIB)
#define USED (2 * MIB)
#define ROOT_BYTES (256 * KIB)

static struct heap heap;
static char *roots;
static long *pauses;
static __thread sigjmp_buf recovery;
static __thread unsigned long seed;

static unsigned long below(unsigned long limit)
{
	return next_random(&seed) % limit;
}

static char *page_in(char *start, size_t size)
{
	return start + below(size / getpagesize()) * getpagesize();
}

static void collect(void)
{
	struct kgc_range ranges[] = {
		heap_roots(&heap),
		{ (uintptr_t)roots, (uintptr_t)roots + ROOT_BYTES, below(2) * KGC_RANGE_PRECISE,
		  0 },
	};
	struct kgc_ioc_plain abort = { .size = sizeof(abort) };
	int err;

	heap_grow_lists(&heap, 32 * KIB, 2);
	heap_alloc(&heap, below(3), 1 + below(64 * KIB));
	err = heap_pause_with(&heap, below(KGC_NR_PAUSE_KINDS), below(2) * KGC_PAUSE_RELEASE,
			      ranges, 1 + below(2));
	__atomic_add_fetch(pauses, !err, __ATOMIC_RELAXED);
	if (!below(8))
		heap_walk(&heap);
	if (err == -EBUSY)
		call(heap.fd, KGC_IOC_ABORT, &abort);
}

static void scribble(void)
{
	for (int i = 0; i < 2000; i++) {
		__u64 value = below(4) ? (uintptr_t)heap.base + below(USED / 8) * 8 : below(-1UL);

		((__u64 *)heap.base)[below(below(2) ? USED / 8 : 32 * KIB)] = value;
		((__u64 *)roots)[below(ROOT_BYTES / 8)] = value;
	}
	usleep(500);
}

/* Reading such a page blocks until the reader is killed. */
static void withhold(char *page)
{
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { { (uintptr_t)page, getpagesize() },
					 UFFDIO_REGISTER_MODE_MISSING,
					 0 };
	int fd = (int)syscall(SYS_userfaultfd, 0);

	if (fd >= 0 && !ioctl(fd, UFFDIO_API, &api) && !ioctl(fd, UFFDIO_REGISTER, &range))
		madvise(page, getpagesize(), MADV_DONTNEED);
}

static void rearrange(void)
{
	static const int advice[] = { MADV_DONTNEED,	  MADV_KEEPONFORK, MADV_DONTFORK,
				      MADV_DOFORK,	  MADV_PAGEOUT,	   MADV_REMOVE,
				      MADV_POPULATE_WRITE };
	char *const pages[] = { page_in(heap.base, USED), page_in(roots, ROOT_BYTES),
				page_in(heap.base + RESERVED + KGC_MAP_STRIDE, KGC_MAP_STRIDE) };
	const int private = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
	char *page = pages[below(ARRAY_SIZE(pages))];
	size_t size = getpagesize();

	switch (below(6)) {
	case 0:
		mprotect(page, size, below(2) ? PROT_NONE : PROT_READ);
		usleep(1000);
		mprotect(page, size, writable);
		break;
	case 1:
		mremap(page, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page_in(roots, ROOT_BYTES));
		break;
	case 2:
		munmap(page, size);
		usleep(1000);
		mmap(page, size, writable, private | MAP_FIXED_NOREPLACE, -1, 0);
		break;
	case 3:
		if (!below(20))
			withhold(page_in(roots, ROOT_BYTES));
		break;
	default:
		madvise(page, size, advice[below(ARRAY_SIZE(advice))]);
	}
	usleep(2000);
}

static void meddle(void)
{
	pid_t child;

	switch (below(6)) {
	case 0:
		child = spawn();
		if (!child) {
			/* First with the descriptor of another process, then with its own. */
			CHECK(heap_pause(&heap, KGC_PAUSE_FULL) == -EPERM);
			_exit(heap_reopen(&heap) || heap_pause(&heap, KGC_PAUSE_FULL));
		}
		reap(child);
		break;
	case 1:
		if (!below(16))
			execl("/proc/self/exe", "careless", "-l", NULL);
		break;
	case 2:
		heap_set(&heap, KGC_OPT_WORKERS, 1 + below(4));
		break;
	case 3:
		heap_set(&heap, KGC_OPT_MARK_STACK, 4 << below(8));
		break;
	default:
		heap_set(&heap, KGC_OPT_VERIFY, below(4) ? 0 : 1 + below(KGC_VERIFY_STRICT));
	}
	usleep(20000);
}

static void recover(int signal)
{
	siglongjmp(recovery, 1);
}

static void (*const habits[])(void) = { collect, collect, scribble, rearrange, meddle };

static void *keep_up(void *number)
{
	seed = (unsigned long)number;
	if (sigsetjmp(recovery, true))
		usleep(200);
	for (;;)
		habits[(unsigned long)number % ARRAY_SIZE(habits)]();
	return NULL;
}

static void be_careless(int *started)
{
	unsigned long first = below(1 << 30) * ARRAY_SIZE(habits);
	struct donor donor;
	pthread_t thread;

	CHECK(dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0);
	roots = anonymous(ROOT_BYTES);
	CHECK(!heap_create(&heap, RESERVED, below(8)) && !heap_use_gang(&heap, 3));
	CHECK(!heap_grow_lists(&heap, 128 * KIB, 2));
	signal(SIGSEGV, recover);
	signal(SIGBUS, recover);

	donor_start(&donor, &heap);
	/* Not later: the first thing that a thread does may be to exec. */
	__atomic_store_n(started, true, __ATOMIC_RELAXED);
	for (unsigned long i = 0; i < ARRAY_SIZE(habits); i++)
		CHECK(!pthread_create(&thread, NULL, keep_up, (void *)(first + i)));
	for (;;)
		pause();
}

/* Until it has paused a few times, however slow the machine, or seems to be stuck. */
static void let_it_run(void)
{
	long enough = __atomic_load_n(pauses, __ATOMIC_RELAXED) + 1 + (long)below(24);
	double deadline = now() + 1;

	while (__atomic_load_n(pauses, __ATOMIC_RELAXED) < enough && now() < deadline)
		usleep(5000);
	usleep(below(5000));
}

static bool run_one_client(int *started)
{
	pid_t client;

	*started = false;
	next_random(&seed);
	client = spawn();
	if (!client)
		be_careless(started);
	if (!EVENTUALLY(__atomic_load_n(started, __ATOMIC_RELAXED)))
		return false;

	for (unsigned long stops = 1 + below(4); stops--;) {
		let_it_run();
		kill(client, SIGSTOP);
		usleep(below(5000));
		kill(client, SIGCONT);
	}
	kill(client, SIGKILL);
	return EVENTUALLY(waitpid(client, NULL, WNOHANG) == client) &&
	       EVENTUALLY(!find_kthreads(client, NULL, 0));
}

FIXTURE(careless)
{
	struct neighbour neighbour;
};
NO_TEARDOWN(careless);

FIXTURE_SETUP(careless)
{
	seed = env_or("KGC_SEED", 1);
	pauses = shared(sizeof(*pauses));
	neighbour_start(&self->neighbour);
}

TEST_F_TIMEOUT(careless, client_stays_killable_and_harms_nobody_else, 24 * 3600)
{
	double end = now() + (double)env_or("KGC_CARELESS_SECONDS", 5);
	int *started = shared(sizeof(*started)), clients = 0;
	long before = free_memory();

	for (; now() < end || !*pauses; clients++)
		ASSERT_TRUE(run_one_client(started));
	TH_LOG("%d clients completed %ld pauses", clients, *pauses);
	EXPECT_TRUE(neighbour_stop(&self->neighbour));

	if (can_reload_module()) {
		ASSERT_TRUE(unload_module());
		/* KASAN keeps up to a 32nd of all memory in quarantine. */
		EXPECT_TRUE(EVENTUALLY(free_memory() > before - before / 16));
		ASSERT_TRUE(load_module());
	}
}

TEST_HARNESS_MAIN
