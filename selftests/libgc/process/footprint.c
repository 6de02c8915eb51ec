// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Memory, addresses and core dumps follow what the program uses. */
#include "libgc/lib/companion.h"

#include <kselftest_harness.h>

#define SPARSE (48 * MIB)
#define STEP (2 * MIB)
/* What a process may have beyond its heap: tables, the C library's data, and stacks. */
#define OVERHEAD (32 * MIB)

static char *volatile kept;

static void *allocate_and_idle(void *unused)
{
	for (size_t size = 16; size < 400; size += 32)
		CHECK(GC_malloc(size) && GC_malloc_atomic(size / 4));
	sem_post(ready);
	for (;;)
		pause();
}

SCENARIO(idle_threads_take_little_heap)
{
	int count = running_in_guest() ? 80 : 1000;
	pthread_attr_t attr;
	pthread_t thread;

	GC_INIT();
	pthread_attr_init(&attr);
	CHECK(!pthread_attr_setstacksize(&attr, 128 * KIB));
	for (int i = 0; i < count; i++) {
		CHECK(!pthread_create(&thread, &attr, allocate_and_idle, NULL));
		baton_take(ready);
		CHECK_OP(GC_get_heap_size(), <=, 16 * MIB);
	}
}

static void *allocate_and_end(void *rare)
{
	/* A thread's tables for this kind go with it, so the next must not inherit them. */
	if (rare)
		GC_free(GC_malloc_uncollectable(16));
	for (size_t size = 16; size < 400; size += 32) {
		char *object = GC_malloc(size);

		CHECK(object && !*object);
		*object = 1;
		GC_free(GC_malloc_atomic(size / 4));
	}
	return NULL;
}

static long faults(void)
{
	struct rusage usage;

	CHECK(!getrusage(RUSAGE_SELF, &usage));
	return usage.ru_minflt;
}

SCENARIO(short_lived_threads_take_little_heap_and_few_faults)
{
	const int count = 200;
	pthread_t thread;
	long before = 0;

	GC_INIT();
	for (int i = -10; i < count; i++) {
		if (!i)
			before = faults();
		CHECK(!pthread_create(&thread, NULL, allocate_and_end, i % 10 ? NULL : &thread));
		CHECK(!pthread_join(thread, NULL));
	}
	if (running_on_kgc()) {
		CHECK_OP(GC_get_gc_no(), <=, 2);
		CHECK_OP(faults() - before, <, 3 * count);
	}
}

static void *(*allocate)(size_t size);

/* Beside so large an object, Boehm's collector would first fill memory with the garbage. */
static void young_pauses(unsigned int count)
{
	if (running_on_kgc())
		churn(count);
}

static NOINLINE void use_sparsely(long before)
{
	kept = allocate(SPARSE);
	CHECK(kept);
	for (size_t at = 0; at < SPARSE; at += STEP) {
		CHECK(allocate == GC_malloc_atomic || !kept[at]);
		kept[at] = 1;
	}
	CHECK_OP(resident_bytes(0) - before, <, SPARSE / 4);
	young_pauses(2);
	GC_gcollect();
	CHECK_OP(resident_bytes(0) - before, <, SPARSE / 4);
}

STATELESS_FIXTURE(sparse);

FIXTURE_VARIANT(sparse)
{
	void *(*allocate)(size_t size);
};

/* clang-format off */
FIXTURE_VARIANT_ADD(sparse, without_pointers) { GC_malloc_atomic };
FIXTURE_VARIANT_ADD(sparse, with_pointers) { GC_malloc };
/* clang-format on */

FIXTURE_SETUP(sparse)
{
	if (on_module())
		SKIP(return, "the module's chunks are always in memory");
	allocate = variant->allocate;
}

SCENARIO_F(sparse, untouched_pages_of_a_new_or_reused_object_take_no_memory)
{
	long before = resident_bytes(0);

	setenv("KGC_NURSERY", "128K", 1);
	GC_INIT();
	use_sparsely(before);
	GC_free(kept);
	young_pauses(1);
	use_sparsely(before);
	kept = NULL;
	collect();
	use_sparsely(before);
}

SCENARIO(unwritten_buffers_of_a_few_pages_take_no_memory)
{
	const size_t size = 20000, count = SPARSE / size;
	long before = resident_bytes(0);
	void **all;

	GC_INIT();
	if (on_module())
		return;
	all = GC_malloc(count * sizeof(*all));
	for (size_t i = 0; i < count; i++)
		CHECK(all[i] = GC_malloc_atomic(size));
	CHECK_OP(resident_bytes(0) - before, <, SPARSE / 3);
	GC_reachable_here(all);
}

SCENARIO(dead_links_do_not_pile_up_beside_a_small_heap)
{
	long before = resident_bytes(0);

	setenv("KGC_NURSERY", "2M", 1);
	GC_INIT();
	for (int i = 0; i < 150000; i++)
		CHECK(GC_register_disappearing_link(GC_malloc_atomic(8)) == GC_SUCCESS);
	CHECK_OP(proc_status("VmHWM") * KIB - before, <, 10 * MIB);
}

/* A debugger's gcore writes whatever is mapped. */
SCENARIO(virtual_size_follows_the_heap)
{
	long before = proc_status("VmSize") * KIB;

	GC_INIT();
	kept = GC_malloc(16);
	GC_gcollect();
	CHECK_OP(proc_status("VmSize") * KIB - before, <, OVERHEAD);
	kept = GC_malloc_atomic(24 * MIB);
	CHECK_OP(proc_status("VmSize") * KIB - before, <, GC_get_heap_size() + OVERHEAD);
}

static char directory[PATH_MAX];

/* Made at run time, so that it is nowhere but in the heap. */
static void write_motto(char *text)
{
	for (int i = 0; i < 64; i++)
		text[i] = 'a' + i * i % 23;
}

static void crash(void)
{
	CHECK(!chdir(directory));
	CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 2 * OVERHEAD, 2 * OVERHEAD }));
	GC_INIT();
	kept = GC_malloc_atomic(64);
	write_motto(kept);
	GC_gcollect();
	abort();
}

static void examine_core(void)
{
	char path[PATH_MAX + 32], motto[64];
	pid_t child = fork();
	struct stat status;
	void *core;
	int fd;

	if (!child)
		crash();
	CHECK_OP(reap(child), ==, 128 + SIGABRT);
	snprintf(path, sizeof(path), "%s/core.%d", directory, child);
	if (access(path, F_OK))
		*strrchr(path, '.') = '\0';
	fd = open(path, O_RDONLY);
	CHECK(fd >= 0 && !unlink(path) && !fstat(fd, &status));
	CHECK_OP(status.st_size, <, OVERHEAD);
	core = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	write_motto(motto);
	CHECK(core != MAP_FAILED && memmem(core, status.st_size, motto, sizeof(motto)));
}

static bool cores_are_plain_files(void)
{
	char pattern[16];
	struct rlimit limit;

	return read_file("/proc/sys/kernel/core_pattern", pattern, sizeof(pattern)) &&
	       !strcmp(pattern, "core\n") && !getrlimit(RLIMIT_CORE, &limit) &&
	       limit.rlim_max >= 2 * OVERHEAD;
}

TEST(core_dump_holds_the_heap_and_little_else)
{
	if (!cores_are_plain_files())
		SKIP(return, "needs core dumps in files called core");
	snprintf(directory, sizeof(directory), "%s/core-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	ASSERT_NE(NULL, mkdtemp(directory));
	EXPECT_EQ(0, scenario_run(examine_core));
	rmdir(directory);
}

TEST_HARNESS_MAIN
