// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Listing the objects that only the owner can trace.
 *
 * A callback may read memory that no dirty bit watches, so its object is never known to be clean, and
 * every pause traces it. A self-contained one has cards like any other object.
 *
 * The marker can trace neither. It marks them and leaves them to a young pause that shades, or to remark.
 */
#include "gc/cards/cards.h"
#include "gc/mark/phases.h"
#include "gc/mark/sift.h"

static void add(struct kgc_worker *worker, u64 offset)
{
	struct kgc_gc *gc = worker->gc;

	if (!kgc_bag_add(gc->os, &worker->tracer.callbacks, gc->space.base + offset))
		kgc_job_fail(gc, -ENOMEM);
}

void kgc_callbacks_defer(struct kgc_gc *gc, u32 page, bool has_cards)
{
	if (has_cards)
		kgc_page_add(&gc->space, KGC_SET_CALL, page);
	if (!READ_ONCE(gc->callbacks_await))
		WRITE_ONCE(gc->callbacks_await, true);
}

void kgc_callbacks_add(struct kgc_worker *worker, const struct kgc_obj *object)
{
	bool has_cards = kgc_callback_has_cards(object->kind, object->size);
	enum kgc_marking marking = worker->tracer.marking;
	struct kgc_gc *gc = worker->gc;

	if (marking == KGC_MARK_OLD || (marking == KGC_MARK_YOUNG_SHADE && has_cards &&
					gc->progress.overdue && *object->state & KGC_STATE_OLD))
		kgc_callbacks_defer(gc, kgc_page_of(object->offset), has_cards);
	else
		add(worker, object->offset);
}

/* Takes those from @addresses on that lie in @span, a block of small callback objects; returns the rest. */
static const u64 *mark_links(struct kgc_worker *worker, const struct kgc_span span,
			     const u64 *addresses, const u64 *end)
{
	const u64 bytes = span.slots * span.size,
		  reciprocal = kgc_classes[span.size_class].reciprocal;
	const struct view view = view_of(worker);

	for (; addresses < end; addresses++) {
		u64 within = kgc_load(addresses) - view.base - span.offset;
		u32 index;
		u8 state;

		if (within >= bytes)
			break;
		index = array_index_nospec(within, bytes) * reciprocal >> 32;
		state = READ_ONCE(span.state[index]);
		if (state & KGC_STATE_KEY)
			kgc_mark_address(worker, view.base + span.offset + within, true);
		else if ((state & view.mask) == view.unmarked &&
			 kgc_state_exists(state, index, span.fresh))
			WRITE_ONCE(span.state[index], state | KGC_STATE_MARK | KGC_STATE_LIVE);
	}
	return addresses;
}

/*
 * Marks callback objects that the owner has traced unasked, and does not list them. They are the links of
 * a chain, so each is likely to lie in the block of the one before. One that is large, or that ephemerons
 * wait for, is marked and listed like any other.
 */
void kgc_callbacks_mark_traced(struct kgc_worker *worker, const u64 *addresses, size_t count)
{
	const struct kgc_space *space = &worker->gc->space;
	const u64 *end = addresses + count;

	while (addresses < end) {
		const u64 address = kgc_load(addresses), *rest = addresses;
		struct kgc_span span;

		if (kgc_span_at(space, address - space->base, &span) &&
		    span.size_class != KGC_CLASS_LARGE && span.kind->scan == KGC_SCAN_CALLBACK)
			rest = mark_links(worker, span, addresses, end);
		if (rest == addresses)
			kgc_mark_address(worker, address, true);
		addresses = max(rest, addresses + 1);
	}
}

/* Which old objects a listing wants: (state & @mask) == @wanted, and with cards, on @pages. */
struct listing {
	u8 mask;
	u8 wanted;
	enum kgc_set pages;
	u8 on_pages;
};

