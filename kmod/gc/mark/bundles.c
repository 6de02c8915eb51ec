// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Code units and metadata groups. Their pointers are copied in when the pause begins, so that any
 * worker can visit any of them without touching user memory.
 */
#include <linux/bsearch.h>
#include <linux/sort.h>

#include "gc/mark/mark.h"

#define OFFSET_BATCH 32

static int read_user(struct kgc_gc *gc, void *to, u64 from, size_t size)
{
	int err = kgc_os_read(to, from, size);

	if (err)
		gc->pause.report.failure.slot = from;
	return kgc_worker_spend(gc->workers[0], 1) ? err : -EINTR;
}

static int add_slot(struct kgc_gc *gc, u64 address, u64 word)
{
	struct kgc_owned_slot *slot;

	if (!kgc_in_heap(gc, word))
		return 0;
	if (gc->owners.slots.len == KGC_MAX_OWNED_SLOTS)
		return -ENOSPC;
	slot = kgc_vec_append(gc->os, &gc->owners.slots);
	if (!slot)
		return -ENOMEM;
	*slot = (struct kgc_owned_slot){ .address = address, .word = word };
	return 0;
}

static int read_unit(struct kgc_gc *gc, const struct kgc_entry *unit)
{
	u32 count, offsets[OFFSET_BATCH];
	int err = read_user(gc, &count, unit->c, sizeof(count));

	if (!err && count > KGC_MAX_OWNED_SLOTS)
		return -ENOSPC;
	for (u32 i = 0; !err && i < count; i++) {
		u64 address, word;

		if (i % OFFSET_BATCH == 0)
			err = read_user(gc, offsets, unit->c + (i + 1) * sizeof(u32),
					min_t(u32, count - i, OFFSET_BATCH) * sizeof(u32));
		if (err)
			break;
		address = unit->a + offsets[i % OFFSET_BATCH];
		if (address + sizeof(word) > unit->b)
			return -EINVAL;
		err = read_user(gc, &word, address, sizeof(word)) ?:
			      add_slot(gc, address, kgc_root_untag(gc, word));
	}
	return err;
}

static int read_group(struct kgc_gc *gc, const struct kgc_entry *group)
{
	u64 at = round_up(group->a, sizeof(u64)), *words = gc->workers[0]->scratch;
	int err = add_slot(gc, 0, group->c);

	while (!err && at + sizeof(u64) <= group->b) {
		size_t count = min_t(u64, (group->b - at) / sizeof(u64), KGC_PAGE_WORDS);

		err = read_user(gc, words, at, count * sizeof(u64));
		for (size_t i = 0; !err && i < count; i++, at += sizeof(u64))
			err = add_slot(gc, at, kgc_root_untag(gc, words[i]));
	}
	return err;
}

static int add_owner(struct kgc_gc *gc, u32 id, const struct kgc_entry *entry)
{
	struct kgc_owners *owners = &gc->owners;
	struct kgc_owner *owner = kgc_vec_append(gc->os, &owners->all);
	bool unit = entry->op == KGC_LOG_UNIT;
	int err;

	if (!owner)
		return -ENOMEM;
	*owner = (struct kgc_owner){
		.start = entry->a,
		.end = entry->b,
		.holder = unit ? 0 : entry->c,
		.id = id,
		.first_slot = owners->slots.len,
		.unit = unit,
		.read_only = entry->flags & KGC_UNIT_READ_ONLY,
	};
	err = unit ? read_unit(gc, entry) : read_group(gc, entry);
	owner->nr_slots = owners->slots.len - owner->first_slot;
	owners->nr_units += unit;
	return err;
}

static int by_address(const void *left, const void *right)
{
	const struct kgc_owner *a = left, *b = right;

	cond_resched();
	if (a->unit != b->unit)
		return a->unit ? -1 : 1;
	return a->start < b->start ? -1 : a->start > b->start;
}

/* A search for the unit that is running at an address would find only one of those. */
static void note_overlaps(struct kgc_owners *owners)
{
	struct kgc_owner *furthest = owners->all.items;

	for (size_t i = 1; i < owners->nr_units; i++) {
		struct kgc_owner *unit = &owners->all.items[i];

		if (unit->start < furthest->end) {
			unit->overlaps = true;
			furthest->overlaps = true;
		}
		if (unit->end > furthest->end)
			furthest = unit;
	}
}

int kgc_owners_gather(struct kgc_gc *gc, bool unloading)
{
	struct kgc_owners *owners = &gc->owners;
	struct kgc_entry_ref at;
	int err = 0;

	owners->all.len = 0;
	owners->slots.len = 0;
	owners->nr_units = 0;
	owners->code_size = 0;
	for (u32 id = 0; !err && kgc_table_next(&gc->tables[KGC_TABLE_OWNERS], &id, &at); id++)
		err = add_owner(gc, id, at.entry);
	if (err || !unloading || !owners->nr_units)
		return err;

	sort(owners->all.items, owners->all.len, sizeof(*owners->all.items), by_address, NULL);
	note_overlaps(owners);
	owners->code_start = owners->all.items[0].start;
	owners->code_size = owners->all.items[owners->nr_units - 1].end - owners->code_start;
	return 0;
}

