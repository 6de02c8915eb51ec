// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The search for leaks, as leak_detector.h sets it up. */
#define GC_DEBUG
#include "lib/contract.h"
#include "libgc/lib/companion.h"

#include <gc/gc_inline.h>
#include <gc/leak_detector.h>

/* Boehm's library reports at most 40 in a collection. */
#define LEAKS 35

static void *volatile sink;
static void *volatile kept[LEAKS];

static NOINLINE void *alloc_lost(void)
{
	return GC_debug_malloc(24, "leaky.c", 7);
}

static NOINLINE void leak(void)
{
	for (int i = 0; i < LEAKS; i++) {
		sink = alloc_lost();
		kept[i] = calloc(3, 8);
		free(realloc(strdup("text"), 100));
		free(strndup("text", 2));
	}
	sink = NULL;
	scrub();
}

static void must_have_found_the_leaks(void)
{
	CHECK_OP(transcript_count("(leaky.c:7, sz= 24, NORMAL)"), >=, LEAKS - FEW);
	CHECK_OP(transcript_count("leaky.c:7"), <=, LEAKS);
	CHECK_OP(transcript_count(""), <=, LEAKS + 3);
	CHECK(transcript_count("leaked objects") && !transcript_count(__FILE__ ":"));
}

SCENARIO(report_names_each_lost_object_once_and_no_other)
{
	GC_set_find_leak(1);
	GC_INIT();
	CHECK(GC_get_find_leak());
	leak();
	for (int i = 0; i < 3; i++) {
		CHECK_LEAKS();
		must_have_found_the_leaks();
	}
}

SCENARIO(search_may_begin_after_the_objects_were_lost)
{
	GC_INIT();
	GC_disable();
	for (int i = 0; i < LEAKS; i++)
		sink = alloc_lost();
	GC_enable();
	GC_set_find_leak(1);
	collect();
	must_have_found_the_leaks();
}

SCENARIO(search_may_begin_by_assignment)
{
	GC_INIT();
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
	GC_find_leak = 1;
	leak();
	CHECK_LEAKS();
	must_have_found_the_leaks();
}

static void *leak_plain_objects(void *unused)
{
	GC_free(GC_malloc(100));
	await_turn(NULL);
	for (int i = 0; i < LEAKS; i++)
		sink = GC_malloc(100);
	return NULL;
}

SCENARIO(search_covers_plain_objects_of_threads_that_were_there_before)
{
	pthread_t thread;

	GC_INIT();
	CHECK(!pthread_create(&thread, NULL, leak_plain_objects, NULL));
	baton_take(ready);
	GC_set_find_leak(1);
	sem_post(go);
	CHECK(!pthread_join(thread, NULL));
	collect();
	CHECK_OP(transcript_count("112 bytes"), >=, LEAKS - FEW);
}

static void exit_after(void (*work)(void), int status)
{
	int pid = fork();

	if (!pid) {
		setenv("GC_FIND_LEAK", "1", 1);
		GC_INIT();
		work();
		exit(5);
	}
	CHECK_OP(reap(pid), ==, status);
}

SCENARIO(exit_finds_the_leaks_and_keeps_its_status)
{
	exit_after(leak, 5);
	must_have_found_the_leaks();
}

static void leak_nothing(void)
{
	for (int i = 0; i < LEAKS; i++) {
		kept[i] = malloc(i);
		free(malloc(i));
		sink = GC_MALLOC_UNCOLLECTABLE(8);
	}
	CHECK_LEAKS();
}

SCENARIO(abort_on_leak_ends_only_a_program_that_leaks)
{
	setenv("GC_ABORT_ON_LEAK", "1", 1);
	exit_after(leak_nothing, 5);
	CHECK(!transcript_count(""));
	exit_after(leak, 128 + SIGABRT);
	must_have_found_the_leaks();
}

static NOINLINE void write_after_free(void)
{
	for (int i = 0; i < LEAKS; i++) {
		char *volatile object = alloc_lost();

		free(object);
		object[3] = 1;
		free(malloc(24));
	}
	scrub();
}

SCENARIO(delayed_free_finds_a_later_write)
{
	setenv("GC_FINDLEAK_DELAY_FREE", "1", 1);
	exit_after(write_after_free, 5);
	CHECK(transcript_count("smashed") && transcript_count("leaky.c:7"));
	CHECK(!transcript_count("leaked objects") && !transcript_count(__FILE__ ":"));
}

static void never(void *object, void *data)
{
	CHECK(false);
}

SCENARIO(finalizers_links_and_incremental_mode_are_off)
{
	static void *link;

	GC_set_find_leak(1);
	GC_enable_incremental();
	CHECK(!GC_is_incremental_mode());
	for (int i = 0; i < LEAKS; i++) {
		sink = alloc_lost();
		GC_register_finalizer(GC_base(sink), never, NULL, NULL, NULL);
	}
	CHECK_OP(GC_GENERAL_REGISTER_DISAPPEARING_LINK(&link, sink), ==, GC_UNIMPLEMENTED);
	collect();
	must_have_found_the_leaks();
}

static void describe(void *object, char *type)
{
	snprintf(type, GC_TYPE_DESCR_LEN, "a %s", (char *)object);
}

SCENARIO(report_uses_the_description_of_a_kind)
{
	GC_set_find_leak(1);
	GC_INIT();
	GC_register_describe_type_fn(GC_I_PTRFREE, describe);
	for (int i = 0; i < LEAKS; i++)
		sink = strdup("widget");
	collect();
	CHECK_OP(transcript_count("a widget)"), >=, LEAKS - FEW);
}

SCENARIO(leaked_memory_is_reclaimed)
{
	GC_set_find_leak(1);
	GC_INIT();
	for (int i = 0; i < 100; i++) {
		sink = GC_MALLOC_ATOMIC(MIB);
		collect();
	}
	CHECK_OP(GC_get_heap_size(), <, 32 * MIB);
}

TEST_HARNESS_MAIN