static void list_without_cards(struct kgc_worker *worker, const struct kgc_chunk *chunk,
			       const struct listing *listing)
{
	struct kgc_space *space = &worker->gc->space;
	struct kgc_span span;

	kgc_for_each_span(&span, space, chunk, KGC_SET_CALLBACK) {
		u8 alive = kgc_span_living(space, &span, KGC_STATE_OLD);
		u8 mask = listing->mask | alive, wanted = listing->wanted | alive;
		u32 slots = kgc_span_has_cards(&span) ? 0 : span.slots;

		for (u32 i = 0; i < slots; i++) {
			if ((READ_ONCE(span.state[i]) & mask) == wanted)
				add(worker, span.offset + i * span.size);
		}
		kgc_worker_spend(worker, span.slots / 8 + 1);
	}
}

static void list_on_pages(struct kgc_worker *worker, const struct kgc_chunk *chunk,
			  const struct listing *listing)
{
	struct kgc_space *space = &worker->gc->space;
	u64 last = U64_MAX;
	struct kgc_span span;
	u32 index;

	for_each_set_bit(index, chunk->sets[listing->pages], KGC_CHUNK_PAGES) {
		u32 page = chunk->index * KGC_CHUNK_PAGES + index, i, end;
		u8 states;

		if (!kgc_span_at(space, kgc_page_offset(page), &span) ||
		    span.kind->scan != KGC_SCAN_CALLBACK || !kgc_span_has_cards(&span))
			continue;
		states = kgc_span_living(space, &span, listing->on_pages);
		end = kgc_span_page_end(&span, page);
		for (i = kgc_span_index(&span, kgc_page_offset(page));
		     (i = kgc_span_find(&span, i, end, states)) < end; i++) {
			if (span.offset + i * span.size != last)
				add(worker, span.offset + i * span.size);
			last = span.offset + i * span.size;
		}
		kgc_worker_spend(worker, 8);
	}
}

static void list(struct kgc_worker *worker, const struct listing *listing)
{
	struct kgc_chunk *chunk;

	while ((chunk = kgc_job_claim_active(worker->gc))) {
		list_without_cards(worker, chunk, listing);
		if (worker->gc->space.has_self_contained)
			list_on_pages(worker, chunk, listing);
	}
}

static void list_marked(struct kgc_worker *worker)
{
	const u8 both = KGC_STATE_OLD | KGC_STATE_MARK;

	list(worker, &(struct listing){ both, both, KGC_SET_CALL, KGC_STATE_MARK });
}

/* Those that the marker has reached, before the pause marks any more. */
void kgc_callbacks_list_marked(struct kgc_gc *gc)
{
	if (!(gc->space.scans & BIT(KGC_SCAN_CALLBACK)) || !(gc->plan.major || gc->plan.shades))
		return;
	kgc_job_run(gc, list_marked);
	kgc_cards_clear(gc, KGC_SET_CALL);
	gc->callbacks_await = false;
}

static void list_old(struct kgc_worker *worker)
{
	/* A pause that shades has traced those without cards that have marks. */
	u8 mask = KGC_STATE_OLD | (worker->gc->plan.shades ? KGC_STATE_MARK : 0);

	list(worker, &(struct listing){ mask, KGC_STATE_OLD, KGC_SET_SCAN, KGC_STATE_OLD });
}

/* Those that may point at young objects. */
void kgc_callbacks_list_old(struct kgc_gc *gc)
{
	if (!(gc->space.scans & BIT(KGC_SCAN_CALLBACK)))
		return;
	kgc_job_run(gc, list_old);
	for (u32 id = 0; id < gc->nr_workers; id++)
		gc->progress.old_callbacks += gc->workers[id]->tracer.callbacks.count;
}

/* A card of self-contained objects stays dirty while any of its words may be such a pointer. */
bool kgc_callbacks_point_at_young(const struct kgc_gc *gc, const u64 *words, size_t count)
{
	struct kgc_obj object;

	for (size_t i = 0; i < count; i++) {
		u64 word = kgc_root_untag(gc, kgc_load(&words[i]), 0);

		if (kgc_in_heap(&gc->space, word) && kgc_object_at(&gc->space, word, &object) &&
		    !(READ_ONCE(*object.state) & KGC_STATE_OLD))
			return true;
	}
	return false;
}
