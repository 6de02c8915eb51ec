// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Heap walks. A walk lasts across calls, each of which yields as many records as it has room for. */
#include "gc/gc.h"
#include "gc/heap/edges.h"
#include "gc/inspect/visited.h"
#include "gc/inspect/walk_roots.h"
#include "gc/internal.h"
#include "gc/mark/roots.h"

#define BATCH_RECORDS 128

/**
 * struct kgc_walker - an open walk
 * @ready: records of roots or of answers. Their ranges need last only for the call that passes them.
 * @next_ready: the first of those that is still to report
 * @roots: reads the roots and the answers about callback objects
 * @visited: the objects that are or were in @queue
 * @queue: addresses of objects to report
 * @edges: the rest of the last object reported
 * @next: the object to report after its first word, while @has_next
 * @cursor: where KGC_WALK_ALL goes on
 * @mode: an enum kgc_walk_mode
 * @words: KGC_WALK_WORDS
 * @has_next: see @next
 * @asking: the last object reported is one whose pointers the caller has to find
 * @done: nothing is left
 * @batch: records on their way out
 */
struct kgc_walker {
	KGC_VEC(struct kgc_walk_record) ready;
	size_t next_ready;
	struct kgc_root_walk roots;
	struct kgc_visited visited;
	struct kgc_bag queue;
	struct kgc_edges edges;
	struct kgc_obj next;
	u64 cursor;
	u32 mode;
	bool words;
	bool has_next;
	bool asking;
	bool done;
	struct kgc_walk_record batch[BATCH_RECORDS];
};

static int note_root(struct kgc_root_walk *roots, const struct kgc_root *root)
{
	struct kgc_walker *walker = container_of(roots, struct kgc_walker, roots);
	struct kgc_gc *gc = roots->gc;
	struct kgc_walk_record *record;

	if (!root->found)
		return 0;
	record = kgc_vec_append(gc->os, &walker->ready);
	if (!record)
		return -ENOMEM;
	*record = (struct kgc_walk_record){
		.type = walker->asking ? KGC_WALK_EDGE : KGC_WALK_ROOT,
		.detail = walker->asking ? KGC_EDGE_CALLBACK : root->type,
		.object = gc->space.base + root->object.offset,
		/* An answer from outside the heap is the callback's copy of a pointer. */
		.extra = !walker->asking || kgc_in_heap(&gc->space, root->slot) ? root->slot : 0,
	};
	return kgc_visited_discover(&walker->visited, &root->object, &walker->queue);
}

static void describe(const struct kgc_gc *gc, const struct kgc_obj *object,
		     struct kgc_walk_record *record)
{
	*record = (struct kgc_walk_record){
		.type = KGC_WALK_OBJECT,
		.detail = object->kind->scan,
		.kind = object->kind->id,
		.state = READ_ONCE(*object->state) & (KGC_STATE_AGED | KGC_STATE_OLD),
		.object = gc->space.base + object->offset,
		.extra = object->size,
	};
}

/* Each of these returns the number of records it made or an error. */
static int step_in_order(struct kgc_gc *gc, struct kgc_walk_record *record)
{
	struct kgc_walker *walker = gc->walker;
	struct kgc_obj object;
	struct kgc_span span;

	if (!kgc_span_at(&gc->space, walker->cursor, &span)) {
		walker->cursor += KGC_PAGE_SIZE;
		walker->done = walker->cursor >> KGC_CHUNK_SHIFT >= kgc_nr_places(&gc->space);
		return 0;
	}
	for (u32 i = kgc_span_index(&span, walker->cursor); i < span.slots; i++) {
		if (kgc_span_object(&span, i, &object)) {
			walker->cursor = object.offset + object.size;
			describe(gc, &object, record);
			return 1;
		}
	}
	walker->cursor = span.offset + kgc_page_offset(span.pages);
	return 0;
}

