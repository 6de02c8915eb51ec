// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A process that gives up rights keeps its heap, and keeps its dirty bits or says that it has not. */
#include "libgc/lib/scenario.h"
#include "lib/seccomp.h"

#include <kselftest_harness.h>

#define NOTICE "writes are not tracked"
/* What makes a userfaultfd out of /dev/userfaultfd. */
#define IOC_NEW_USERFAULTFD _IO(0xaa, 0)

/* The steps are taken in this order. */
enum step {
	CHROOT = 1 << 0,
	CLOSE_ALL = 1 << 1,
	FILL_TABLE = 1 << 2,
	NO_FILES = 1 << 3,
	SETUID = 1 << 4,
	NO_DUMP = 1 << 5,
	NO_USERFAULTFD = 1 << 6,
	NO_IOCTL = 1 << 7,
	NO_OPEN = 1 << 8,
	NO_MADVISE = 1 << 9,
	NO_THREADS = 1 << 10,
};

/* What becomes of the user back end's dirty bits. The module's are always kept. */
enum tracking {
	KEPT,
	LOST,
	KEPT_OR_LOST
};

static unsigned int steps;
static enum tracking in_process, in_children;
static bool early, on_kgc, tracks;
static char jail[PATH_MAX];

/* Fails @call with @error where the bits @mask of its argument number @arg are @value. */
static void refuse_if(int call, int arg, __u32 mask, __u32 value, int error)
{
	CHECK(!filter_call_if(call, arg, mask, value, SECCOMP_RET_ERRNO | error,
			      SECCOMP_FILTER_FLAG_TSYNC));
}

static void refuse(int call, int error)
{
	refuse_if(call, 0, 0, 0, error);
}

static void refuse_userfaultfd(void)
{
	refuse(SYS_userfaultfd, EPERM);
	refuse_if(SYS_ioctl, 1, ~0U, IOC_NEW_USERFAULTFD, EPERM);
}

static void install_filters(void)
{
	if (steps & NO_USERFAULTFD)
		refuse_userfaultfd();
	if (steps & NO_IOCTL)
		refuse(SYS_ioctl, EPERM);
	if (steps & NO_OPEN)
		refuse(SYS_openat, EACCES);
	if (steps & NO_MADVISE)
		refuse(SYS_madvise, EPERM);
	if (steps & NO_THREADS) {
		refuse(SYS_clone3, ENOSYS);
		refuse_if(SYS_clone, 0, CLONE_THREAD, CLONE_THREAD, EPERM);
	}
}

static void fill_descriptor_table(void)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 }));
	while (dup(STDOUT_FILENO) >= 0)
		;
}

static void confine(void)
{
	if (steps & CHROOT)
		CHECK(!chroot(jail) && !chdir("/"));
	if (steps & CLOSE_ALL)
		closefrom(3);
	if (steps & FILL_TABLE)
		fill_descriptor_table();
	if (steps & NO_FILES)
		CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
	if (steps & SETUID)
		CHECK(!setgid(NOBODY) && !setuid(NOBODY));
	if (steps & NO_DUMP)
		CHECK(!prctl(PR_SET_DUMPABLE, 0));
	install_filters();
}

static void check_log(enum tracking expected)
{
	if (!on_kgc)
		return;
	if (on_module())
		expected = KEPT;
	else if (!tracks)
		expected = LOST;
	else if (expected == KEPT_OR_LOST)
		expected = transcript_count(NOTICE) ? LOST : KEPT;
	CHECK_OP(transcript_count(NOTICE), ==, expected == LOST);
	CHECK(expected == LOST || ledger_was_tracked());
}

/* The heap grows, shrinks and grows again, and what it hands out is clear each time. */
static void breathe(void)
{
	for (int round = 0; round < 2; round++) {
		char *large = GC_malloc(2 * MIB);

		CHECK(large);
		for (size_t at = 0; at < 2 * MIB; at += 256 * KIB)
			CHECK(!large[at]++);
		GC_free(large);
		GC_gcollect_and_unmap();
	}
	ledger_check();
}

static void have_descendants(int generations)
{
	if (!generations)
		return;
	ledger_rewrite();
	CHECK_CHILD(fork()) {
		transcript_skip();
		ledger_exercise();
		check_log(in_children);
		have_descendants(generations - 1);
	}
	transcript_skip();
	ledger_churn(3);
	ledger_check();
	CHECK_OP(transcript_count(NOTICE), ==, 0);
}

static void live_confined(void)
{
	transcript_log_pauses();
	if (steps & NO_THREADS)
		setenv("KGC_WORKERS", "2", 1);
	ledger_open();
	if (early)
		confine();
	ledger_age();
	if (!early) {
		/* A machine without dirty bits has had its notice by now. */
		if (tracks)
			transcript_skip();
		confine();
	}
	ledger_exercise();
	check_log(in_process);
	/* Once for each kind of confinement is enough of what costs most. */
	have_descendants(early ? 1 : 2);
	if (!early)
		breathe();
}

FIXTURE(confined){};

