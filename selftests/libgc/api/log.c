// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the name in KGC_LOG stands for, also when its file is rotated. */
#include "libgc/lib/scenario.h"

#include <sys/stat.h>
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

static bool deletes_before_write;

/* The library's call comes here, after its look at the name. */
__attribute__((visibility("default"))) ssize_t write(int fd, const void *bytes, size_t size)
{
	if (deletes_before_write)
		deletes_before_write = unlink("log");
	return syscall(SYS_write, fd, bytes, size);
}

static void log_in_new_directory(const char *variable, const char *file)
{
	/* Only the name that the user gave has places for the id. */
	snprintf(directory, sizeof(directory), "%s/%%p-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	CHECK(mkdtemp(directory) && !chdir(directory));
	setenv(variable, file, 1);
	setenv("KGC_LOG_FORMAT", "text", 1);
	GC_INIT();
}

static int count_in(const char *file, const char *text)
{
	FILE *stream = fopen(file, "re");
	char line[4096];
	int count = 0;

	CHECK_THAT(stream, "%s: %m", file);
	while (fgets(line, sizeof(line), stream))
		count += !!strstr(line, text);
	fclose(stream);
	return count;
}

static int records_in(const char *file)
{
	return count_in(file, "kgc[");
}

SCENARIO(records_go_to_the_file_that_has_the_name_now)
{
	log_in_new_directory("KGC_LOG", "log");
	GC_gcollect();
	CHECK(!rename("log", "log.1") && !close(creat("log", 0600)));
	GC_gcollect();
	CHECK(!rename("log", "log.2"));
	GC_gcollect();
	CHECK(records_in("log.1") == 1 && records_in("log.2") == 1 && records_in("log") == 1);
	CHECK(!unlink("log"));
	GC_gcollect();
	CHECK(!truncate("log", 0));
	GC_gcollect();
	CHECK_OP(records_in("log"), ==, 1);
	CHECK_OP(transcript_count(""), ==, 0);
}

SCENARIO(record_survives_a_deletion_just_before_its_write)
{
	log_in_new_directory("KGC_LOG", "log");
	deletes_before_write = true;
	GC_gcollect();
	CHECK(!deletes_before_write);
	CHECK_OP(records_in("log"), ==, 1);
}

SCENARIO(records_go_to_the_old_file_and_then_to_standard_error_while_there_is_no_new_one)
{
	log_in_new_directory("KGC_LOG", "log");
	CHECK(!rename("log", "log.1") && !mkdir("log", 0700));
	GC_gcollect();
	CHECK(records_in("log.1") == 1 && !unlink("log.1"));
	GC_gcollect();
	GC_gcollect();
	CHECK(transcript_count("logging here until") == 1 && transcript_count("kgc[") == 2);
	CHECK(!rmdir("log"));
	GC_gcollect();
	CHECK(records_in("log") == 1 && transcript_count("kgc[") == 2);
}

SCENARIO(each_process_has_the_file_with_its_id)
{
	char file[32];
	pid_t child;

	log_in_new_directory("KGC_LOG", "%p.%p");
	child = fork();
	GC_gcollect();
	if (!child)
		_exit(0);
	CHECK_OP(reap(child), ==, 0);
	sprintf(file, "%d.%d", child, child);
	CHECK_OP(records_in(file), ==, 1);
	sprintf(file, "%d.%d", getpid(), getpid());
	CHECK_OP(records_in(file), ==, 1);
}

SCENARIO_IF(log_does_not_move_into_a_chroot, !geteuid(), "needs root")
{
	log_in_new_directory("KGC_LOG", "log");
	CHECK(!system("mkdir -p \"jail/$(pwd -P)\"") && !chroot("jail"));
	GC_gcollect();
	CHECK_OP(records_in("log"), ==, 1);
}

SCENARIO(descriptor_that_the_program_reuses_gets_no_records)
{
	int log = memfd_create("log", 0), data = memfd_create("data", 0);
	char file[32];

	sprintf(file, "/dev/fd/%d", dup2(log, 100));
	log_in_new_directory("KGC_LOG", file);
	CHECK(dup2(data, 100) == 100);
	GC_gcollect();
	CHECK(lseek(log, 0, SEEK_END) > 0 && !lseek(data, 0, SEEK_END));
}

SCENARIO(log_file_of_libgc_is_followed_too_and_taken_literally)
{
	setenv("GC_PRINT_STATS", "1", 1);
	unsetenv("KGC_LOG");
	log_in_new_directory("GC_LOG_FILE", "%p");
	CHECK(!unlink("%p"));
	CHECK(!GC_malloc(1ULL << 60));
	GC_gcollect();
	CHECK(count_in("%p", "GC Warning") == 1 && records_in("%p") == 1);
}

TEST_HARNESS_MAIN
