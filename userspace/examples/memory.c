// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The interpreter's side of the collector. docs/embedding.md explains each step. */
#include <kgc.h>
#include <stdio.h>
#include <stdlib.h>

#include "lisp.h"

#define ALL_WORDS 0
#define BIT_OF(type, member) (1ULL << offsetof(struct type, member) / sizeof(value))

static struct kgc_heap *heap;
static struct kgc_thread *thread;
static unsigned int kinds[NR_SHAPES];
static bool moves;

static void check(bool done)
{
	if (done)
		return;
	fprintf(stderr, "kgc-example: %s\n", kgc_error());
	exit(1);
}

static void visit_roots(struct kgc_visitor *visitor, void *data)
{
	kgc_visit_range(visitor, stack, top, KGC_RANGE_PRECISE);
	kgc_visit_range(visitor, globals, globals + MAX_SYMBOLS, KGC_RANGE_PRECISE);
}

/* @fields says which of the first two words hold values, unless it is ALL_WORDS. */
static void describe(enum shape shape, const char *name, enum kgc_scan scan, uint64_t fields)
{
	const struct kgc_layout layout = {
		.scan = scan,
		.flags = KGC_KIND_TAG_RANGE,
		.fixed_words = fields ? 2 : 0,
		.fixed = { fields },
		.element_words = !fields,
		.element = !fields,
		.tag_mask = ~PAYLOAD_MASK,
		.tag = TAG(PAIR),
		.last_tag = TAG(VECTOR),
		.address_mask = PAYLOAD_MASK,
		.tombstone = NIL,
	};
	int kind = kgc_add_kind(heap, &layout);

	check(kind >= 0 && !kgc_name_kind(heap, kind, name));
	kinds[shape] = kind;
}

void memory_start(bool moving)
{
	moves = moving;
	heap = kgc_heap_create(&(struct kgc_config){
		.flags = KGC_HEAP_TAG_RANGE | (moving ? KGC_HEAP_MOVING : 0),
		.root_tag_mask = ~PAYLOAD_MASK,
		.root_tag = TAG(PAIR),
		.root_last_tag = TAG(VECTOR),
		.root_address_mask = PAYLOAD_MASK,
	});
	check(heap);
	thread = kgc_attach(heap, KGC_THREAD_PRECISE);
	check(thread);
	/* Less room than the default, which trades some speed for memory. */
	check(!kgc_heap_set(heap, KGC_OPT_GROWTH_PERCENT, 35));
	kgc_on_roots(heap, visit_roots, NULL);
	describe(SHAPE_PAIR, "pair", KGC_SCAN_LAYOUT, ALL_WORDS);
	describe(SHAPE_CLOSURE, "closure", KGC_SCAN_LAYOUT, BIT_OF(closure, frame));
	describe(SHAPE_TABLE, "table", KGC_SCAN_LAYOUT,
		 BIT_OF(table, keys) | BIT_OF(table, values));
	describe(SHAPE_VECTOR, "vector", KGC_SCAN_LAYOUT, ALL_WORDS);
	describe(SHAPE_WEAK_VECTOR, "weak vector", KGC_SCAN_WEAK_TABLE, ALL_WORDS);
}

void memory_finish(void)
{
	printf("ok: %llu collections of a %s heap on the %s back end\n",
	       kgc_heap_status(heap)->collections, moves ? "moving" : "non-moving",
	       kgc_heap_backend(heap));
	kgc_detach(thread);
	check(!kgc_heap_destroy(heap));
}

/* A value of the wrong type may be the verifier's poison. */
void memory_explain(void)
{
	if (kgc_heap_status(heap)->options[KGC_OPT_VERIFY])
		kgc_heap_verify(thread);
}

void *allocate(enum shape shape, size_t size)
{
	void *object = kgc_alloc(thread, kinds[shape], size);

	check(object);
	return object;
}

/* No store has a barrier, not even this one. */
void store_weakly(value *slot, value v)
{
	*slot = v;
}

uint64_t identity_hash(const void *object)
{
	uint64_t hash = kgc_identity_hash(heap, object);

	check(hash);
	return hash;
}

void collect(void)
{
	check(!kgc_collect(thread, KGC_PAUSE_FULL, 0));
}