void kgc_owners_destroy(struct kgc_gc *gc)
{
	kgc_vec_free(&gc->owners.all);
	kgc_vec_free(&gc->owners.slots);
}

static void visit(struct kgc_worker *worker, struct kgc_owner *owner)
{
	const struct kgc_owned_slot *slots = worker->gc->owners.slots.items;

	if (atomic_read(&owner->claimed) || atomic_xchg(&owner->claimed, 1))
		return;
	for (u32 i = 0; i < owner->nr_slots && kgc_worker_spend(worker, 1); i++)
		kgc_mark_address(worker, slots[owner->first_slot + i].word, true);
	kgc_worker_count(worker, owner->nr_slots);
	kgc_trace_make_room(worker);
}

static int contains(const void *key, const void *item)
{
	const struct kgc_owner *unit = item;
	const u64 *word = key;

	return *word < unit->start ? -1 : *word >= unit->end;
}

void kgc_owners_scan_running(struct kgc_worker *worker, u64 word)
{
	struct kgc_owners *owners = &worker->gc->owners;
	struct kgc_owner *unit;

	unit = bsearch(&word, owners->all.items, owners->nr_units, sizeof(*unit), contains);
	if (unit)
		visit(worker, unit);
}

static void visit_those(struct kgc_worker *worker, enum kgc_counter counter,
			bool (*chosen)(const struct kgc_gc *gc, const struct kgc_owner *owner))
{
	struct kgc_gc *gc = worker->gc;
	u32 index;

	while (kgc_job_claim(gc, counter, gc->owners.all.len, &index)) {
		if (chosen(gc, &gc->owners.all.items[index]))
			visit(worker, &gc->owners.all.items[index]);
		kgc_worker_spend(worker, 1);
	}
}

static bool is_strong(const struct kgc_gc *gc, const struct kgc_owner *owner)
{
	return !gc->pause.unloading || owner->overlaps || (!owner->unit && !owner->holder);
}

static bool is_weak(const struct kgc_gc *gc, const struct kgc_owner *owner)
{
	return !is_strong(gc, owner);
}

static bool is_held(const struct kgc_gc *gc, const struct kgc_owner *owner)
{
	return owner->held;
}

void kgc_owners_scan_strong(struct kgc_worker *worker)
{
	visit_those(worker, KGC_COUNTER_OWNERS, is_strong);
}

void kgc_owners_scan_weak(struct kgc_worker *worker)
{
	visit_those(worker, KGC_COUNTER_WEAK_OWNERS, is_weak);
}

static void scan_held(struct kgc_worker *worker)
{
	visit_those(worker, KGC_COUNTER_OWNERS, is_held);
}

/* Traces from the groups whose holders have been reached since the last call, if there are any. */
bool kgc_owners_settle(struct kgc_gc *gc)
{
	struct kgc_owner *owner;
	bool any = false;

	if (!gc->pause.unloading || !gc->pause.major || !gc->pause.tracing)
		return false;
	kgc_vec_for_each(owner, &gc->owners.all) {
		if (owner->holder && !owner->held &&
		    !kgc_address_is_dead(gc->workers[0], owner->holder))
			owner->held = any = true;
		kgc_worker_spend(gc->workers[0], 1);
	}
	if (any)
		kgc_trace(gc, KGC_PHASE_METADATA_ROOTS, scan_held);
	return any;
}

static void judge_work(struct kgc_worker *worker)
{
	struct kgc_gc *gc = worker->gc;
	u32 index;

	while (kgc_job_claim(gc, KGC_COUNTER_OWNERS, gc->owners.all.len, &index)) {
		struct kgc_owner *owner = &gc->owners.all.items[index];

		/* A group's first slot is its holder, so one rule serves both. */
		for (u32 i = 0; i < owner->nr_slots && !owner->dead && kgc_worker_spend(worker, 1);
		     i++)
			owner->dead = kgc_address_is_dead(
				worker, gc->owners.slots.items[owner->first_slot + i].word);
		owner->dead &= !atomic_read(&owner->claimed);
		kgc_worker_count(worker, 1);
		kgc_worker_spend(worker, 1);
	}
}

void kgc_owners_unload(struct kgc_gc *gc)
{
	struct kgc_entry_ref at;
	struct kgc_owner *owner;

	if (!gc->pause.unloading)
		return;
	kgc_job_run(gc, KGC_PHASE_UNLOAD, judge_work);
	kgc_vec_for_each(owner, &gc->owners.all) {
		if (owner->dead && kgc_table_next(&gc->tables[KGC_TABLE_OWNERS], &owner->id, &at)) {
			kgc_entry_report(&at, KGC_EVENT_DIED);
			gc->pause.report.unloaded++;
		}
	}
}
