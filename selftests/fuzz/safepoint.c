// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The log, pauses and walks, within the rules. */
#include "client.h"

/* Bounds the time of one input: a longer pause or walk is given up, which is worth testing too. */
#define MAX_ROUNDS 600

void log_record(struct kgc_log_record record)
{
	if (client.nr_log < ARRAY_SIZE(client.user.log))
		client.user.log[client.nr_log++] = record;
}

static void register_owner(struct kgc_log_record *record, u8 choice)
{
	u64 *words = client.user.owned[record->id];

	if (client.owners & BIT(record->id))
		return;
	client.owners |= BIT(record->id);
	for (u32 i = 0; i < OWNED_WORDS; i++) {
		words[i] = *take_register();
		client.user.offsets[1 + i] = i * sizeof(u64);
	}
	client.user.offsets[0] = OWNED_WORDS;
	record->op = choice & 1 ? KGC_LOG_UNIT : KGC_LOG_GROUP;
	record->flags = choice & 1 && choice & 2 ? KGC_UNIT_READ_ONLY : 0;
	record->c = choice & 1 ? address_of(client.user.offsets) : record->a;
	record->a = address_of(words);
	record->b = address_of(words + OWNED_WORDS);
	if (choice & 4)
		client.user.stack[record->id] = record->a;
}

void act_register(void)
{
	struct kgc_log_record record = { .id = take() % NR_IDS, .a = *take_register() };
	u8 what = take(), choice = take();
	struct object holder;

	switch (what % 8) {
	case 0:
		record.op = KGC_LOG_LINK;
		record.flags = choice & KGC_LINK_LONG;
		if (find_object(*take_register(), &holder) && holder.kind->scan == KGC_SCAN_NONE)
			record.b = holder.address;
		break;
	case 1:
		record.op = KGC_LOG_FINALIZER;
		record.flags = choice % KGC_NR_FINALIZER_ORDERS;
		record.b = *take_register();
		break;
	case 2:
		record.op = KGC_LOG_ROOT;
		record.flags = choice & KGC_RANGE_INTERIOR;
		record.a = address_of(client.user.globals[record.id]);
		record.b = record.a + sizeof(client.user.globals[0]);
		break;
	case 3:
		record.op = KGC_LOG_REMOVE;
		record.flags = choice % KGC_NR_TABLES;
		break;
	case 4:
		record.op = choice < 252 ? KGC_LOG_DISPLACEMENT : KGC_LOG_INTERIOR;
		record.a = choice < 252 ? choice : 1;
		break;
	case 5:
		record.op = KGC_LOG_FREE;
		client.freed = true;
		break;
	default:
		register_owner(&record, choice);
	}
	log_record(record);
}

static struct kgc_range range_of(const void *member, size_t size, u32 flags)
{
	return (struct kgc_range){ address_of(member), address_of(member) + size, flags };
}

/* The slots that were not used are zero, so it is up to the owner whether it gives them back. */
static struct kgc_safepoint stop_world(bool retire)
{
	struct user *user = &client.user;

	for (struct run *run = client.runs; run < client.runs + NR_RUNS; run++) {
		if (retire && run->cursor < run->end)
			log_record((struct kgc_log_record){ KGC_LOG_RETIRE, .a = run->cursor });
		*run = (struct run){};
	}
	user->ranges[0] = range_of(user->registers, sizeof(user->registers), KGC_RANGE_PRECISE);
	user->ranges[1] = range_of(user->stack, sizeof(user->stack), KGC_RANGE_THREAD);
	memcpy(user->weak, user->registers, sizeof(user->weak));
	user->ranges[2] = range_of(user->weak, sizeof(user->weak), KGC_RANGE_WEAK);
	return (struct kgc_safepoint){
		.log = address_of(user->log),
		.nr_log = client.nr_log,
		.ranges = address_of(user->ranges),
		.nr_ranges = 3,
	};
}

/* What the collector did not take in is forgotten, which leaves a smaller but valid program. */
static void start_world(void)
{
	struct kgc_ioc_events arg = {
		.max_events = ARRAY_SIZE(client.user.events),
		.events = address_of(client.user.events),
	};

	client.nr_log = 0;
	while (!kgc_gc_events(client.gc, &arg) && arg.out_nr_events == arg.max_events)
		;
}

static void give_up(void)
{
	struct kgc_ioc_plain arg = {};

	kgc_gc_abort(client.gc, &arg);
}

/* Any word of a callback object may be a pointer. */
static struct kgc_safepoint answer(const u64 *addresses, u32 count)
{
	struct kgc_safepoint at = { .ranges = address_of(client.user.ranges) };
	struct object object;

