// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Making objects and pointing them at each other, within the rules. */
#include "client.h"

static const struct kgc_map *map_of(u64 offset)
{
	return offset < HEAP_BYTES ? world.os->chunks[offset / KGC_CHUNK_SIZE].map : NULL;
}

/* Finds the slot that starts at @address, if there is one. */
static bool find_slot(u64 address, struct object *object, u8 *state, bool *fresh)
{
	u64 offset = address - HEAP_BASE, desc, within;
	u32 page = offset % KGC_CHUNK_SIZE / KGC_PAGE_SIZE, class;
	const struct kgc_map *map = map_of(offset);

	desc = map ? map->pages[page] : KGC_CLASS_FREE;
	class = KGC_DESC_CLASS(desc);
	if (class == KGC_CLASS_FREE || class == KGC_CLASS_TAIL ||
	    KGC_DESC_KIND(desc) >= client.nr_kinds)
		return false;
	if (class == KGC_CLASS_LARGE) {
		object->size = KGC_DESC_RUN(desc) * KGC_PAGE_SIZE;
	} else {
		object->size = KGC_CLASS_SIZE(class);
		page -= KGC_DESC_RUN(desc);
	}
	within = offset % KGC_CHUNK_SIZE - page * KGC_PAGE_SIZE;
	object->address = address;
	object->kind = &client.kinds[KGC_DESC_KIND(desc)];
	*state = map->state[page * KGC_PAGE_SLOTS + within / object->size];
	*fresh = !*state && within / object->size < KGC_DESC_FRESH(desc);
	return within % object->size == 0;
}

bool find_object(u64 address, struct object *object)
{
	bool fresh;
	u8 state;

	return find_slot(address, object, &state, &fresh) && (fresh || state & KGC_STATE_LIVE);
}

static bool is_ambiguous(const struct kgc_ioc_kind *kind)
{
	return kind->scan == KGC_SCAN_CONSERVATIVE || kind->scan == KGC_SCAN_CALLBACK;
}

static bool holds_pointer(const struct kgc_ioc_kind *kind, u64 word)
{
	if (kind->scan == KGC_SCAN_NONE || is_ambiguous(kind))
		return is_ambiguous(kind);
	if (kind->scan == KGC_SCAN_REFERENCE && word < KGC_REF_WORDS)
		return false;
	if (word < kind->fixed_words)
		return kind->fixed[word / 64] >> word % 64 & 1;
	return kind->element_words &&
	       kind->element >> (word - kind->fixed_words) % kind->element_words & 1;
}

static u64 low_bits(u64 bits, u32 count)
{
	return count < 64 ? bits & (BIT_ULL(count) - 1) : bits;
}

static void take_layout(struct kgc_ioc_kind *kind)
{
	u32 header = kind->scan == KGC_SCAN_REFERENCE ? KGC_REF_WORDS : 0;
	u64 pattern = ~take_bytes(2) * 0x0001000100010001ULL;
	u8 fixed = take();

	kind->fixed_words = header + (fixed < 192 ? fixed % 8 : (fixed - 192) * 8);
	kind->element_words = take() % (KGC_MAX_ELEMENT_WORDS + 1);
	for (u32 i = 0; i * 64 < kind->fixed_words; i++)
		kind->fixed[i] = low_bits(pattern, kind->fixed_words - i * 64);
	kind->fixed[0] &= ~low_bits(~0ULL, header);
	kind->element = low_bits(pattern, kind->element_words);
	kind->tag_mask = take() % KGC_GRANULE;
	kind->tag = take() & kind->tag_mask;
	kind->tombstone = take();
	if (fixed % 2) {
		kind->flags |= KGC_KIND_TAG_RANGE;
		kind->tag_mask = 0xffffULL << 48;
		kind->address_mask = ~kind->tag_mask;
		kind->tag <<= 60;
		kind->last_tag = kind->tag + (kind->tombstone << 48);
	}
}

void act_add_kind(void)
{
	u8 choice = take();
	struct kgc_ioc_kind kind = {
		.scan = choice % 8 <= KGC_SCAN_WEAK_TABLE ? choice % 8 : KGC_SCAN_REFERENCE,
		.flags = choice < 192 ? 0 : choice / 16 % 4,
		.ref_type = take() % KGC_NR_REF_TYPES,
	};

	if (kind.scan != KGC_SCAN_NONE && !is_ambiguous(&kind))
		take_layout(&kind);
	if (client.nr_kinds < NR_KINDS && !kgc_gc_add_kind(client.gc, &kind) &&
	    kind.out_kind == client.nr_kinds)
		client.kinds[client.nr_kinds++] = kind;
}

static void zero_free_slots(u64 start, u64 end)
{
	static const u8 zeroes[KGC_PAGE_SIZE];
	struct object slot;
	bool fresh;
	u8 state;

	for (; start < end && find_slot(start, &slot, &state, &fresh); start += slot.size)
		for (u64 done = 0; fresh && done < slot.size; done += sizeof(zeroes))
			owner_write(start + done, zeroes, min(slot.size - done, sizeof(zeroes)));
}

