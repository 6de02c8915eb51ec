// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Objects that lived for a while are found dead in the end, whatever becomes of new ones. */
#include "lib/contract.h"

#define LASTING 4000

static void *volatile kept[MANY];
static void *volatile sink;

static void make_garbage(size_t bytes)
{
	for (size_t done = 0; done < bytes; done += KIB)
		sink = GC_malloc_atomic(KIB - 1);
}

/* Few enough that their number brings no collection nearer. */
static NOINLINE void age_and_drop_blobs(void)
{
	unsetenv("KGC_NURSERY");
	for (int i = 0; i < MANY; i++) {
		kept[i] = blob();
		if (i < 3 * FEW)
			GC_register_finalizer(kept[i], count_finalized, NULL, NULL, NULL);
	}
	churn(3);
	collect();
	memset((void *)kept, 0, sizeof(kept));
}

TEST(allocation_brings_them_to_light)
{
	age_and_drop_blobs();
	scrub();
	/* A loaded machine makes collections seem dear, and so rarer. */
	for (int mib = 0; alive() > FEW && mib < 100000; mib++)
		make_garbage(MIB);
	EXPECT_LE(alive(), FEW);
	GC_invoke_finalizers();
	EXPECT_GE(nr_finalized, 2 * FEW);
}

/* Too little is allocated for any collection to be due for that. Boehm's collector has no clock. */
TEST(time_brings_them_to_light)
{
	time_t start;

	if (!running_on_kgc())
		SKIP(return, "only kgc promises that");
	age_and_drop_blobs();
	scrub();
	for (start = (time_t)now(); alive() > FEW && (time_t)now() - start < 100;) {
		make_garbage(KIB);
		usleep(100000);
	}
	EXPECT_LE(alive(), FEW);
}

TEST(watcher_brings_them_to_light_in_an_idle_program)
{
	time_t start;

	if (!running_on_kgc())
		SKIP(return, "only kgc promises that");
	setenv("KGC_ATTACH", "1", 1);
	age_and_drop_blobs();
	/* A program that has allocated nothing since a full collection is left in peace. */
	make_garbage(KIB);
	scrub();
	for (start = (time_t)now(); alive() > FEW && (time_t)now() - start < 100;)
		usleep(100000);
	EXPECT_LE(alive(), FEW);
}

static void close_file(void *file, void *unused)
{
	close(*(int *)file);
}

/* clang-format off */
STATELESS_FIXTURE(files);
FIXTURE_VARIANT(files) { int limit, in_use; size_t garbage; int openings; };
FIXTURE_VARIANT_ADD(files, under_the_usual_limit) { 1024, MANY, 20 * KIB, 2500 };
FIXTURE_VARIANT_ADD(files, under_a_low_limit) { 48, 16, 256 * KIB, 300 };
FIXTURE_SETUP(files) {}
/* clang-format on */

TEST_F(files, are_closed_in_time_among_many_other_finalizers)
{
	void **lasting;

	/* That leaves the descriptors themselves as the only reason to look at old objects. */
	setenv("KGC_NURSERY", "1M", 1);
	lasting = GC_malloc_uncollectable(LASTING * sizeof(*lasting));
	for (int i = 0; i < LASTING; i++) {
		lasting[i] = GC_malloc(16);
		GC_register_finalizer(lasting[i], count_finalized, NULL, NULL, NULL);
	}
	collect();
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ variant->limit, variant->limit }));
	for (int i = 0; i < variant->openings; i++) {
		int *file = GC_malloc_atomic(sizeof(*file));

		*file = dup(STDERR_FILENO);
		ASSERT_LE(0, *file);
		GC_register_finalizer(file, close_file, NULL, NULL, NULL);
		kept[i % variant->in_use] = file;
		make_garbage(variant->garbage);
	}
}

TEST_HARNESS_MAIN
