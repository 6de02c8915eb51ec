/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A runtime that the fuzzer's input drives. While it keeps the rules, the verifier must find
 * nothing. Once it has broken them, it may ruin its heap but not the collector.
 */
#ifndef FUZZ_CLIENT_H
#define FUZZ_CLIENT_H

#include <linux/errno.h>
#include <linux/kernel.h>
#include <string.h>

#include "os.h"

#define NR_REGISTERS 16
#define NR_KINDS 16
#define NR_IDS 8
#define NR_RUNS 8
#define OWNED_WORDS 4

/* The owner's memory outside the heap. Between its actions, it knows objects only by @registers. */
struct user {
	u64 registers[NR_REGISTERS];
	u64 weak[NR_REGISTERS];
	u64 stack[NR_REGISTERS];
	u64 globals[NR_IDS][OWNED_WORDS];
	u64 owned[NR_IDS][OWNED_WORDS];
	u32 offsets[1 + OWNED_WORDS];
	struct kgc_range ranges[8];
	u64 batch[8];
	struct kgc_log_record log[256];
	struct kgc_order order;
	struct kgc_grant grant;
	struct kgc_event events[8];
	struct kgc_walk_record records[200];
	struct kgc_report report;
};

struct object {
	u64 address;
	u64 size;
	const struct kgc_ioc_kind *kind;
};

/* The rest of a block that was handed out. */
struct run {
	u32 kind;
	u32 size_class;
	u64 cursor;
	u64 end;
};

/**
 * struct client - the runtime
 * @input: the bytes that are left to obey
 * @input_end: their end
 * @gc: its collector
 * @user: its memory
 * @kinds: the first kinds that it added
 * @nr_kinds: how many
 * @runs: where it allocates
 * @nr_log: records in its log
 * @owners: a bit for each id of a unit or group that is in use
 * @pending: the first pending reference
 * @freed: it has freed an object, and may have kept pointers to it
 * @careless: it has broken some other rule
 */
struct client {
	const u8 *input;
	const u8 *input_end;
	struct kgc_gc *gc;
	struct user user;
	struct kgc_ioc_kind kinds[NR_KINDS];
	u32 nr_kinds;
	struct run runs[NR_RUNS];
	u32 nr_log;
	u32 owners;
	u64 pending;
	bool freed;
	bool careless;
};

extern struct client client;

/* Input that has run out reads as zeroes. */
static inline u8 take(void)
{
	return client.input < client.input_end ? *client.input++ : 0;
}

static inline u64 take_bytes(unsigned int count)
{
	u64 value = 0;

	while (count--)
		value = value << 8 | take();
	return value;
}

static inline u64 *take_register(void)
{
	return &client.user.registers[take() % NR_REGISTERS];
}

/* What the collector calls a member of client.user. */
static inline u64 address_of(const void *member)
{
	return USER_BASE + (member - (const void *)&client.user);
}

/* mutator.c */
bool find_object(u64 address, struct object *object);
void act_add_kind(void);
void act_allocate(void);
void act_store(void);
void act_load(void);
void act_move(void);
void act_stray(void);

/* safepoint.c */
void log_record(struct kgc_log_record record);
void act_register(void);
void act_pause(void);
void act_walk(void);

/* careless.c */
u64 take_word(void);
void act_scribble(void);
void act_log_anything(void);
void act_call_anything(void);

#endif
