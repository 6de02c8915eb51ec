// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A program that sets nothing fits itself to its cgroups, on either back end. */
#include <kgc.h>
#include <kselftest_harness.h>
#include <sys/mount.h>

#include "lib/client.h"

#define LIMIT (96 * MIB)
#define NODE_BYTES KIB
#define INNER "/sys/fs/cgroup/kgc-selftest/inner"

static enum kgc_backend backend;
static struct kgc_heap *heap;
static struct kgc_thread *thread;
static const struct kgc_status *status;
static uint64_t causes[KGC_NR_CAUSES];

static void count_pause(const struct kgc_report *report, void *data)
{
	causes[report->cause]++;
}

static void start(void)
{
	heap = kgc_heap_create(&(struct kgc_config){ .backend = backend });
	thread = heap ? kgc_attach(heap, 0) : NULL;
	CHECK(thread);
	status = kgc_heap_status(heap);
	kgc_on_pause(heap, count_pause, NULL);
}

/* Puts new nodes in a table, in order or at random, until one is refused. Returns how many it put. */
static size_t put(uint64_t **table, size_t slots, size_t count, uint64_t *random)
{
	for (size_t i = 0; i < count; i++) {
		size_t slot = random ? (next_random(random) >> 8) % slots : i;
		uint64_t *node = kgc_alloc(thread, KGC_KIND_CONSERVATIVE, NODE_BYTES);

		if (!node)
			return i;
		CHECK(!table[slot] || *table[slot] == slot);
		*node = slot;
		table[slot] = node;
	}
	return count;
}

static uint64_t **new_table(size_t slots)
{
	return kgc_alloc(thread, KGC_KIND_CONSERVATIVE, slots * sizeof(void *));
}

/* Evaluates to whether the program, by allocating a little, came to see @condition. */
#define NOTICES(condition) \
	EVENTUALLY(kgc_alloc(thread, KGC_KIND_POINTER_FREE, 64 * KIB) && (condition))

FIXTURE(container){};

FIXTURE_VARIANT(container)
{
	enum kgc_backend backend;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(container, kernel) { KGC_BACKEND_KERNEL };
FIXTURE_VARIANT_ADD(container, user) { KGC_BACKEND_USER };
/* clang-format on */

FIXTURE_SETUP(container)
{
	if (!cgroup_create())
		SKIP(return, "cannot make a cgroup with the memory and cpu controllers");
	cgroup_write("memory.swap.max", "0");
	backend = variant->backend;
}

FIXTURE_TEARDOWN(container)
{
	rmdir(INNER);
	cgroup_remove();
}

/* No pause sees a burst: each is over before the next allocation. */
static void burst(size_t bytes)
{
	munmap(memset(anonymous(bytes), 1, bytes), bytes);
}

TEST_F(container, three_quarters_full_it_finishes_beside_bursts_of_other_memory)
{
	ASSERT_TRUE(cgroup_write("memory.max", "96M"));
	EXPECT_CHILD(spawn()) {
		size_t slots = LIMIT / 4 * 3 / NODE_BYTES;
		uint64_t **table, random = 1;

		CHECK(cgroup_enter());
		start();
		CHECK(status->memory_source == KGC_MEMORY_MAX && status->memory_limit == LIMIT);
		table = new_table(slots);
		CHECK_OP(put(table, slots, slots, NULL), ==, slots);
		for (int round = 0; round < 16; round++) {
			burst(8 * MIB);
			CHECK_OP(put(table, slots, slots / 16, &random), ==, slots / 16);
		}
		CHECK(causes[KGC_CAUSE_MEMORY_LIMIT] && !causes[KGC_CAUSE_NO_MEMORY]);
	}
	EXPECT_EQ(0, cgroup_read("memory.events", "\noom "));
}

TEST_F(container, lower_limit_of_an_ancestor_makes_it_give_pages_back)
{
	ASSERT_TRUE(cgroup_write("cgroup.subtree_control", "+memory") && !mkdir(INNER, 0755));
	EXPECT_CHILD(spawn()) {
		size_t slots = 16 * MIB / NODE_BYTES;
		uint64_t **table;

		CHECK(cgroup_write("inner/cgroup.procs", "0"));
		/* So that nothing else would. */
		setenv("KGC_MIN_HEAP", "256m", 1);
		start();
		CHECK(status->memory_source == KGC_MEMORY_MACHINE);
		table = new_table(slots);
		for (int round = 0; round < 3; round++)
			put(table, slots, slots, NULL);
		CHECK_OP(status->committed_bytes, >=, 48 * MIB);

		CHECK(cgroup_write("memory.high", "48M"));
		CHECK(NOTICES(status->memory_source == KGC_MEMORY_HIGH));
		CHECK(NOTICES(status->collections));
		CHECK_OP(cgroup_read("memory.current", ""), <, 44 * MIB);
		CHECK(*table[slots - 1] == slots - 1);
	}
}

TEST_F(container, live_data_that_cannot_fit_ends_it_soon_and_the_log_says_why)
{
	char path[32], *log = anonymous(MIB);
	int *fulls = shared(sizeof(*fulls)), fd = memfd_create("log", 0);
	pid_t child;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	ASSERT_TRUE(cgroup_write("memory.max", "48M"));
	child = spawn();
	if (!child) {
		size_t slots = 48 * MIB / NODE_BYTES;
		uint64_t **table, random = 1;

		CHECK(cgroup_enter() && dup2(fd, STDOUT_FILENO) >= 0);
		setenv("KGC_LOG", "stdout", 1);
		start();
		table = new_table(slots);
		/* The fuller the table, the more slowly the live data grows. */
		while (put(table, slots, 256, &random) == 256)
			*fulls = status->pauses[KGC_PAUSE_FULL];
		_exit(errno == ENOMEM ? 0 : 1);
	}
	/* The module can refuse a chunk. Anonymous memory can only be killed for. */
	EXPECT_EQ(backend == KGC_BACKEND_KERNEL ? 0 : 128 + SIGKILL, reap(child));
	EXPECT_LT(*fulls, 40);
	EXPECT_TRUE(read_file(path, log, MIB) && strstr(log, "does not fit in memory.max"));
}

static uint64_t workers(void)
{
	return status->options[KGC_OPT_WORKERS];
}

TEST_F(container, workers_follow_the_quota_and_the_mask_until_they_are_set)
{
	ASSERT_TRUE(cgroup_write("cpu.max", "190000 100000"));
	EXPECT_CHILD(spawn()) {
		cpu_set_t all, one = {};

		CHECK(!sched_getaffinity(0, sizeof(all), &all) && CPU_COUNT(&all) >= 2);
		CPU_SET(sched_getcpu(), &one);
		CHECK(cgroup_enter());
		start();
		CHECK_OP(workers(), ==, 1);
		CHECK(cgroup_write("cpu.max", "200000") && NOTICES(workers() == 2));
		CHECK(!sched_setaffinity(0, sizeof(one), &one) && NOTICES(workers() == 1));

		CHECK(!kgc_heap_set(heap, KGC_OPT_WORKERS, 1));
		CHECK(!sched_setaffinity(0, sizeof(all), &all) && cgroup_write("memory.max", "1G"));
		CHECK(NOTICES(status->memory_limit == GIB) && workers() == 1);
	}
}

static void make_file(const char *path, const char *text)
{
	char directory[PATH_MAX];
	FILE *file;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(directory, sizeof(directory), "%.*s", (int)(slash - path), path);
		mkdir(directory, 0755);
	}
	file = fopen(path, "w");
	CHECK(file && fputs(text, file) >= 0 && !fclose(file));
}

