// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/heap/edges.h"

void kgc_edges_init_page(struct kgc_edges *edges, const struct kgc_obj *object, u32 page)
{
	u64 start = kgc_page_offset(page);

	edges->object = *object;
	edges->words = min_t(u64, object->size / sizeof(u64), object->kind->words);
	edges->next = start > object->offset ? (start - object->offset) / sizeof(u64) : 0;
	edges->end = min_t(u64, edges->words,
			   (start + KGC_PAGE_SIZE - object->offset) / sizeof(u64));
}

bool kgc_edges_turn_page(struct kgc_edges *edges)
{
	u32 left = edges->words - edges->end;

	edges->end += min_t(u32, left, KGC_PAGE_WORDS);
	return left;
}

static const enum kgc_edge_type referent_edges[] = {
	[KGC_REF_SOFT] = KGC_EDGE_SOFT,
	[KGC_REF_WEAK] = KGC_EDGE_WEAK,
	[KGC_REF_FINAL] = KGC_EDGE_FINAL,
	[KGC_REF_PHANTOM] = KGC_EDGE_PHANTOM,
	[KGC_REF_EPHEMERON] = KGC_EDGE_EPHEMERON_KEY,
};

static void read_header_edge(const struct kgc_space *space, const struct kgc_obj *object, u32 word,
			     struct kgc_edge *edge)
{
	bool active = !kgc_heap_load(space, object->offset + KGC_REF_NEXT * sizeof(u64));
	u8 type = object->kind->ref_type;

	edge->address = word != KGC_REF_EXTRA || type == KGC_REF_EPHEMERON ? edge->word : 0;
	if (!active || word == KGC_REF_NEXT)
		edge->type = KGC_EDGE_PRECISE;
	else
		edge->type = word == KGC_REF_EXTRA ? KGC_EDGE_EPHEMERON_VALUE :
						     referent_edges[type];
}

bool kgc_edges_next(const struct kgc_space *space, struct kgc_edges *edges, struct kgc_edge *edge)
{
	const struct kgc_kind *kind = edges->object.kind;

	while (edges->next < edges->end) {
		u32 word = edges->next++;
		bool header = kind->scan == KGC_SCAN_REFERENCE && word < KGC_REF_WORDS;

		if (!header && !kind->uniform && !kgc_kind_pointers(kind, word, word + 1))
			continue;
		edge->slot = edges->object.offset + word * sizeof(u64);
		edge->word = kgc_heap_load(space, edge->slot);
		if (header) {
			read_header_edge(space, &edges->object, word, edge);
		} else {
			edge->address = kgc_untag(&kind->tags, edge->word);
			if (kind->scan == KGC_SCAN_WEAK_TABLE)
				edge->type = KGC_EDGE_WEAK_TABLE;
			else
				edge->type = kind->ambiguous ? KGC_EDGE_AMBIGUOUS :
							       KGC_EDGE_PRECISE;
		}
		if (kgc_in_heap(space, edge->address))
			return true;
	}
	return false;
}
