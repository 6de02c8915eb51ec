// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Starting and ending, the variables of README.environment, and where messages go. */
#include "lib/contract.h"

#include <gc/gc_gcj.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void *volatile kept[MANY];

SCENARIO(start_is_noticed_and_may_be_repeated_and_so_may_the_end)
{
	CHECK(!GC_is_init_called());
	GC_deinit();
	GC_INIT();
	kept[0] = tree(4);
	GC_INIT();
	CHECK(GC_is_init_called() && GC_thread_is_registered());
	collect();
	GC_deinit();
	GC_deinit();
	CHECK(!GC_is_init_called());
	CHECK_OP(tree_count(kept[0]), ==, TREE_NODES(4));
}

SCENARIO(signals_are_chosen_before_the_start_and_constant_after)
{
	int standard = GC_get_suspend_signal();

	GC_set_suspend_signal(SIGUSR1);
	CHECK_OP(GC_get_suspend_signal(), ==, SIGUSR1);
	GC_set_suspend_signal(-1);
	GC_set_thr_restart_signal(SIGUSR2);
	GC_INIT();
	GC_set_suspend_signal(0);
	GC_set_thr_restart_signal(SIGHUP);
	CHECK_OP(GC_get_suspend_signal(), ==, standard);
	CHECK_OP(GC_get_thr_restart_signal(), ==, SIGUSR2);
}

SCENARIO(markers_are_counted_once_they_are_started)
{
	GC_set_markers_count(3);
	GC_INIT();
	GC_set_markers_count(5);
	CHECK_OP(GC_get_parallel(), ==, 0);
	GC_start_mark_threads();
	CHECK(GC_get_parallel() == 2 && GC_parallel == 2);
}

SCENARIO(variable_overrules_the_count_of_markers)
{
	setenv("GC_MARKERS", "4", 1);
	GC_set_markers_count(2);
	GC_INIT();
	GC_allow_register_threads();
	CHECK_OP(GC_get_parallel(), ==, 3);
}

SCENARIO(processors_give_the_count_of_markers)
{
	setenv("GC_NPROCS", "3", 1);
	GC_INIT();
	GC_start_mark_threads();
	CHECK_OP(GC_get_parallel(), ==, 2);
}

SCENARIO(variables_set_what_the_program_can)
{
	setenv("GC_PAUSE_TIME_TARGET", "35", 1);
	setenv("GC_FULL_FREQUENCY", "7", 1);
	setenv("GC_FREE_SPACE_DIVISOR", "9", 1);
	setenv("GC_USE_ENTIRE_HEAP", "1", 1);
	setenv("GC_FORCE_UNMAP_ON_GCOLLECT", "1", 1);
	setenv("GC_ALL_INTERIOR_POINTERS", "1", 1);
	setenv("GC_DONT_GC", "1", 1);
	setenv("GC_INITIAL_HEAP_SIZE", "12M", 1);
	setenv("GC_MAXIMUM_HEAP_SIZE", "20480k", 1);
	GC_set_all_interior_pointers(0);
	GC_INIT();
	CHECK(GC_get_time_limit() == 35 && GC_get_full_freq() == 7);
	CHECK(GC_get_free_space_divisor() == 9 && GC_use_entire_heap);
	CHECK(GC_get_force_unmap_on_gcollect() && GC_get_all_interior_pointers() &&
	      GC_is_disabled());
	CHECK(GC_get_heap_size() >= 12 * MIB && !GC_malloc(32 * MIB));
}

SCENARIO(variable_enables_incremental_mode)
{
	setenv("GC_ENABLE_INCREMENTAL", "1", 1);
	GC_INIT();
	CHECK(GC_is_incremental_mode());
}

SCENARIO(variable_forbids_incremental_mode)
{
	setenv("GC_DISABLE_INCREMENTAL", "1", 1);
	GC_enable_incremental();
	CHECK(GC_is_init_called() && !GC_is_incremental_mode());
}

SCENARIO(variable_has_gcj_objects_scanned_whole)
{
	static GC_word vtable[2];

	setenv("GC_IGNORE_GCJ_INFO", "1", 1);
	GC_init_gcj_malloc(0, NULL);
	for (int i = 0; i < MANY; i++) {
		void **object = GC_gcj_malloc(32, vtable);

		object[2] = blob();
		kept[i] = object;
	}
	CHECK_OP(survivors(), ==, MANY);
}

static int new_log(void)
{
	int fd = memfd_create("log", 0);
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	setenv("GC_LOG_FILE", path, 1);
	return fd;
}

static bool holds(int fd, const char *text)
{
	static char log[64 * KIB];
	ssize_t length = pread(fd, log, sizeof(log), 0);

	return length > 0 && memmem(log, length, text, strlen(text));
}

static void provoke_a_warning(void)
{
	GC_INIT();
	GC_set_max_heap_size(8 * MIB);
	CHECK(!GC_malloc(64 * MIB));
}

SCENARIO(log_file_is_appended_to_and_takes_warnings_and_dumps)
{
	int fd = new_log();

	CHECK(write(fd, "earlier\n", 8) == 8);
	provoke_a_warning();
	GC_dump_named("my dump");
	CHECK(holds(fd, "earlier") && holds(fd, "GC Warning") && holds(fd, "my dump"));
	CHECK(!transcript_count(""));
}