static bool refill(struct run *run, u32 kind, u32 class, u64 size)
{
	struct kgc_ioc_refill arg = {
		.nr_orders = 1,
		.orders = address_of(&client.user.order),
		.grants = address_of(&client.user.grant),
		.max_grants = 1,
	};
	const struct kgc_grant *grant = &client.user.grant;
	u64 length = class == KGC_CLASS_LARGE ? size : KGC_CLASS_PAGES(class) * KGC_PAGE_SIZE;
	int err;

	client.user.order = (struct kgc_order){ kind, class, size };
	err = kgc_gc_refill(client.gc, &arg);
	/* A block whose grant was lost cannot be zeroed. */
	client.careless |= err && arg.out_nr_grants;
	if (err)
		return false;
	*run = (struct run){ kind, class, grant->address, grant->address + length };
	if (!(grant->flags & KGC_GRANT_ZEROED))
		zero_free_slots(run->cursor, run->end);
	return true;
}

static u64 next_slot(struct run *run)
{
	struct object slot;
	bool fresh;
	u8 state;

	while (run->cursor < run->end && find_slot(run->cursor, &slot, &state, &fresh)) {
		run->cursor += slot.size;
		if (fresh)
			return slot.address;
	}
	return 0;
}

static u64 allocate(u32 kind, u64 size)
{
	u32 class = size > KGC_MAX_SMALL ? KGC_CLASS_LARGE : kgc_size_class(size);
	struct run *run = &client.runs[(kind + class) % NR_RUNS];
	u64 address = run->kind == kind && run->size_class == class ? next_slot(run) : 0;

	return address ?: refill(run, kind, class, size) ? next_slot(run) : 0;
}

static void put(const struct object *object, u64 word, u64 value)
{
	owner_write(object->address + word * sizeof(u64), &value, sizeof(value));
}

/* Different words of an object use both ends of a range of tags. */
static u64 tag_of(const struct kgc_ioc_kind *kind, u64 word)
{
	return kind->flags & KGC_KIND_TAG_RANGE && word % 2 ? kind->last_tag : kind->tag;
}

static void store(const struct object *object, u64 word, u64 target)
{
	if (holds_pointer(object->kind, word))
		put(object, word, target | tag_of(object->kind, word));
}

static u64 take_size(void)
{
	u8 choice = take();

	if (choice < 224)
		return (choice % 8 + 1) * KGC_GRANULE;
	return choice < 254 ? (choice - 223) * (choice - 223) * 80 : (choice - 252) * (1ULL << 20);
}

/* Makes a chain of objects, each of which points at the last with a few of its words. */
void act_allocate(void)
{
	u64 *head = take_register(), *referent = take_register(), size = take_size();
	u32 kind = take() % client.nr_kinds, count = take();
	struct object object;

	count = count < 192 || size > KGC_PAGE_SIZE ? 1 : (count - 191) * 8;
	while (count-- && find_object(allocate(kind, size), &object)) {
		for (u64 word = 0; word < min(object.size / sizeof(u64), 5ULL); word++)
			store(&object, word, *head);
		if (object.kind->scan == KGC_SCAN_REFERENCE) {
			put(&object, KGC_REF_REFERENT, *referent);
			put(&object, KGC_REF_EXTRA,
			    object.kind->ref_type == KGC_REF_EPHEMERON ? *head : 0);
		}
		*head = object.address;
	}
}

static bool take_field(struct object *object, u64 *word)
{
	u64 choice = take_bytes(2);

	if (!find_object(*take_register(), object))
		return false;
	*word = (choice & 1 ? choice * 7 : choice / 2) % (object->size / sizeof(u64));
	return true;
}

void act_store(void)
{
	struct object object;
	u64 word;

	if (take_field(&object, &word))
		store(&object, word, *take_register());
}

void act_load(void)
{
	u64 word, value, *to = take_register();
	struct object object, target;

	if (!take_field(&object, &word))
		return;
	owner_read(&value, object.address + word * sizeof(u64), sizeof(value));
	if (holds_pointer(object.kind, word))
		value ^= tag_of(object.kind, word);
	else if (object.kind->scan != KGC_SCAN_REFERENCE || word != KGC_REF_REFERENT ||
		 object.kind->ref_type == KGC_REF_PHANTOM)
		return;
	*to = find_object(value, &target) ? value : 0;
}

void act_move(void)
{
	u64 *from = take_register();
	u8 choice = take();

	if (choice % 4 == 0)
		*from = 0;
	else if (choice % 4 == 1)
		*take_register() = *from;
	else if (choice % 4 == 2)
		client.user.stack[choice / 4 % NR_REGISTERS] = *from;
	else
		client.user.globals[choice / 4 % NR_IDS][0] = *from;
}

/* An integer that looks like a pointer. It is odd, so that act_load() never takes it for one. */
void act_stray(void)
{
	u64 word, stray = (*take_register() ?: HEAP_BASE) + take() * KGC_GRANULE + 1;
	struct object object;

	if (!take_field(&object, &word))
		client.user.stack[take() % NR_REGISTERS] = stray;
	else if (is_ambiguous(object.kind))
		put(&object, word, stray);
}
