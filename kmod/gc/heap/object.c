// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Looking blocks and objects up, and changing the state of one. */
#include "gc/heap/object.h"

static_assert(sizeof(unsigned long) == sizeof(u64));
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "states are read eight at a time");
static_assert(sizeof(struct kgc_map) <= KGC_MAP_STRIDE);
static_assert(KGC_MAX_OBJECT / KGC_PAGE_SIZE < 1 << 24, "a descriptor has 24 bits for a run");
static_assert(KGC_MAX_OBJECT / sizeof(u64) < U32_MAX);

static __always_inline u64 descriptor(const struct kgc_space *space, u32 page)
{
	if (!kgc_chunk_at(space, page / KGC_CHUNK_PAGES))
		return KGC_CLASS_FREE;
	return READ_ONCE(kgc_place_of(space, page)->map->pages[page % KGC_CHUNK_PAGES]);
}

static __always_inline bool decode(const struct kgc_space *space, u64 offset, struct kgc_span *span)
{
	u64 top = (u64)kgc_nr_places(space) << KGC_CHUNK_SHIFT, desc;
	u32 page;

	if (offset >= top)
		return false;
	page = kgc_page_of(array_index_nospec(offset, top));
	desc = descriptor(space, page);
	if (KGC_DESC_CLASS(desc) == KGC_CLASS_TAIL) {
		page -= KGC_DESC_RUN(desc);
		desc = descriptor(space, page);
		/* The marker and the census can meet an object that is half made. */
		if (KGC_DESC_CLASS(desc) != KGC_CLASS_LARGE)
			return false;
	}

	span->size_class = KGC_DESC_CLASS(desc);
	if (span->size_class == KGC_CLASS_FREE)
		return false;
	if (span->size_class == KGC_CLASS_LARGE) {
		span->pages = KGC_DESC_RUN(desc);
		span->size = kgc_page_offset(span->pages);
		span->slots = 1;
	} else {
		const struct kgc_class *class = &kgc_classes[span->size_class];

		page -= KGC_DESC_RUN(desc);
		span->pages = class->pages;
		span->size = class->size;
		span->slots = class->slots;
	}
	span->offset = kgc_page_offset(page);
	span->fresh = KGC_DESC_FRESH(desc);
	span->state =
		&kgc_place_of(space, page)->map->state[page % KGC_CHUNK_PAGES * KGC_PAGE_SLOTS];
	span->kind = READ_ONCE(space->kinds[KGC_DESC_KIND(desc)]);
	return span->kind;
}

bool kgc_span_at(const struct kgc_space *space, u64 offset, struct kgc_span *span)
{
	return decode(space, offset, span);
}

bool kgc_span_next(const struct kgc_space *space, const struct kgc_chunk *chunk, enum kgc_set set,
		   struct kgc_span *span)
{
	u32 first = chunk->index * KGC_CHUNK_PAGES;
	u32 page = span->pages ? kgc_page_of(span->offset) - first + 1 : 0;

	page = find_next_bit(chunk->sets[set], KGC_CHUNK_PAGES, page);
	return page < KGC_CHUNK_PAGES && kgc_span_at(space, kgc_page_offset(first + page), span);
}

bool kgc_object_at(const struct kgc_space *space, u64 address, struct kgc_obj *object)
{
	u64 offset = address - space->base;
	struct kgc_span span;

	/* The slot past a block's last has a state too: it is 0, and never fresh. */
	return decode(space, offset, &span) &&
	       kgc_span_object(&span, kgc_span_index(&span, offset), object);
}

u8 kgc_state_at(const struct kgc_space *space, u64 address)
{
	u64 offset = address - space->base;
	struct kgc_span span;
	u32 index;
	u8 state;

	if (!decode(space, offset, &span))
		return 0;
	index = kgc_span_index(&span, offset);
	state = READ_ONCE(span.state[index]);
	return kgc_state_exists(state, index, span.fresh) ? state | KGC_STATE_LIVE : 0;
}

bool kgc_address_is_young(const struct kgc_space *space, u64 address)
{
	return (kgc_state_at(space, address) & (KGC_STATE_LIVE | KGC_STATE_OLD)) == KGC_STATE_LIVE;
}

bool kgc_state_claim(u8 *state, u8 claim, u8 bits)
{
	u8 old;

	do {
		old = READ_ONCE(*state);
		if (old & claim)
			return false;
	} while (cmpxchg(state, old, old | claim | bits) != old);
	return true;
}

bool kgc_state_unclaim(u8 *state, u8 claim)
{
	u8 old;

	do {
		old = READ_ONCE(*state);
		if (!(old & claim))
			return false;
	} while (cmpxchg(state, old, old & ~claim) != old);
	return true;
}

/* The marker holds no reference across a safepoint, so even an old object can go at once. */
void kgc_object_free(struct kgc_space *space, u64 address)
{
	u64 offset = address - space->base;
	struct kgc_obj object;
	struct kgc_span span;

	if (!kgc_span_at(space, offset, &span) ||
	    !kgc_span_object(&span, kgc_span_index(&span, offset), &object) ||
	    object.offset != offset)
		return;
	space->freed |= KGC_STATE_LIVE | (*object.state & KGC_STATE_OLD);
	WRITE_ONCE(*object.state, KGC_STATE_FREED);
	space->frees++;
	kgc_pages_assign(space, KGC_SET_YOUNG, kgc_page_of(span.offset), 1, true);
}
