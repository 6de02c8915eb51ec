// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Mark bits, as the program sees them: the collector's states, which cannot be written from here,
 * under a table of the marks that the program has set and cleared. A pause is told of that table
 * when it starts to mark, and when it has finished.
 */
#include "base/sys.h"
#include "libgc/core/state.h"
#include "libgc/objects/kinds.h"
#include "libgc/objects/objects.h"

#include <string.h>
#include <sys/mman.h>

#define FIRST_BITS 9
#define MARKED 1UL

/* An open hash table of addresses, each with MARKED if it is. It is mapped, and so no root. */
static struct table {
	uintptr_t *slots;
	unsigned int bits;
	size_t count;
} changes;

static unsigned int marked_states = KGC_STATE_LIVE;

static uintptr_t *end_of(const struct table *table)
{
	return table->slots + (1UL << table->bits);
}

static uintptr_t *slot_for(const struct table *table, uintptr_t object)
{
	uintptr_t *slot = table->slots +
			  (object / KGC_GRANULE * 0x9e3779b97f4a7c15 >> (64 - table->bits));

	while (*slot && (*slot | MARKED) != (object | MARKED))
		slot = slot + 1 < end_of(table) ? slot + 1 : table->slots;
	return slot;
}

static void drop_changes(void)
{
	if (changes.slots)
		munmap(changes.slots, WORD << changes.bits);
	changes = (struct table){};
}

static void grow(void)
{
	struct table larger = { .bits = changes.slots ? changes.bits + 1 : FIRST_BITS };

	larger.slots = lk_map(WORD << larger.bits);
	if (!larger.slots)
		lgc_die("out of memory for mark bits");
	larger.count = changes.count;
	for (uintptr_t *slot = changes.slots; changes.count && slot < end_of(&changes); slot++)
		*slot_for(&larger, *slot) = *slot;
	drop_changes();
	changes = larger;
}

static void record(const void *address, bool marked)
{
	struct kgc_object object;
	uintptr_t *slot;

	if (!kgc_lookup_slot(lgc_heap, address, &object))
		return;
	if (!changes.slots || changes.count >= 1UL << (changes.bits - 1))
		grow();
	slot = slot_for(&changes, (uintptr_t)object.base);
	changes.count += !*slot;
	*slot = (uintptr_t)object.base | marked;
}

/* What a callback reports has no mark until it returns. Few ask, so it is not recorded until then. */
static void catch_up(void)
{
	const void *address;

	while (lgc_visitor && (address = lk_recall_visit(lgc_visitor)))
		record(address, true);
}

void lgc_set_mark(const void *address, bool marked)
{
	if (marked && lgc_visitor) {
		kgc_visit(lgc_visitor, address);
		return;
	}
	catch_up();
	record(address, marked);
}

void lgc_marks_follow(unsigned int states)
{
	marked_states = states;
}

void lgc_marks_restart(unsigned int states)
{
	if (changes.count)
		drop_changes();
	marked_states = states;
}

bool lgc_is_marking(void)
{
	return lgc_visitor || marked_states != KGC_STATE_LIVE;
}

void lgc_visit_marks(struct kgc_visitor *visitor, bool cleared_too)
{
	if (!changes.count)
		return;
	if (cleared_too)
		lk_unmark_range(visitor, changes.slots, end_of(&changes));
	for (uintptr_t *slot = changes.slots; slot < end_of(&changes); slot++)
		if (*slot & MARKED)
			kgc_visit(visitor, (void *)(*slot - MARKED));
}

/* A young pause takes every old object for marked, and a remark leaves dead ones looking so. */
static void need_true_marks(void)
{
	lk_rely_on(lgc_heap, KGC_RELIES_ON_MARK_BITS);
	if (!lgc_is_marking() && kgc_heap_status(lgc_heap)->cycle == KGC_CYCLE_SWEEPING &&
	    kgc_heap_sweep(lgc_heap, 0))
		lgc_die("%s", kgc_error());
	catch_up();
}

static bool is_marked(const struct kgc_object *object)
{
	uintptr_t change = changes.count ? *slot_for(&changes, (uintptr_t)object->base) : 0;

	if (change)
		return change & MARKED;
	return object->state & marked_states || lgc_is_uncollectable(lgc_owners[object->kind]);
}

int GC_is_marked(const void *address)
{
	struct kgc_object object;

	lgc_need_heap();
	lgc_guard();
	need_true_marks();
	return kgc_lookup_slot(lgc_heap, address, &object) && is_marked(&object);
}

void GC_set_mark_bit(const void *address)
{
	lgc_need_heap();
	lgc_guard();
	lgc_set_mark(address, true);
}

void GC_clear_mark_bit(const void *address)
{
	lgc_need_heap();
	lgc_guard();
	need_true_marks();
	lgc_set_mark(address, false);
}

struct enumeration {
	GC_reachable_object_proc proc;
	void *data;
};

/* Until a pause has seen it, an uncollectable slot may not have been allocated at all. */
static void enumerate_one(const struct kgc_object *object, void *data)
{
	const struct enumeration *enumeration = data;

	if (is_marked(object) && (object->state || !lgc_is_uncollectable(lgc_owners[object->kind])))
		enumeration->proc(object->base, object->size, enumeration->data);
}

void GC_enumerate_reachable_objects_inner(GC_reachable_object_proc proc, void *data)
{
	lgc_need_heap();
	lgc_guard();
	need_true_marks();
	lgc_for_objects(enumerate_one, &(struct enumeration){ proc, data });
}