static int follow(struct kgc_gc *gc, const struct kgc_edge *edge, struct kgc_walk_record *record)
{
	struct kgc_obj target;

	if (!kgc_edge_target(&gc->space, edge, &target))
		return 0;
	*record = (struct kgc_walk_record){
		.type = KGC_WALK_EDGE,
		.detail = edge->type,
		.object = gc->space.base + target.offset,
		.extra = gc->space.base + edge->slot,
	};
	return kgc_visited_discover(&gc->walker->visited, &target, &gc->walker->queue) ?: 1;
}

/* The owner could read it, but not without copying what it has been lent. */
static int report_word(struct kgc_gc *gc, const struct kgc_obj *object,
		       struct kgc_walk_record *record)
{
	const u64 *word = kgc_words_at(&gc->space, object->offset);

	/* No pause reads a pointer-free object, so its owner may have made a guard page of it. */
	if (object->kind->scan == KGC_SCAN_NONE && object->size >= KGC_PAGE_SIZE &&
	    !(object->offset % KGC_PAGE_SIZE) && !kgc_os_may_load(word))
		return 0;
	*record = (struct kgc_walk_record){
		.type = KGC_WALK_WORD,
		.object = gc->space.base + object->offset,
		.extra = kgc_load(word),
	};
	return !!record->extra;
}

static int report_object(struct kgc_gc *gc, struct kgc_walk_record *record)
{
	struct kgc_walker *walker = gc->walker;

	walker->has_next = false;
	walker->asking = walker->next.kind->scan == KGC_SCAN_CALLBACK;
	if (!walker->asking)
		kgc_edges_init(&walker->edges, &walker->next);
	describe(gc, &walker->next, record);
	return 1;
}

static int step_by_edges(struct kgc_gc *gc, struct kgc_walk_record *record)
{
	struct kgc_walker *walker = gc->walker;
	struct kgc_edge edge;
	u64 address;

	if (walker->has_next)
		return report_object(gc, record);
	if (walker->next_ready < walker->ready.len) {
		*record = walker->ready.items[walker->next_ready++];
		return 1;
	}
	if (kgc_edges_next(&gc->space, &walker->edges, &edge))
		return follow(gc, &edge, record);
	if (kgc_edges_turn_page(&walker->edges))
		return 0;

	walker->done = !kgc_bag_pop(&walker->queue, &address, 1);
	walker->has_next = !walker->done && kgc_object_at(&gc->space, address, &walker->next);
	return walker->has_next && walker->words ? report_word(gc, &walker->next, record) : 0;
}

static int fill_batch(struct kgc_gc *gc, u32 room)
{
	struct kgc_walker *walker = gc->walker;
	int count = 0;

	for (u32 i = 0; i < KGC_POLL_EFFORT && count < room && !walker->done && !walker->asking;
	     i++) {
		struct kgc_walk_record *record = &walker->batch[count];
		int made = walker->mode == KGC_WALK_ALL ? step_in_order(gc, record) :
							  step_by_edges(gc, record);

		if (made < 0)
			return made;
		count += made;
	}
	return count;
}

static int report(struct kgc_gc *gc, struct kgc_ioc_walk *arg)
{
	const size_t size = sizeof(struct kgc_walk_record);
	struct kgc_walker *walker = gc->walker;
	int err = 0;

	if (kgc_visited_is_bitmap(&walker->visited))
		arg->out_flags |= KGC_WALK_OUT_BITMAP;
	while (!err && arg->out_nr_records < arg->max_records && !walker->done && !walker->asking) {
		u32 room = min_t(u32, arg->max_records - arg->out_nr_records, BATCH_RECORDS);
		int count = fill_batch(gc, room);

		if (count < 0)
			return count;
		if (kgc_os_write(arg->records + arg->out_nr_records * size, walker->batch,
				 count * size))
			return -EFAULT;
		arg->out_nr_records += count;
		err = kgc_walk_yield();
	}
	return err;
}

