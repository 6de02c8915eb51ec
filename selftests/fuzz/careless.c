// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Breaking the rules. */
#include "client.h"

/* Random bits would never name anything, so most words are drawn from what means something. */
u64 take_word(void)
{
	u8 choice = take();

	switch (choice % 8) {
	case 0:
		return choice / 8;
	case 1:
		return *take_register();
	case 2:
		return *take_register() + take() * 8 - 1024;
	case 3:
		return HEAP_BASE + take_bytes(3);
	case 4:
		return USER_BASE + take_bytes(2) % sizeof(client.user);
	case 5:
		return BIT_ULL(take() % 64) - choice / 128;
	case 6:
		return take_bytes(2);
	default:
		return take_bytes(8);
	}
}

/* Overwrites words of the heap or of the owner's other memory, even in the middle of a call. */
void act_scribble(void)
{
	u64 address = take_word(), word = take_word();
	u8 count = take(), step = take() % 4 * KGC_GRANULE;

	client.careless = true;
	for (u32 i = 0; i <= count; i++, word += step)
		owner_write(address + i * sizeof(word), &word, sizeof(word));
}

void act_log_anything(void)
{
	struct kgc_log_record record;

	client.careless = true;
	record.op = take() % (KGC_LOG_KIND + 2);
	record.flags = take() % 8;
	record.id = take_word();
	record.a = take_word();
	record.b = take_word();
	record.c = take_word();
	log_record(record);
}

union argument {
	union kgc_ioc_arg ioc;
	u64 words[sizeof(union kgc_ioc_arg) / sizeof(u64)];
	u32 halves[sizeof(union kgc_ioc_arg) / sizeof(u32)];
};

enum call {
	SET,
	MEMORY,
	KIND,
	REFILL,
	PAUSE,
	RESUME,
	ABORT,
	EVENTS,
	SWEEP,
	EXTEND,
	WALK,
	WALK_MORE,
	NR_CALLS
};

/* An argument that would be accepted, to be spoilt from there. */
static void prepare(enum call call, union argument *arg)
{
	struct user *user = &client.user;
	struct kgc_safepoint at = {
		.log = address_of(user->log),
		.nr_log = call == PAUSE || call == WALK ? client.nr_log : 0,
		.ranges = address_of(user->ranges),
		.nr_ranges = 2,
	};

	memset(arg, 0, sizeof(*arg));
	if (call == REFILL) {
		arg->ioc.refill.nr_orders = 1;
		arg->ioc.refill.orders = address_of(&user->order);
		arg->ioc.refill.grants = address_of(user->records);
		arg->ioc.refill.max_grants = 64;
	} else if (call == PAUSE || call == RESUME) {
		arg->ioc.pause.at = at;
		arg->ioc.pause.max_batch = 1;
		arg->ioc.pause.batch = address_of(user->batch);
	} else if (call == EVENTS) {
		arg->ioc.events.max_events = 1;
		arg->ioc.events.events = address_of(user->events);
	} else if (call == SWEEP) {
		arg->ioc.sweep.large = *take_register();
		arg->ioc.sweep.flags = take() % 4;
	} else if (call == EXTEND) {
		arg->ioc.extend.object = *take_register();
		arg->ioc.extend.most = take() * 4 * KGC_PAGE_SIZE;
	} else if (call == WALK || call == WALK_MORE) {
		arg->ioc.walk.at = at;
		arg->ioc.walk.max_records = 1;
		arg->ioc.walk.records = address_of(user->records);
	}
}

static int make_call(enum call call, union argument *arg)
{
	switch (call) {
	case SET:
		/* This one only sleeps. */
		if (arg->ioc.set.option == KGC_OPT_TEST)
			arg->ioc.set.value &= ~KGC_TEST_DELAY_THREAD_ROOTS;
		return kgc_gc_set(client.gc, &arg->ioc.set);
	case MEMORY:
		return kgc_gc_memory(client.gc, &arg->ioc.memory);
	case KIND:
		return kgc_gc_add_kind(client.gc, &arg->ioc.kind);
	case REFILL:
		return kgc_gc_refill(client.gc, &arg->ioc.refill);
	case PAUSE:
		return kgc_gc_pause(client.gc, &arg->ioc.pause);
	case RESUME:
		return kgc_gc_resume(client.gc, &arg->ioc.pause);
	case ABORT:
		return kgc_gc_abort(client.gc, &arg->ioc.plain);
	case EVENTS:
		return kgc_gc_events(client.gc, &arg->ioc.events);
	case SWEEP:
		return kgc_gc_sweep(client.gc, &arg->ioc.sweep);
	case EXTEND:
		return kgc_gc_extend(client.gc, &arg->ioc.extend);
	case WALK:
		return kgc_gc_walk(client.gc, &arg->ioc.walk);
	default:
		return kgc_gc_walk_more(client.gc, &arg->ioc.walk);
	}
}

/* Any entry point, at any time, with any argument. A pause or a walk that it opens stays open. */
void act_call_anything(void)
{
	enum call call = take() % NR_CALLS;
	union argument arg;

	client.careless = true;
	prepare(call, &arg);
	for (u8 changes = take() % 8; changes; changes--) {
		u8 where = take();
		u64 word = take_word();

		if (where & 1)
			arg.words[where / 2 % ARRAY_SIZE(arg.words)] = word;
		else
			arg.halves[where / 2 % ARRAY_SIZE(arg.halves)] = word;
	}
	require(make_call(call, &arg) <= 0);
}
