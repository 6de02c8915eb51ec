/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An object's pointers, one by one. */
#ifndef KGC_GC_EDGES_H
#define KGC_GC_EDGES_H

#include "gc/heap/object.h"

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
	struct kgc_obj object;
	u32 next;
	u32 end; /* of the page */
	u32 words;
};

void kgc_edges_init_page(struct kgc_edges *edges, const struct kgc_obj *object, u32 page);
bool kgc_edges_next(const struct kgc_space *space, struct kgc_edges *edges, struct kgc_edge *edge);
/* Goes on to the object's next page, if it has one. */
bool kgc_edges_turn_page(struct kgc_edges *edges);

static inline void kgc_edges_init(struct kgc_edges *edges, const struct kgc_obj *object)
{
	kgc_edges_init_page(edges, object, kgc_page_of(object->offset));
}

/* The object that the edge counts as a pointer to, if there is one. */
static inline bool kgc_edge_target(const struct kgc_space *space, const struct kgc_edge *edge,
				   struct kgc_obj *target)
{
	return kgc_object_at(space, edge->address, target) &&
	       (edge->type != KGC_EDGE_AMBIGUOUS ||
		kgc_object_accepts(space, target, edge->address));
}

#endif
