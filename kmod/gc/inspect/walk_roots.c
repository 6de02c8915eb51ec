// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "gc/inspect/walk_roots.h"
#include "gc/mark/roots.h"

/* @flags are KGC_RANGE_*. */
static int offer(struct kgc_root_walk *walk, struct kgc_root *root, u32 flags)
{
	const struct kgc_gc *gc = walk->gc;

	if (!kgc_in_heap(&gc->space, root->address))
		return 0;
	root->precise = flags & KGC_RANGE_PRECISE;
	root->found = kgc_object_at(&gc->space, root->address, &root->object) &&
		      (flags || kgc_object_accepts(&gc->space, &root->object, root->address));
	return root->precise || root->found ? walk->visit(walk, root) : 0;
}

static int walk_words(struct kgc_root_walk *walk, const struct kgc_range *piece,
		      enum kgc_root_type type)
{
	const struct kgc_bundles *bundles = walk->gc->bundles;
	bool code = walk->visit_code && type == KGC_ROOT_THREAD;
	size_t count = (piece->end - piece->start) / sizeof(u64);
	struct kgc_root root = { .type = type };
	int err = 0;

	for (size_t i = 0; !err && i < count; i++) {
		root.slot = piece->start + i * sizeof(u64);
		root.word = walk->words[i];
		root.address = kgc_root_untag(walk->gc, root.word, piece->flags);
		if (code && root.address - bundles->code_start < bundles->code_size)
			walk->visit_code(walk, root.address);
		err = offer(walk, &root, piece->flags);
	}
	return err;
}

static int walk_range(struct kgc_root_walk *walk, const struct kgc_range *range,
		      enum kgc_root_type type)
{
	struct kgc_range piece = *range;
	int err = 0;

	for (; !err && piece.start < range->end; piece.start = piece.end) {
		size_t size = min_t(u64, range->end - piece.start, sizeof(walk->words));

		piece.end = piece.start + size;
		if (kgc_os_read(walk->words, piece.start, size)) {
			walk->fault = piece.start;
			return -EFAULT;
		}
		err = walk_words(walk, &piece, type) ?: kgc_walk_yield();
	}
	return err;
}

static int walk_queue(struct kgc_root_walk *walk, const struct kgc_root_queue *queue,
		      enum kgc_root_type type, size_t first_registered)
{
	int err = 0;

	for (size_t i = 0; !err && i < queue->ranges.len; i++)
		err = walk_range(walk, &queue->ranges.items[i],
				 i < first_registered ? type : KGC_ROOT_REGISTERED);
	return err;
}

static int walk_block(struct kgc_root_walk *walk, const struct kgc_span *span)
{
	struct kgc_root root = { .type = KGC_ROOT_UNCOLLECTABLE, .precise = true, .found = true };
	int err = 0;

	for (u32 i = 0; !err && i < span->slots; i++) {
		if (!kgc_span_object(span, i, &root.object))
			continue;
		root.address = walk->gc->space.base + root.object.offset;
		err = walk->visit(walk, &root);
	}
	return err;
}

static int walk_uncollectable(struct kgc_root_walk *walk)
{
	struct kgc_gc *gc = walk->gc;
	struct kgc_chunk *chunk;
	struct kgc_span span;

	kgc_for_each_chunk(chunk, &gc->space) {
		kgc_for_each_span(&span, &gc->space, chunk, KGC_SET_UNCOLLECTABLE) {
			int err = walk_block(walk, &span) ?: kgc_walk_yield();

			if (err)
				return err;
		}
	}
	return 0;
}

static int walk_finalizer_data(struct kgc_root_walk *walk)
{
	struct kgc_table *table = &walk->gc->tables[KGC_TABLE_FINALIZERS];
	struct kgc_root root = { .type = KGC_ROOT_FINALIZER_DATA };
	struct kgc_entry_ref at;
	int err = 0;

	for (u32 id = 0, n = 1; !err && kgc_table_next(table, &id, &at); id++, n++) {
		root.address = at.entry->finalizer.data;
		err = offer(walk, &root, KGC_RANGE_INTERIOR);
		if (!err && n % KGC_POLL_EFFORT == 0)
			err = kgc_walk_yield();
	}
	return err;
}

int kgc_walk_roots(struct kgc_root_walk *walk)
{
	const struct kgc_roots *roots = walk->gc->roots;
	int err;

	err = walk_queue(walk, &roots->threads, KGC_ROOT_THREAD, SIZE_MAX);
	if (!err)
		err = walk_queue(walk, &roots->others, KGC_ROOT_RANGE, roots->first_registered);
	return err ?: walk_uncollectable(walk) ?: walk_finalizer_data(walk);
}

static int walk_bundle(struct kgc_root_walk *walk, const struct kgc_bundle *bundle)
{
	struct kgc_root root = {
		.bundle = bundle,
		.type = bundle->unit ? KGC_ROOT_UNIT : KGC_ROOT_GROUP,
	};
	int err = kgc_walk_yield();

	for (u32 i = 0; !err && i < bundle->nr_slots; i++) {
		const struct kgc_bundle_slot *slot =
			&walk->gc->bundles->slots.items[bundle->first_slot + i];

		root.slot = slot->address;
		root.word = slot->tagged;
		root.address = slot->word;
		if (root.slot)
			err = offer(walk, &root, KGC_RANGE_PRECISE);
		if (!err && (i + 1) % KGC_POLL_EFFORT == 0)
			err = kgc_walk_yield();
	}
	return err;
}

int kgc_walk_bundles(struct kgc_root_walk *walk)
{
	const struct kgc_bundles *bundles = walk->gc->bundles;
	int err = 0;

	for (size_t i = 0; !err && i < bundles->all.len; i++)
		err = walk_bundle(walk, &bundles->all.items[i]);
	return err;
}

int kgc_walk_answers(struct kgc_root_walk *walk)
{
	return walk_queue(walk, &walk->gc->roots->answers, KGC_ROOT_RANGE, SIZE_MAX);
}
