// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The user back end on kernels whose PAGEMAP_SCAN can miss a write. This program plays the kernel. */
#include "libgc/lib/scenario.h"

#include <sys/utsname.h>
#include <kselftest_harness.h>

#define EXPORTED __attribute__((visibility("default")))

STATELESS_FIXTURE(kernel);

FIXTURE_VARIANT(kernel)
{
	const char *release;
	bool faulty;
	const char *signature;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(kernel, first_faulty) { "6.7.0", true };
FIXTURE_VARIANT_ADD(kernel, last_of_its_series) { "6.7.12-amd64", true };
FIXTURE_VARIANT_ADD(kernel, without_a_patch_level) { "6.8-amd64", true };
FIXTURE_VARIANT_ADD(kernel, last_faulty) { "6.8.9-300.fc40.x86_64", true };
FIXTURE_VARIANT_ADD(kernel, first_mended) { "6.8.10", false };
FIXTURE_VARIANT_ADD(kernel, next_series) { "6.9.0", false };
FIXTURE_VARIANT_ADD(kernel, next_major) { "7.7.1", false };
FIXTURE_VARIANT_ADD(kernel, early_ubuntu) { "6.8.0-31-generic", true, "Ubuntu 6.8.0-31.31-generic 6.8.1\n" };
FIXTURE_VARIANT_ADD(kernel, later_ubuntu) { "6.8.0-45-generic", false, "Ubuntu 6.8.0-45.45-generic 6.8.12\n" };
/* clang-format on */

static const FIXTURE_VARIANT(kernel) * played;

EXPORTED int uname(struct utsname *name)
{
	CHECK(!syscall(SYS_uname, name));
	if (played)
		strcpy(name->release, played->release);
	return 0;
}

static int open_signature(void)
{
	int fd = played->signature ? memfd_create("signature", 0) : -1;

	CHECK(fd < 0 || pwrite(fd, played->signature, strlen(played->signature), 0) > 0);
	return fd;
}

EXPORTED long syscall(long number, ...)
{
	static long (*real)(long number, ...);
	va_list list;
	long args[6];

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_openat && !strcmp((char *)args[1], "/proc/version_signature"))
		return open_signature();
	real = real ?: dlsym(RTLD_NEXT, "syscall");
	return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

FIXTURE_SETUP(kernel)
{
	played = variant;
}

SCENARIO_F(kernel, is_trusted_only_if_mended)
{
	setenv("KGC_BACKEND", "user", 1);
	transcript_log_pauses();
	ledger_open();
	ledger_age();
	ledger_exercise();
	CHECK_OP(transcript_count("can miss writes"), ==, played->faulty);
	if (played->faulty || machine_tracks_writes())
		CHECK_OP(transcript_count("writes are not tracked"), ==, played->faulty);
}

TEST_HARNESS_MAIN
