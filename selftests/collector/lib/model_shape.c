// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * How a node lies in the heap. Every shape starts alike: a reference's header, the stamp, a slot
 * for a weak link and the decoy. Its fields are spread over the rest, up to the very last word.
 */
#include "model.h"

#define LINK_WORD 4
#define FIRST_FIELD 6
#define FIXED_WORDS (FIRST_FIELD + MAX_FIELDS)
#define FIXED_FIELDS (((1U << MAX_FIELDS) - 1) << FIRST_FIELD)
#define ARRAY_STRIDE 3
#define TAG 1

/* A callback object's pointers are inverted, so that only the callback can find them. */
static char *decode(enum shape shape, uint64_t word)
{
	if (shape == SHAPE_TAGGED)
		return (char *)(word & ~(uint64_t)TAG);
	if (shape == SHAPE_BOXED)
		return RIG_UNBOX(word);
	if (shape == SHAPE_CALLBACK)
		return (char *)(word ? ~word : 0);
	if (shape == SHAPE_TABLE && word == (uintptr_t)RIG_TOMBSTONE)
		return NULL;
	return (char *)word;
}

static void trace_inverted(struct kgc_visitor *visitor, void *object, size_t size, void *data)
{
	const uint64_t *words = object;

	for (size_t i = FIRST_FIELD; i < size / sizeof(*words); i++)
		if (words[i])
			kgc_visit(visitor, decode(SHAPE_CALLBACK, words[i]));
}

static const struct kgc_layout layouts[NR_SHAPES] = {
	[SHAPE_TABLE] = { .scan = KGC_SCAN_WEAK_TABLE,
			  .fixed_words = FIRST_FIELD,
			  .element_words = 1,
			  .element = 1,
			  .tombstone = (uintptr_t)RIG_TOMBSTONE },
	[SHAPE_FIELDS] = { .scan = KGC_SCAN_LAYOUT,
			   .fixed_words = FIXED_WORDS,
			   .fixed = { FIXED_FIELDS } },
	[SHAPE_ARRAY] = { .scan = KGC_SCAN_LAYOUT,
			  .fixed_words = DECOY_WORD,
			  .element_words = ARRAY_STRIDE,
			  .element = 0x2 },
	[SHAPE_TAGGED] = { .scan = KGC_SCAN_LAYOUT,
			   .fixed_words = DECOY_WORD,
			   .element_words = 1,
			   .element = 1,
			   .tag_mask = 0x7,
			   .tag = TAG },
	[SHAPE_BOXED] = { .scan = KGC_SCAN_LAYOUT,
			  .flags = KGC_KIND_TAG_RANGE,
			  .fixed_words = DECOY_WORD,
			  .element_words = 1,
			  .element = 1,
			  .tag_mask = RIG_TAG_MASK,
			  .tag = RIG_FIRST_TAG,
			  .last_tag = RIG_LAST_TAG,
			  .address_mask = ~RIG_TAG_MASK },
	[SHAPE_AMBIGUOUS] = { .scan = KGC_SCAN_LAYOUT,
			      .flags = KGC_KIND_AMBIGUOUS,
			      .fixed_words = FIRST_FIELD,
			      .element_words = 1,
			      .element = 1 },
	[SHAPE_CALLBACK] = { .scan = KGC_SCAN_CALLBACK, .trace = trace_inverted },
};

void model_add_kinds(struct model *model)
{
	for (enum shape shape = 0; shape < NR_SHAPES; shape++) {
		struct kgc_layout layout = layouts[shape];

		if (shape_is_reference(shape)) {
			layout = layouts[SHAPE_FIELDS];
			layout.scan = KGC_SCAN_REFERENCE;
			layout.ref_type = (enum kgc_ref_type)shape;
		}
		if (shape == SHAPE_LEAF)
			model->kinds[shape] = KGC_KIND_POINTER_FREE;
		else if (shape == SHAPE_CONSERVATIVE)
			model->kinds[shape] = KGC_KIND_CONSERVATIVE;
		else
			model->kinds[shape] = rig_kind(&model->rig, &layout);
	}
}

/* Whether it has words that may hold an address without keeping anything alive. */
bool shape_is_precise(enum shape shape)
{
	return shape != SHAPE_CONSERVATIVE && shape != SHAPE_CALLBACK;
}

static unsigned int capacity(const struct node *node)
{
	unsigned int words = node->size / sizeof(uint64_t) - FIRST_FIELD;

	return node->shape == SHAPE_ARRAY ? (words + ARRAY_STRIDE - 1) / ARRAY_STRIDE : words;
}

void node_choose_size(struct node *node, uint64_t *random)
{
	unsigned int dice = next_random(random) % 256, words;

	if (shape_is_reference(node->shape) || node->shape == SHAPE_FIELDS)
		words = MAX_FIELDS;
	else if (dice < 2)
		words = KGC_MAX_SMALL / sizeof(uint64_t) + next_random(random) % 4096;
	else if (dice < 12)
		words = 2 + next_random(random) % 1500;
	else
		words = 2 + next_random(random) % 24;
	node->size = (FIRST_FIELD + words) * sizeof(uint64_t);
	node->nr_fields = capacity(node) < MAX_FIELDS ? capacity(node) : MAX_FIELDS;
	if (node->shape == SHAPE_LEAF)
		node->nr_fields = 0;
}

uint64_t *node_slot(const struct node *node, uint64_t *object, unsigned int edge)
{
	unsigned int element;

	if (edge == EDGE_REFERENT)
		return &object[KGC_REF_REFERENT];
	if (edge == EDGE_VALUE)
		return &object[KGC_REF_EXTRA];
	if (edge == EDGE_LINK)
		return &object[LINK_WORD];
	element = edge ? edge * (capacity(node) - 1) / (node->nr_fields - 1) : 0;
	return &object[FIRST_FIELD + element * (node->shape == SHAPE_ARRAY ? ARRAY_STRIDE : 1)];
}

/* An inverted word is no root, so a thread that a signal stops has to hold these meanwhile. */
static void keep_in_register(const void *pointer, const void *holder)
{
	__asm__ volatile("" : : "r"(pointer), "r"(holder) : "memory");
}

char *node_load(const struct node *node, uint64_t *object, unsigned int edge)
{
	uint64_t word = __atomic_load_n(node_slot(node, object, edge), __ATOMIC_RELAXED);
	char *pointer = edge < MAX_FIELDS ? decode(node->shape, word) : (char *)word;

	keep_in_register(pointer, object);
	return pointer;
}

void node_store(const struct node *node, uint64_t *object, unsigned int edge, const char *pointer)
{
	uint64_t *slot = node_slot(node, object, edge);
	uint64_t word = (uintptr_t)pointer;

	if (pointer && edge < MAX_FIELDS && node->shape == SHAPE_TAGGED)
		word |= TAG;
	if (pointer && edge < MAX_FIELDS && node->shape == SHAPE_BOXED)
		word = (uintptr_t)RIG_BOX(pointer, edge % 4);
	if (pointer && edge < MAX_FIELDS && node->shape == SHAPE_CALLBACK)
		word = ~word;
	__atomic_store_n(slot, word, __ATOMIC_RELAXED);
	keep_in_register(pointer, object);
}

struct node *model_node_of(struct model *model, const void *object)
{
	uint64_t stamp = ((const uint64_t *)object)[STAMP_WORD];
	struct node *node = &model->nodes[stamp % MODEL_NODES];

	CHECK_THAT(stamp && node->stamp == stamp, "seed %lu, round %u: %p has stamp %lu, not %lu",
		   model->config.seed, model->round, object, stamp, node->stamp);
	return node;
}