/* One guest cannot have both versions of a controller, or every layout, so these are plain files. */
static void pretend(const char *cgroups)
{
	char path[64];

	CHECK(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	CHECK(!mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL));
	make_file("/sys/fs/cgroup/list", cgroups);
	snprintf(path, sizeof(path), "/proc/%d/cgroup", getpid());
	CHECK(!mount("/sys/fs/cgroup/list", path, NULL, MS_BIND, NULL));
}

/* Less metadata, and what the module leaves. */
static bool has_room_for(uint64_t mib)
{
	return status->memory_available > (mib - 7) * MIB / 27 * 25 &&
	       status->memory_available < mib * MIB;
}

TEST_F(container, least_headroom_counts_and_page_cache_does_not)
{
	EXPECT_CHILD(spawn()) {
		pretend("1:name=memory:/x\n0::/a:b/c\n");
		make_file("/sys/fs/cgroup/a:b/c/memory.max", "104857600\n");
		make_file("/sys/fs/cgroup/a:b/c/memory.high", "max\n");
		make_file("/sys/fs/cgroup/a:b/c/memory.current", "94371840\n");
		make_file("/sys/fs/cgroup/a:b/c/memory.stat",
			  "anon 0\ninactive_file 41943040\nactive_file 41943040\n");
		make_file("/sys/fs/cgroup/a:b/memory.high", "209715200\n");
		make_file("/sys/fs/cgroup/a:b/memory.current", "146800640\n");
		start();
		CHECK(status->memory_source == KGC_MEMORY_HIGH && has_room_for(60));
		make_file("/sys/fs/cgroup/a:b/memory.current", "94371840\n");
		CHECK(NOTICES(status->memory_source == KGC_MEMORY_MAX));
		CHECK_OP(status->memory_limit, ==, 100 * MIB);
	}
}

TEST_F(container, version_1_is_read_where_a_container_has_its_own_group_mounted)
{
	EXPECT_CHILD(spawn()) {
		pretend("5:cpuset:/\n4:memory:/docker/f00\n3:cpuacct,cpu:/docker/f00\n0::/\n");
		make_file("/sys/fs/cgroup/memory/memory.limit_in_bytes", "104857600\n");
		make_file("/sys/fs/cgroup/memory/memory.usage_in_bytes", "62914560\n");
		make_file("/sys/fs/cgroup/memory/memory.stat",
			  "cache 0\ninactive_file 0\ntotal_inactive_file 41943040\n");
		make_file("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "25000\n");
		make_file("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
		start();
		CHECK(status->memory_source == KGC_MEMORY_V1 && has_room_for(80) && workers() == 1);
		make_file("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
		make_file("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
		CHECK(NOTICES(status->memory_source == KGC_MEMORY_MACHINE && workers() > 1));
	}
}

TEST_HARNESS_MAIN
