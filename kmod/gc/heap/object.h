/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* From a word that user space wrote to an object that the collector can trust. */
#ifndef KGC_GC_OBJECT_H
#define KGC_GC_OBJECT_H

#include "gc/work/collector.h"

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

struct kgc_object {
	u64 offset;
	u64 size;
	u8 *state;
	struct kgc_kind *kind;
};

static inline u32 kgc_page_of(u64 offset)
{
	return offset >> KGC_PAGE_SHIFT;
}

static inline u64 kgc_page_offset(u32 page)
{
	return (u64)page << KGC_PAGE_SHIFT;
}

static inline u32 kgc_nr_places(const struct kgc_gc *gc)
{
	return READ_ONCE(gc->space.nr_places);
}

/* NULL for a hole. */
static inline struct kgc_chunk *kgc_chunk_at(const struct kgc_gc *gc, u32 index)
{
	const struct kgc_place *place = &gc->space.places[index];

	/* Pairs with the release in kgc_space_commit(). */
	return smp_load_acquire(&place->map) ? place->chunk : NULL;
}

static inline struct kgc_chunk *kgc_chunk_from(const struct kgc_gc *gc, u32 index)
{
	struct kgc_chunk *chunk = NULL;

	while (!chunk && index < kgc_nr_places(gc))
		chunk = kgc_chunk_at(gc, index++);
	return chunk;
}

#define kgc_for_each_chunk(chunk, gc)                  \
	for ((chunk) = kgc_chunk_from(gc, 0); (chunk); \
	     (chunk) = kgc_chunk_from(gc, (chunk)->index + 1))

/* These take a page or an offset that is known to be in a committed chunk. */
static inline struct kgc_place *kgc_place_of(const struct kgc_gc *gc, u32 page)
{
	return &gc->space.places[page / KGC_CHUNK_PAGES];
}

static inline struct kgc_block *kgc_block_at(const struct kgc_gc *gc, u64 offset)
{
	u32 page = kgc_page_of(offset);

	return &kgc_place_of(gc, page)->chunk->blocks[page % KGC_CHUNK_PAGES];
}

static inline bool kgc_page_in(const struct kgc_gc *gc, enum kgc_set set, u32 page)
{
	return test_bit(page % KGC_CHUNK_PAGES, kgc_place_of(gc, page)->chunk->sets[set]);
}

/* For a set that other workers add to at the same time. */
static inline void kgc_page_add(const struct kgc_gc *gc, enum kgc_set set, u32 page)
{
	if (!kgc_page_in(gc, set, page))
		set_bit(page % KGC_CHUNK_PAGES, kgc_place_of(gc, page)->chunk->sets[set]);
}

/* Good up to the end of the chunk. */
static inline const u64 *kgc_words_at(const struct kgc_gc *gc, u64 offset)
{
	return kgc_place_of(gc, kgc_page_of(offset))->words + offset % KGC_CHUNK_SIZE / sizeof(u64);
}

/* The owner may be writing, so whatever is decided about a word is decided on one read of it. */
static inline u64 kgc_load(const u64 *word)
{
	return READ_ONCE_NOCHECK(*word);
}

static inline u64 kgc_heap_load(const struct kgc_gc *gc, u64 offset)
{
	return kgc_load(kgc_words_at(gc, offset));
}

/* The only way that the collector writes to the heap. The words lie in one chunk. */
void kgc_heap_store(struct kgc_gc *gc, u64 offset, const u64 *words, size_t count);

static inline void kgc_heap_store_word(struct kgc_gc *gc, u64 offset, u64 word)
{
	kgc_heap_store(gc, offset, &word, 1);
}

/* Beyond its top, the heap's range may hold other memory. */
static inline bool kgc_in_heap(const struct kgc_gc *gc, u64 address)
{
	return (address - gc->base) >> KGC_CHUNK_SHIFT < kgc_nr_places(gc);
}

/* The block that covers @offset, which may be anything. */
bool kgc_span_at(const struct kgc_gc *gc, u64 offset, struct kgc_span *span);
/* The next block of @chunk in @set, a set of first pages. Start with span->pages at 0. */
bool kgc_span_next(const struct kgc_gc *gc, const struct kgc_chunk *chunk, enum kgc_set set,
		   struct kgc_span *span);

#define kgc_for_each_span(span, gc, chunk, set) \
	for ((span)->pages = 0; kgc_span_next(gc, chunk, set, span);)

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

static inline bool kgc_state_exists(u8 state, u32 index, u32 fresh)
{
	return state & KGC_STATE_LIVE || (!state && index < fresh);
}

/* Describes a slot, and says whether it holds an object. */
static inline bool kgc_span_object(const struct kgc_span *span, u32 index,
				   struct kgc_object *object)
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

/* The object that @address points into. */
bool kgc_object_at(const struct kgc_gc *gc, u64 address, struct kgc_object *object);
bool kgc_address_is_young(const struct kgc_gc *gc, u64 address);
/* Sets @bits, and says whether this call was the one that set the first of them, @claim. */
bool kgc_state_claim(u8 *state, u8 claim, u8 bits);
bool kgc_state_unclaim(u8 *state, u8 claim);

/* With KGC_HEAP_BASE_POINTERS, whether a pointer this far into an object counts. */
static inline bool kgc_displacement_counts(const struct kgc_gc *gc, u64 inside)
{
	return !inside || (inside < KGC_MAX_DISPLACEMENT && test_bit(inside, gc->displacements));
}

/* Whether an ambiguous word that is not a thread's keeps that object alive. */
static inline bool kgc_object_accepts(const struct kgc_gc *gc, const struct kgc_object *object,
				      u64 address)
{
	return !(gc->flags & KGC_HEAP_BASE_POINTERS) ||
	       kgc_displacement_counts(gc, address - gc->base - object->offset);
}

/* A word of an object that may point somewhere. @address is @word without its tag. */
struct kgc_edge {
	u64 slot;
	u64 word;
	u64 address;
	enum kgc_edge_type type;
};

/*
 * Goes through all such words on one page that point into the heap's range, whatever their
 * strength. Those of a callback object are taken to be ambiguous. The marker has faster loops of
 * its own.
 */
struct kgc_edges {
	struct kgc_object object;
	u32 next;
	u32 end; /* of the page */
	u32 words;
};

void kgc_edges_init_page(struct kgc_edges *edges, const struct kgc_object *object, u32 page);
bool kgc_edges_next(const struct kgc_gc *gc, struct kgc_edges *edges, struct kgc_edge *edge);
/* Goes on to the object's next page, if it has one. */
bool kgc_edges_turn_page(struct kgc_edges *edges);

static inline void kgc_edges_init(struct kgc_edges *edges, const struct kgc_object *object)
{
	kgc_edges_init_page(edges, object, kgc_page_of(object->offset));
}

/* The object that the edge counts as a pointer to, if there is one. */
static inline bool kgc_edge_target(const struct kgc_gc *gc, const struct kgc_edge *edge,
				   struct kgc_object *target)
{
	return kgc_object_at(gc, edge->address, target) &&
	       (edge->type != KGC_EDGE_AMBIGUOUS || kgc_object_accepts(gc, target, edge->address));
}

typedef void kgc_edge_fn(struct kgc_worker *worker, const struct kgc_object *holder,
			 const struct kgc_edge *edge);

/* The edges that lie on @page, of the objects whose state has one of @states. */
void kgc_page_edges(struct kgc_worker *worker, u32 page, u8 states, kgc_edge_fn *fn);

#endif