SCENARIO(log_file_can_be_kept_to_the_log)
{
	int fd = new_log();

	setenv("GC_ONLY_LOG_TO_FILE", "1", 1);
	setenv("GC_PRINT_STATS", "1", 1);
	provoke_a_warning();
	GC_gcollect();
	CHECK(lseek(fd, 0, SEEK_END) > 0 && !holds(fd, "GC Warning"));
	CHECK(transcript_count("GC Warning") &&
	      transcript_count("") == transcript_count("GC Warning"));
}

SCENARIO(log_file_that_cannot_be_opened_is_named)
{
	setenv("GC_LOG_FILE", "/nonexistent/log", 1);
	provoke_a_warning();
	CHECK(transcript_count("/nonexistent/log") && transcript_count("GC Warning"));
}

SCENARIO(log_follows_its_descriptor)
{
	int first = memfd_create("log", 0), second = memfd_create("log", 0);
	off_t length;

	setenv("GC_PRINT_VERBOSE_STATS", "1", 1);
	GC_set_log_fd(first);
	GC_gcollect();
	length = lseek(first, 0, SEEK_END);
	GC_set_log_fd(second);
	GC_gcollect();
	CHECK(length > 0 && lseek(first, 0, SEEK_END) == length && lseek(second, 0, SEEK_END) > 0);
	CHECK(!transcript_count(""));
}

SCENARIO(dumps_come_at_the_start_and_in_each_collection)
{
	int at_start;

	setenv("GC_DUMP_REGULARLY", "1", 1);
	setenv("GC_LOG_FILE", "/proc/self/fd/2", 1);
	GC_INIT();
	at_start = transcript_count("ump");
	GC_gcollect();
	CHECK(at_start && transcript_count("ump") > at_start);
}

SCENARIO(address_map_comes_in_each_collection)
{
	setenv("GC_PRINT_ADDRESS_MAP", "1", 1);
	GC_INIT();
	transcript_skip();
	GC_gcollect();
	GC_gcollect();
	CHECK_OP(transcript_count("[stack]"), ==, 2);
}

SCENARIO(dumps_name_the_collection_the_links_and_the_finalizers)
{
	static void *link;
	int fd = new_log();
	char text[32];

	for (int i = 0; i < 17; i++)
		GC_gcollect();
	kept[0] = GC_malloc(8);
	GC_register_finalizer(kept[0], finalize_nothing, NULL, NULL, NULL);
	GC_general_register_disappearing_link(&link, kept[0]);
	GC_dump();
	snprintf(text, sizeof(text), "%lu\n", GC_get_gc_no());
	CHECK(holds(fd, text) && !ftruncate(fd, 0));
	GC_dump_regions();
	CHECK(holds(fd, "0x") && !ftruncate(fd, 0));
	GC_dump_finalization();
	snprintf(text, sizeof(text), "%p", &link);
	CHECK(holds(fd, text));
	snprintf(text, sizeof(text), "%p", kept[0]);
	CHECK(holds(fd, text));
}

static int warnings;

static void count_warning(char *format, GC_word arg)
{
	char text[512];

	warnings += snprintf(text, sizeof(text), format, arg) > 0 && !strchr(text, '%');
}

SCENARIO(warnings_can_be_taken_or_ignored)
{
	GC_warn_proc standard = GC_get_warn_proc();

	GC_set_warn_proc(count_warning);
	CHECK(GC_get_warn_proc() == count_warning);
	provoke_a_warning();
	GC_set_warn_proc(GC_ignore_warn_proc);
	provoke_a_warning();
	CHECK(warnings && !transcript_count(""));
	standard("number %lu\n", 42);
	CHECK(transcript_count("number 42"));
}

SCENARIO(warnings_are_not_ignored_while_statistics_are_printed)
{
	setenv("GC_PRINT_VERBOSE_STATS", "1", 1);
	GC_set_warn_proc(GC_ignore_warn_proc);
	provoke_a_warning();
	CHECK(transcript_count("GC Warning"));
}

static void fail(void)
{
	GC_same_obj(GC_malloc(8), GC_malloc(8));
}

static void note_abort(const char *message)
{
	dprintf(STDERR_FILENO, "noted %s\n", message ? "a message" : "none");
}

static int status_of(void (*fn)(void))
{
	int pid = fork();

	if (!pid) {
		fn();
		_exit(0);
	}
	return reap(pid);
}

SCENARIO(abort_function_comes_before_an_abort_and_an_exit)
{
	CHECK(GC_get_abort_func());
	GC_set_abort_func(note_abort);
	CHECK(GC_get_abort_func() == note_abort);
	CHECK(status_of(fail) == 128 + SIGABRT && transcript_count("noted a message") == 1);
	CHECK(status_of(GC_abort_on_oom) == 1 && transcript_count("noted none") == 1);
}

SCENARIO(abort_can_wait_for_a_debugger)
{
	int pid;

	setenv("GC_LOOP_ON_ABORT", "1", 1);
	pid = fork();
	if (!pid)
		fail();
	while (!transcript_count("GC_same_obj"))
		usleep(1000);
	usleep(50000);
	kill(pid, SIGTERM);
	CHECK_OP(reap(pid), ==, 128 + SIGTERM);
}

TEST_HARNESS_MAIN
