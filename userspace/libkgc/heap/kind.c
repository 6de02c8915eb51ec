// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "libkgc/heap/heap.h"

#include <errno.h>
#include <string.h>

_Static_assert(KGC_MAX_KIND_NAME < LK_KIND_NAME_BYTES, "the panel holds the names");

const char *lk_fault_in_tags(const struct kgc_heap *heap, uint64_t tag_mask, uint64_t tag,
			     uint64_t last_tag, uint64_t address_mask)
{
	if (last_tag & ~tag_mask)
		return "last_tag has bits outside tag_mask";
	if (last_tag < tag)
		return "last_tag is below tag";
	if (address_mask & tag_mask)
		return "address_mask and tag_mask have bits in common";
	if (kgc_address_bits(heap->base, heap->reserved) & -KGC_GRANULE & ~address_mask)
		return "address_mask lacks bits that this heap's addresses need";
	return NULL;
}

/* The collector has the last word, but can answer only with an errno. */
static const char *fault_in(const struct kgc_heap *heap, const struct kgc_layout *layout)
{
	bool calls_back = layout->scan == KGC_SCAN_CALLBACK;

	if (layout->scan > KGC_SCAN_WEAK_TABLE)
		return "scan is not an enum kgc_scan";
	if (calls_back != !!layout->trace)
		return "a trace function goes with KGC_SCAN_CALLBACK, and only with that";
	if ((layout->fixed_words || layout->element_words || layout->tag_mask ||
	     layout->flags & KGC_KIND_TAG_RANGE) &&
	    (layout->scan == KGC_SCAN_NONE || layout->scan == KGC_SCAN_CONSERVATIVE || calls_back))
		return "its scan ignores lengths, bitmaps and tags; KGC_SCAN_LAYOUT does not";
	if (layout->fixed_words > KGC_MAX_FIXED_WORDS)
		return "fixed_words is above KGC_MAX_FIXED_WORDS";
	if (layout->element_words > KGC_MAX_ELEMENT_WORDS)
		return "element_words is above KGC_MAX_ELEMENT_WORDS";
	if (layout->tag & ~layout->tag_mask)
		return "tag has bits outside tag_mask";
	if (layout->scan == KGC_SCAN_REFERENCE && layout->ref_type >= KGC_NR_REF_TYPES)
		return "ref_type is not an enum kgc_ref_type";
	if (layout->flags & KGC_KIND_TAG_RANGE)
		return lk_fault_in_tags(heap, layout->tag_mask, layout->tag, layout->last_tag,
					layout->address_mask);
	return NULL;
}

int kgc_add_kind(struct kgc_heap *heap, const struct kgc_layout *layout)
{
	const char *fault = fault_in(heap, layout);
	struct kgc_ioc_kind arg = {
		.size = sizeof(arg),
		.flags = layout->flags,
		.scan = layout->scan,
		.ref_type = layout->ref_type,
		.fixed_words = layout->fixed_words,
		.element_words = layout->element_words,
		.element = layout->element,
		.tag_mask = layout->tag_mask,
		.tag = layout->tag,
		.tombstone = layout->tombstone,
	};
	int error;

	if (fault)
		return lk_fail(-EINVAL, "cannot add the kind: %s", fault);
	memcpy(arg.fixed, layout->fixed, sizeof(arg.fixed));
	if (layout->flags & KGC_KIND_TAG_RANGE) {
		arg.last_tag = layout->last_tag;
		arg.address_mask = layout->address_mask;
	}
	if (layout->scan == KGC_SCAN_REFERENCE)
		arg.fixed_words = MAX(arg.fixed_words, KGC_REF_WORDS);

	lk_lock(heap);
	error = lk_call(heap, KGC_IOC_ADD_KIND, &arg);
	if (!error) {
		heap->kinds[arg.out_kind] = (struct lk_kind){
			.scan = layout->scan,
			.ref_type = layout->ref_type,
			.uncollectable = layout->flags & KGC_KIND_UNCOLLECTABLE,
			.fixed_words = arg.fixed_words,
			.trace = layout->trace,
			.data = layout->data,
		};
		heap->panel->kind_scans[arg.out_kind] = layout->scan;
		heap->panel->head.nr_kinds = arg.out_kind + 1;
		lk_store_release(&heap->nr_kinds, arg.out_kind + 1);
	}
	lk_unlock(heap);

	if (error == -ENOSPC)
		return lk_fail(error, "a heap can have at most %d kinds", KGC_MAX_KINDS);
	if (error == -EINVAL)
		return lk_fail(error, "cannot add the kind: its flags, bitmaps or tags do not fit "
				      "its scan and its lengths");
	return error ? lk_fail_to(error, "add the kind") : (int)arg.out_kind;
}

int kgc_name_kind(struct kgc_heap *heap, unsigned int kind, const char *name)
{
	size_t length = name ? strnlen(name, KGC_MAX_KIND_NAME + 1) : 0;

	if (kind >= lk_load_acquire(&heap->nr_kinds))
		return lk_fail(-ENOENT, "cannot name kind %u: the heap has no such kind", kind);
	if (!length || length > KGC_MAX_KIND_NAME)
		return lk_fail(-EINVAL, "a kind's name has 1 to %d bytes", KGC_MAX_KIND_NAME);
	lk_lock(heap);
	heap->kinds[kind].name = memcpy(heap->panel->kind_names[kind], name, length + 1);
	lk_unlock(heap);
	return 0;
}

int kgc_skip_zeroing(struct kgc_heap *heap, unsigned int kind)
{
	if (kind >= lk_load_acquire(&heap->nr_kinds) || heap->kinds[kind].scan != KGC_SCAN_NONE)
		return lk_fail(-EINVAL, "cannot skip zeroing: %u is no pointer-free kind", kind);
	lk_lock(heap);
	heap->kinds[kind].unzeroed = !heap->zeroes_all;
	lk_unlock(heap);
	return 0;
}

void lk_zero_every_kind(struct kgc_heap *heap)
{
	lk_lock(heap);
	heap->zeroes_all = true;
	for (unsigned int kind = 0; kind < heap->nr_kinds; kind++)
		heap->kinds[kind].unzeroed = false;
	lk_unlock(heap);
}
