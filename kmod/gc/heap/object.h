/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* From a word that user space wrote to an object that the collector can trust. */
#ifndef KGC_GC_OBJECT_H
#define KGC_GC_OBJECT_H

#include "gc/base/status.h"
#include "gc/heap/space.h"

/* The state bits that map.h leaves to the collector. */
#define KGC_STATE_FOUND 0x10 /* a reference on a discovered list */
#define KGC_STATE_KEY 0x20 /* ephemerons wait for its mark */
#define KGC_STATE_PIN 0x40 /* stays in place in this pause */
#define KGC_STATE_WALK 0x80 /* the spare bit */
/* Two states of a slot that holds no object, and is not free until it is swept. */
#define KGC_STATE_FREED KGC_STATE_AGED
#define KGC_STATE_MOVED KGC_STATE_KEY

/* A state bit in each byte of a word. */
#define KGC_EACH(bits) (0x0101010101010101ULL * (bits))

/* A block, decoded. A large object is a block of one slot. */
struct kgc_span {
	u64 offset;
	u64 size;
	u32 slots;
	u32 fresh;
	u32 pages;
	u32 size_class;
	u8 *state;
	struct kgc_kind *kind;
};

struct kgc_obj {
	u64 offset;
	u64 size;
	u8 *state;
	struct kgc_kind *kind;
};

/* The block that covers @offset, which may be anything. */
bool kgc_span_at(const struct kgc_space *space, u64 offset, struct kgc_span *span);
/* The next block of @chunk in @set, a set of first pages. Start with span->pages at 0. */
bool kgc_span_next(const struct kgc_space *space, const struct kgc_chunk *chunk, enum kgc_set set,
		   struct kgc_span *span);

#define kgc_for_each_span(span, space, chunk, set) \
	for ((span)->pages = 0; kgc_span_next(space, chunk, set, span);)

/* Whether writes to its old objects matter. */
static inline bool kgc_span_has_cards(const struct kgc_span *span)
{
	return kgc_kind_is_described(span->kind) || kgc_callback_has_cards(span->kind, span->size);
}

/* Such a block has only old objects, and those without a mark are dead. */
static inline bool kgc_span_is_unswept(const struct kgc_space *space, const struct kgc_span *span)
{
	return kgc_cycle_state(space->status) == KGC_CYCLE_SWEEPING &&
	       kgc_block_at(space, span->offset)->epoch != space->epoch;
}

/* What stands for @states there, if they are meant to pick out old objects. */
static inline u8 kgc_span_living(const struct kgc_space *space, const struct kgc_span *span,
				 u8 states)
{
	return kgc_span_is_unswept(space, span) ? KGC_STATE_MARK : states;
}

/* The slot that covers an offset in the block; span->slots for its unused tail. */
static inline u32 kgc_span_index(const struct kgc_span *span, u64 offset)
{
	if (span->size_class == KGC_CLASS_LARGE)
		return 0;
	return (offset - span->offset) * kgc_classes[span->size_class].reciprocal >> 32;
}

/* One past the last slot that overlaps @page. */
static inline u32 kgc_span_page_end(const struct kgc_span *span, u32 page)
{
	return min(kgc_span_index(span, kgc_page_offset(page + 1) - 1) + 1, span->slots);
}

/* Describes a slot, and says whether it holds an object. */
static inline bool kgc_span_object(const struct kgc_span *span, u32 index, struct kgc_obj *object)
{
	object->offset = span->offset + index * span->size;
	object->size = span->size;
	object->state = &span->state[index];
	object->kind = span->kind;
	return kgc_state_exists(READ_ONCE(*object->state), index, span->fresh);
}

/* The first slot from @index up to @end whose state has one of @bits, or @end. */
static inline u32 kgc_span_find(const struct kgc_span *span, u32 index, u32 end, u8 bits)
{
	while (index < end) {
		u64 eight = READ_ONCE(*(const u64 *)&span->state[index & ~7U]) & KGC_EACH(bits);

		eight >>= index % 8 * 8;
		if (eight)
			return min_t(u32, index + __ffs(eight) / 8, end);
		index = (index | 7) + 1;
	}
	return end;
}

/* Each of the low 32 bits, twice. */
static inline u64 kgc_bits_doubled(u64 bits)
{
	bits = (u32)bits;
	bits = (bits | bits << 16) & 0x0000ffff0000ffffULL;
	bits = (bits | bits << 8) & 0x00ff00ff00ff00ffULL;
	bits = (bits | bits << 4) & KGC_EACH(0x0f);
	bits = (bits | bits << 2) & KGC_EACH(0x33);
	return ((bits | bits << 1) & KGC_EACH(0x55)) * 3;
}

/* A bit for each granule of @page that is part of an object whose state has one of @bits. */
void kgc_span_granules(const struct kgc_span *span, u32 page, u8 bits, u64 *granules);
/* The object that @address points into. */
bool kgc_object_at(const struct kgc_space *space, u64 address, struct kgc_obj *object);
/* Its state, with KGC_STATE_LIVE even if it is fresh; 0 if there is none. */
u8 kgc_state_at(const struct kgc_space *space, u64 address);
void kgc_object_free(struct kgc_space *space, u64 address);
bool kgc_address_is_young(const struct kgc_space *space, u64 address);
/* Sets @bits, and says whether this call was the one that set the first of them, @claim. */
bool kgc_state_claim(u8 *state, u8 claim, u8 bits);
bool kgc_state_unclaim(u8 *state, u8 claim);

/* With KGC_HEAP_BASE_POINTERS, whether a pointer this far into an object counts. */
static inline bool kgc_displacement_counts(const struct kgc_space *space, u64 inside)
{
	return !inside || (inside < KGC_MAX_DISPLACEMENT && test_bit(inside, space->displacements));
}

/* Whether an ambiguous word that is not a thread's keeps that object alive. */
static inline bool kgc_object_accepts(const struct kgc_space *space, const struct kgc_obj *object,
				      u64 address)
{
	return !(space->flags & KGC_HEAP_BASE_POINTERS) ||
	       kgc_displacement_counts(space, address - space->base - object->offset);
}

#endif
