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
	record.op = take() % (KGC_LOG_GROUP + 2);
	record.flags = take() % 8;
	record.id = take_word();
	record.a = take_word();
	record.b = take_word();
	record.c = take_word();
	log_record(record);
}

union argument {
	struct kgc_ioc_set set;
	struct kgc_ioc_kind kind;
	struct kgc_ioc_refill refill;
	struct kgc_ioc_pause pause;
	struct kgc_ioc_plain plain;
	struct kgc_ioc_events events;
	struct kgc_ioc_walk walk;
	u64 words[sizeof(struct kgc_ioc_kind) / sizeof(u64)];
	u32 halves[sizeof(struct kgc_ioc_kind) / sizeof(u32)];
};

enum call {
	SET,
	KIND,
	REFILL,
	PAUSE,
	RESUME,
	ABORT,
	EVENTS,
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
		arg->refill.nr_orders = 1;
		arg->refill.orders = address_of(&user->order);
		arg->refill.grants = address_of(user->records);
		arg->refill.max_grants = 64;
	} else if (call == PAUSE || call == RESUME) {
		arg->pause.at = at;
		arg->pause.max_batch = 1;
		arg->pause.batch = address_of(user->batch);
	} else if (call == EVENTS) {
		arg->events.max_events = 1;
		arg->events.events = address_of(user->events);
	} else if (call == WALK || call == WALK_MORE) {
		arg->walk.at = at;
		arg->walk.max_records = 1;
		arg->walk.records = address_of(user->records);
	}
}

static int make_call(enum call call, union argument *arg)
{
	switch (call) {
	case SET:
		/* This one only sleeps. */
		if (arg->set.option == KGC_OPT_TEST)
			arg->set.value &= ~KGC_TEST_DELAY_THREAD_ROOTS;
		return kgc_gc_set(client.gc, &arg->set);
	case KIND:
		return kgc_gc_add_kind(client.gc, &arg->kind);
	case REFILL:
		return kgc_gc_refill(client.gc, &arg->refill);
	case PAUSE:
		return kgc_gc_pause(client.gc, &arg->pause);
	case RESUME:
		return kgc_gc_resume(client.gc, &arg->pause);
	case ABORT:
		return kgc_gc_abort(client.gc, &arg->plain);
	case EVENTS:
		return kgc_gc_events(client.gc, &arg->events);
	case WALK:
		return kgc_gc_walk(client.gc, &arg->walk);
	default:
		return kgc_gc_walk_more(client.gc, &arg->walk);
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