FIXTURE_VARIANT(confined)
{
	unsigned int steps;
	enum tracking in_process, in_children;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(confined, setuid) { SETUID, KEPT, KEPT_OR_LOST };
FIXTURE_VARIANT_ADD(confined, chroot) { CHROOT, KEPT, KEPT_OR_LOST };
FIXTURE_VARIANT_ADD(confined, not_dumpable) { NO_DUMP, KEPT, KEPT_OR_LOST };
FIXTURE_VARIANT_ADD(confined, closefrom) { CLOSE_ALL, KEPT, KEPT };
FIXTURE_VARIANT_ADD(confined, full_table) { FILL_TABLE, KEPT, KEPT_OR_LOST };
FIXTURE_VARIANT_ADD(confined, no_descriptors) { CLOSE_ALL | NO_FILES, LOST, LOST };
FIXTURE_VARIANT_ADD(confined, closefrom_in_chroot) { CHROOT | CLOSE_ALL, LOST, LOST };
FIXTURE_VARIANT_ADD(confined, no_userfaultfd) { NO_USERFAULTFD, KEPT_OR_LOST, LOST };
FIXTURE_VARIANT_ADD(confined, no_ioctl) { NO_IOCTL, LOST, LOST };
FIXTURE_VARIANT_ADD(confined, no_open) { NO_OPEN, KEPT, KEPT_OR_LOST };
FIXTURE_VARIANT_ADD(confined, no_madvise) { NO_MADVISE, KEPT_OR_LOST, KEPT_OR_LOST };
FIXTURE_VARIANT_ADD(confined, no_threads) { NO_THREADS, KEPT, KEPT };
FIXTURE_VARIANT_ADD(confined, all_at_once) {
	CHROOT | CLOSE_ALL | NO_FILES | SETUID | NO_USERFAULTFD | NO_IOCTL | NO_OPEN, LOST, LOST
};
/* clang-format on */

FIXTURE_SETUP(confined)
{
	if (variant->steps & (CHROOT | SETUID) && geteuid())
		SKIP(return, "needs root");
	steps = variant->steps;
	in_process = variant->in_process;
	in_children = variant->in_children;
	on_kgc = running_on_kgc();
	tracks = machine_tracks_writes();
	snprintf(jail, sizeof(jail), "%s/jail-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	ASSERT_NE(NULL, mkdtemp(jail));
}

FIXTURE_TEARDOWN(confined)
{
	rmdir(jail);
}

TEST_F(confined, process_and_its_descendants_keep_their_heaps)
{
	EXPECT_EQ(0, scenario_run(live_confined));
}

TEST_F(confined, it_may_happen_before_the_first_pause)
{
	early = true;
	EXPECT_EQ(0, scenario_run(live_confined));
}

/* The library reads its cgroups' files several times a second, for as long as it safely can. */
static void forbid_open_and_go_on(void)
{
	CHECK(!filter_call(SYS_openat, SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC));
	usleep(300 * 1000);
	ledger_exercise();
}

SCENARIO(filter_that_kills_for_an_open_is_safe_in_a_child_and_in_its_parent)
{
	transcript_log_pauses();
	ledger_open();
	ledger_age();
	CHECK_CHILD(fork())
		forbid_open_and_go_on();
	forbid_open_and_go_on();
}

static void *forbid_open_here(void *unused)
{
	CHECK(!filter_call(SYS_openat, SECCOMP_RET_KILL_PROCESS, 0));
	usleep(300 * 1000);
	ledger_churn(2);
	return NULL;
}

SCENARIO_IF(so_is_one_that_a_single_thread_has, !prctl(PR_GET_SECCOMP), "there is a filter already")
{
	transcript_log_pauses();
	ledger_open();
	ledger_age();
	run_thread(forbid_open_here, NULL);
}

/* The user back end has to open its own descriptors again. */
SCENARIO_IF(so_is_one_that_follows_closefrom, running_in_guest(), "needs the module")
{
	transcript_log_pauses();
	ledger_open();
	ledger_age();
	closefrom(3);
	forbid_open_and_go_on();
}

static void start_without_userfaultfd(const char *format)
{
	refuse_userfaultfd();
	transcript_log_pauses();
	setenv("KGC_LOG_FORMAT", format, 1);
	setenv("KGC_BACKEND", "user", 1);
	ledger_open();
	ledger_age();
	ledger_exercise();
}

SCENARIO(text_log_says_once_that_writes_are_not_tracked)
{
	start_without_userfaultfd("text");
	CHECK_OP(transcript_count(NOTICE), ==, 1);
}

SCENARIO(json_log_has_the_notice_in_one_record)
{
	start_without_userfaultfd("json");
	CHECK_OP(transcript_count("\"notice\":"), ==, 1);
	/* Every line is still the record of a pause. */
	CHECK_OP(transcript_count("\"sequence\":"), ==, transcript_count(""));
}

SCENARIO(nothing_is_said_without_a_log)
{
	refuse_userfaultfd();
	unsetenv("KGC_LOG");
	setenv("KGC_NURSERY", "128K", 1);
	setenv("KGC_BACKEND", "user", 1);
	ledger_open();
	ledger_exercise();
	CHECK_OP(transcript_count(""), ==, 0);
}

TEST_HARNESS_MAIN