/* A failure ends the walk too: the records that it lost cannot be made again. */
static int conclude(struct kgc_gc *gc, struct kgc_ioc_walk *arg, int err)
{
	if (err || gc->walker->done) {
		kgc_walker_end(gc);
		arg->out_flags |= KGC_WALK_OUT_DONE;
	} else if (gc->walker->asking) {
		arg->out_flags |= KGC_WALK_OUT_CALLBACK;
	}
	return err;
}

static int start(struct kgc_gc *gc, const struct kgc_ioc_walk *arg)
{
	struct kgc_walker *walker = kgc_os_alloc(gc->os, sizeof(*walker));
	struct kgc_obj object;
	int err;

	if (!walker)
		return -ENOMEM;
	gc->walker = walker;
	walker->roots.gc = gc;
	walker->roots.visit = note_root;
	walker->mode = arg->mode;
	walker->words = arg->flags & KGC_WALK_WORDS;
	kgc_bag_init(&walker->queue);

	err = kgc_visited_begin(&walker->visited, gc);
	if (err || arg->mode == KGC_WALK_ALL)
		return err;
	if (arg->mode == KGC_WALK_FROM_ROOTS) {
		err = kgc_bundles_gather(gc, false);
		return err ?: kgc_walk_roots(&walker->roots) ?: kgc_walk_bundles(&walker->roots);
	}
	if (!kgc_object_at(&gc->space, arg->object, &object))
		return -ENOENT;
	return kgc_visited_discover(&walker->visited, &object, &walker->queue);
}

static int check(struct kgc_ioc_walk *arg)
{
	arg->at.out_log_done = 0;
	arg->out_nr_records = 0;
	arg->out_flags = 0;
	if (arg->flags & ~KGC_WALK_WORDS || arg->mode > KGC_WALK_FROM_OBJECT ||
	    (arg->flags && arg->mode == KGC_WALK_ALL))
		return -EOPNOTSUPP;
	return arg->max_records ? 0 : -EINVAL;
}

int kgc_gc_walk(struct kgc_gc *gc, struct kgc_ioc_walk *arg)
{
	int err = check(arg) ?: kgc_safepoint_enter(gc, KGC_WALKING, &arg->at);

	if (err)
		return err;
	err = start(gc, arg);
	if (err)
		return conclude(gc, arg, err);
	/* The caller may take its time over the records, and the cycle need not wait for it. */
	kgc_cycle_unpark(gc);
	return conclude(gc, arg, report(gc, arg));
}

static int take_answers(struct kgc_gc *gc, const struct kgc_safepoint *at)
{
	struct kgc_walker *walker = gc->walker;
	int err;

	if (!walker->asking)
		return 0;
	walker->ready.len = 0;
	walker->next_ready = 0;
	err = kgc_roots_gather_answers(gc, at) ?: kgc_walk_answers(&walker->roots);
	walker->asking = false;
	return err;
}

int kgc_gc_walk_more(struct kgc_gc *gc, struct kgc_ioc_walk *arg)
{
	int err = check(arg);

	if (err)
		return err;
	if (gc->activity != KGC_WALKING)
		return kgc_check_idle(gc) ?: -ESRCH;
	if (arg->at.nr_log)
		return -EINVAL;
	return conclude(gc, arg, take_answers(gc, &arg->at) ?: report(gc, arg));
}

void kgc_walker_destroy(struct kgc_gc *gc)
{
	struct kgc_walker *walker = gc->walker;

	if (walker) {
		kgc_visited_end(&walker->visited);
		kgc_bag_clear(&walker->queue);
		kgc_vec_free(&walker->ready);
		kgc_os_free(walker);
		gc->walker = NULL;
	}
}

void kgc_walker_end(struct kgc_gc *gc)
{
	kgc_walker_destroy(gc);
	kgc_safepoint_leave(gc);
}
