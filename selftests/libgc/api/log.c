// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The names in KGC_LOG that stand for streams. */
#include "libgc/lib/scenario.h"

#include <kselftest_harness.h>

static char directory[PATH_MAX];
static const char *name;

static void log_to_standard_output(void)
{
	int output = memfd_create("stdout", 0), saved = dup(STDOUT_FILENO);
	char text[16] = "";

	CHECK(!chdir(directory) && dup2(output, STDOUT_FILENO) >= 0);
	setenv("KGC_LOG", name, 1);
	setenv("KGC_LOG_FORMAT", "text", 1);
	GC_INIT();
	GC_gcollect();
	dup2(saved, STDOUT_FILENO);
	CHECK(unlink(name));
	CHECK(pread(output, text, strlen("kgc["), 0) > 0 && !strcmp(text, "kgc["));
	CHECK_OP(transcript_count(""), ==, 0);
}

TEST(stdout_and_dash_mean_standard_output_and_make_no_file)
{
	snprintf(directory, sizeof(directory), "%s/log-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	ASSERT_NE(NULL, mkdtemp(directory));
	name = "stdout";
	EXPECT_EQ(0, scenario_run(log_to_standard_output));
	name = "-";
	EXPECT_EQ(0, scenario_run(log_to_standard_output));
	rmdir(directory);
}

TEST_HARNESS_MAIN
