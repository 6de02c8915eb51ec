// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The libFuzzer target. An input is the life of one heap: its flags, then a list of actions. */
#include <linux/err.h>

#include "client.h"

#define MAX_ACTIONS 400

struct client client;

static void set(enum kgc_option option, u64 value)
{
	struct kgc_ioc_set arg = { .option = option, .value = value };

	require(!kgc_gc_set(client.gc, &arg));
}

static void act_set(void)
{
	u8 choice = take(), value = take();

	switch (choice % 8) {
	case 0:
		return set(KGC_OPT_WORKERS, 1 + value % 4);
	case 1:
		return set(KGC_OPT_MAX_HEAP, value % HEAP_CHUNKS * KGC_CHUNK_SIZE);
	case 2:
		return set(KGC_OPT_VERIFY, min(value % 4, KGC_VERIFY_STRICT));
	case 3:
		return set(KGC_OPT_CONCURRENT, value % (KGC_CONCURRENT_ALWAYS + 1));
	case 4:
		return set(KGC_OPT_MARK_STACK, 4 + value % 32);
	case 5:
		return set(KGC_OPT_UNLOADING, value & 1);
	case 6:
		return set(KGC_OPT_SOFT_MS_PER_MIB, value & 1 ? U32_MAX : 0);
	default:
		return set(KGC_OPT_TEST,
			   (value | value << 8) & (KGC_TEST_FAIL_COPIES | KGC_TEST_WAKE_ALWAYS |
						   KGC_TEST_HOLD_MARKER | KGC_TEST_COOL_EAGERLY |
						   KGC_TEST_REFINE_EAGERLY));
	}
}

static void act_mark(void)
{
	os_run_helper(world.os);
}

static void act_trim(void)
{
	kgc_gc_trim(client.gc);
}

static void act_census(void)
{
	struct kgc_census_row *rows;

	if (kgc_gc_census(client.gc, &rows) >= 0)
		kgc_os_free(rows);
}

/* Goes on as either side. */
static void act_fork(void)
{
	struct kgc_os *os = calloc(1, sizeof(*os));
	struct kgc_gc *child = kgc_gc_clone(client.gc, os, &os->status);

	if (IS_ERR(child)) {
		free(os);
		return;
	}
	os->gc = child;
	if (take() & 1)
		swap(os, world.os);
	kgc_gc_destroy(os->gc);
	free(os);
	client.gc = world.os->gc;
}

/* Has something go wrong in the course of the next actions. */
static void act_cue(void)
{
	enum cue cue = take() % NR_CUES;

	world.cues[cue] = 1 + take();
	/* A root that cannot be updated is left pointing at where its object was. */
	client.careless |= cue == CUE_FAULT || cue == CUE_NO_COPY;
}

/* Repeats set the odds. The careless ones come last, as half of all inputs do without them. */
static void (*const actions[])(void) = {
	act_allocate, act_allocate, act_allocate, act_allocate,	    act_store,	       act_store,
	act_store,    act_load,	    act_load,	  act_move,	    act_move,	       act_stray,
	act_pause,    act_pause,    act_pause,	  act_pause,	    act_register,      act_register,
	act_walk,     act_add_kind, act_set,	  act_mark,	    act_trim,	       act_census,
	act_fork,     act_cue,	    act_scribble, act_log_anything, act_call_anything,
};

#define NR_CARELESS_ACTIONS 3

static void create_heap(u32 flags)
{
	struct kgc_os *os = calloc(1, sizeof(*os));
	struct kgc_gc_params params = {
		.os = os,
		.status = &os->status,
		.base = HEAP_BASE,
		.reserved = HEAP_BYTES,
		.flags = flags,
		.root_tags = kgc_one_tag(0, 0),
		.workers = 2,
	};

	world = (struct world){
		.os = os,
		.user = &client.user,
		.user_size = sizeof(client.user),
		.meddle = act_scribble,
	};
	client.gc = kgc_gc_create(&params);
	require(!IS_ERR(client.gc));
	os->gc = client.gc;
	client.kinds[KGC_KIND_CONSERVATIVE].scan = KGC_SCAN_CONSERVATIVE;
	client.nr_kinds = KGC_KIND_CONSERVATIVE + 1;
	set(KGC_OPT_VERIFY, 1);
}

static void do_nothing(struct kgc_os *os)
{
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	size_t nr_actions = ARRAY_SIZE(actions);
	u8 mode;

	client = (struct client){ .input = data, .input_end = data + size };
	mode = take();
	if (mode < 128)
		nr_actions -= NR_CARELESS_ACTIONS;
	create_heap(mode & (KGC_HEAP_MOVING | KGC_HEAP_BASE_POINTERS));
	for (u32 i = mode / 4 % 16; i; i--) {
		act_add_kind();
		act_set();
	}

	for (u32 i = 0; i < MAX_ACTIONS && client.input < client.input_end; i++) {
		actions[take() % nr_actions]();
		if (world.os->status.lost)
			break;
		/* Another thread of a process that is being killed can still get a call in. */
		world.killed = false;
	}

	kgc_gc_rest(client.gc, do_nothing);
	require(!world.os->status.lost || !world.os->status.committed_bytes);
	kgc_gc_destroy(client.gc);
	require(!world.allocations && !world.os->job);
	free(world.os);
	return 0;
}