	for (u32 i = 0; i < count; i++) {
		if (!find_object(addresses[i], &object)) {
			require(client.careless);
			continue;
		}
		client.user.ranges[at.nr_ranges++] = (struct kgc_range){
			.start = object.address,
			.end = object.address + object.size,
			.flags = KGC_RANGE_INTERIOR,
		};
	}
	return at;
}

static void judge(const struct kgc_failure *failure)
{
	static const char *const checks[] = { KGC_CHECKS(KGC_NAME) };
	bool dangling = failure->check != KGC_CHECK_LOST && failure->check != KGC_CHECK_UNIT;

	if (client.careless || (client.freed && dangling))
		return;
	fprintf(stderr, "%s at point %u of a pause of kind %u: object %#llx, slot %#llx = %#llx\n",
		checks[failure->check], failure->point, client.user.report.kind, failure->object,
		failure->slot, failure->value);
	abort();
}

static u32 take_rounds(void)
{
	u8 choice = take();

	return choice < 240 ? MAX_ROUNDS : choice - 240;
}

void act_pause(void)
{
	u8 kind = take(), flags = take(), more = take();
	u64 collections = world.os->status.collections;
	struct kgc_ioc_pause arg = {
		.flags = (flags & 0x3f) |
			 (more % 4 ? 0 : more & (KGC_PAUSE_POLL | KGC_PAUSE_SHOW_MARKS)),
		.kind = kind % KGC_NR_PAUSE_KINDS,
		.max_batch = 1 + kind / 32,
		.at = stop_world(!(flags & 0x80)),
		.batch = address_of(client.user.batch),
		.pending = flags & 0x40 ? 0 : client.pending,
		.report = address_of(&client.user.report),
		.report_size = sizeof(client.user.report),
	};
	int err = kgc_gc_pause(client.gc, &arg);

	for (u32 rounds = take_rounds(); !err && arg.out_stage && rounds; rounds--) {
		require(arg.out_nr_batch <= arg.max_batch);
		arg.at = answer(client.user.batch, arg.out_nr_batch);
		if (arg.out_stage == KGC_STAGE_MARKED && more & 4) {
			client.careless = true;
			client.user.ranges[arg.at.nr_ranges++] =
				range_of(client.user.registers, sizeof(client.user.registers),
					 KGC_RANGE_UNMARK);
		}
		err = kgc_gc_resume(client.gc, &arg);
	}
	if (err == -EUCLEAN)
		judge(&client.user.report.failure);
	if (!err && arg.out_stage)
		give_up();
	/* What the registers keep alive is where they say. */
	if (!err && !arg.out_stage && !client.careless && !client.freed)
		require(!memcmp(client.user.weak, client.user.registers, sizeof(client.user.weak)));
	if (world.os->status.collections != collections)
		client.pending = arg.out_pending;
	start_world();
}

static void check_records(const struct kgc_ioc_walk *arg)
{
	u64 cycle = world.os->status.cycle;
	struct object object;

	require(arg->out_nr_records <= arg->max_records);
	require(!!(arg->out_flags & KGC_WALK_OUT_BITMAP) ==
		(cycle == KGC_CYCLE_MARKING || cycle == KGC_CYCLE_MARKED));
	for (u32 i = 0; !client.careless && i < arg->out_nr_records; i++) {
		const struct kgc_walk_record *record = &client.user.records[i];

		require(find_object(record->object, &object));
		require(record->type != KGC_WALK_OBJECT || record->extra == object.size);
	}
}

void act_walk(void)
{
	u8 choice = take();
	struct kgc_ioc_walk arg = {
		.mode = choice % (KGC_WALK_FROM_OBJECT + 1),
		.at = stop_world(!(choice & 0x80)),
		.object = *take_register(),
		.records = address_of(client.user.records),
		.max_records = ARRAY_SIZE(client.user.records) >> choice / 4 % 8,
		.flags = choice & 0x40 && choice % (KGC_WALK_FROM_OBJECT + 1) ? KGC_WALK_WORDS : 0,
	};
	int err = kgc_gc_walk(client.gc, &arg);

	for (u32 rounds = take_rounds(); !err; rounds--) {
		check_records(&arg);
		if (arg.out_flags & KGC_WALK_OUT_DONE)
			break;
		if (!rounds) {
			give_up();
			break;
		}
		if (rounds % 8 == 0)
			os_run_helper(world.os);
		if (arg.out_flags & KGC_WALK_OUT_CALLBACK)
			arg.at = answer(&client.user.records[arg.out_nr_records - 1].object, 1);
		else
			arg.at = (struct kgc_safepoint){};
		err = kgc_gc_walk_more(client.gc, &arg);
	}
	start_world();
}
