// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Making the heap, from the program's settings and the GC_* variables. */
#include "base/variable.h"
#include "libgc/collection/collection.h"
#include "libgc/control/dump.h"
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/threads/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The release of libgc whose ABI this is, whichever headers it was built with. */
#define ABI_VERSION (8 << 16 | 2 << 8 | 12)

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool pages_executable;
static bool shut_down;

static bool env_flag(const char *name)
{
	return secure_getenv(name);
}

/* Returns 0 for a variable that is unset or, after a warning, malformed. */
static uint64_t env_number(const char *name)
{
	const char *text = secure_getenv(name), *problem;
	uint64_t value;

	if (!text)
		return 0;
	problem = lk_parse_size(text, &value);
	if (!problem)
		return value;
	GC_err_printf("libgc: ignoring %s=%s, which %s\n", name, text, problem);
	return 0;
}

static void read_switches(void)
{
	const char *unmap = secure_getenv("GC_FORCE_UNMAP_ON_GCOLLECT");

	if (env_flag("GC_ALL_INTERIOR_POINTERS"))
		GC_all_interior_pointers = 1;
	if (env_flag("GC_DONT_GC"))
		GC_dont_gc = 1;
	if (env_flag("GC_FIND_LEAK"))
		GC_find_leak = 1;
	if (env_flag("GC_USE_ENTIRE_HEAP"))
		GC_use_entire_heap = 1;
	lgc_delays_frees = env_flag("GC_FINDLEAK_DELAY_FREE");
	GC_time_limit = env_number("GC_PAUSE_TIME_TARGET") ?: GC_time_limit;
	GC_full_freq = (int)env_number("GC_FULL_FREQUENCY") ?: GC_full_freq;
	if (unmap)
		GC_set_force_unmap_on_gcollect(strcmp(unmap, "0") != 0);
	GC_free_space_divisor = env_number("GC_FREE_SPACE_DIVISOR") ?: GC_free_space_divisor;
}

static void set_sizes(void)
{
	uint64_t limit = env_number("GC_MAXIMUM_HEAP_SIZE");
	uint64_t initial = env_number("GC_INITIAL_HEAP_SIZE");

	lgc_size_init();
	if (limit)
		GC_set_max_heap_size(limit);
	if (initial && !GC_expand_hp(initial))
		GC_err_printf("libgc: ignoring GC_INITIAL_HEAP_SIZE, which is over the limit\n");
}

static struct kgc_heap *create_heap(void)
{
	struct kgc_config config = { .flags = lgc_interior ? 0 : KGC_HEAP_BASE_POINTERS };
	struct kgc_heap *heap = lk_heap_create(&config, KGC_MAX_RESERVED);

	if (!heap) {
		GC_err_printf("libgc: %s\n", kgc_error());
		GC_on_abort(NULL);
		_exit(EXIT_FAILURE);
	}
	return heap;
}

static void start(void)
{
	struct kgc_heap *heap;
	int saved = errno;

	lgc_open_log_file();
	read_switches();
	lgc_interior = GC_all_interior_pointers;
	lgc_signals_init();
	heap = create_heap();

	/* Another thread that sees the heap waits here, on its way to attach or to register. */
	lk_lock(heap);
	__atomic_store_n(&lgc_heap, heap, __ATOMIC_RELEASE);
	if (pages_executable)
		lk_make_executable(heap);
	lgc_kinds_init();
	lgc_collect_init();
	lgc_threads_init();
	set_sizes();
	lgc_markers_init(env_number("GC_MARKERS"), env_number("GC_NPROCS"));
	lgc_leaks_init();
	lgc_start_log();
	lgc_dumps_init();
	if (env_flag("GC_ENABLE_INCREMENTAL"))
		GC_enable_incremental();
	lk_unlock(heap);
	errno = saved;
}

void GC_init(void)
{
	pthread_once(&once, start);
}

int GC_is_init_called(void)
{
	return __atomic_load_n(&lgc_heap, __ATOMIC_ACQUIRE) && !shut_down;
}

/* Objects stay usable, as they do with Boehm's collector on Linux. */
void GC_deinit(void)
{
	shut_down = lgc_heap;
}

unsigned int GC_get_version(void)
{
	return ABI_VERSION;
}

/* Once the heap is executable it stays so, since it may hold code. */
void GC_set_pages_executable(int on)
{
	lgc_guard();

	if (locked && on)
		lk_make_executable(locked);
	if (!locked || on)
		pages_executable = on;
}

int GC_get_pages_executable(void)
{
	return pages_executable;
}
