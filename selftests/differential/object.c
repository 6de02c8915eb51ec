// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "subject.h"

#include <gc/gc_typed.h>

#define MAX_REFS 4
/* Beyond its first words, an object holds its pattern only this often. */
#define DENSE_WORDS 32
#define SPARSE_STRIDE 127

/* The rest of it is references, and a pattern made from the seal. */
struct object {
	uint64_t seal;
	uint32_t size;
	uint8_t kind, nr_refs;
	/* Disappears if the object is taken for dead, in the kinds that register it. */
	GC_hidden_pointer link;
};

enum trait {
	NO_POINTERS = 1 << 0,
	/* The references are at the front, not at the end. */
	LAID_OUT = 1 << 1,
	BASE_ONLY = 1 << 2,
	MUST_FREE = 1 << 3,
	MAY_FREE = 1 << 4,
};

static GC_descr typed_descriptor;
static int procedure_kind;

/* In a large object the end is a page that nothing else dirties. */
static struct ref *refs_of(const struct object *object, bool laid_out)
{
	if (laid_out)
		return (struct ref *)(object + 1);
	return (struct ref *)((char *)object + object->size) - object->nr_refs;
}

static struct GC_ms_entry *mark_refs(GC_word *words, struct GC_ms_entry *top,
				     struct GC_ms_entry *limit, GC_word unused)
{
	struct object *object = (struct object *)words;
	struct ref *refs = refs_of(object, true);

	for (int i = 0; i < object->nr_refs; i++)
		top = GC_MARK_AND_PUSH(refs[i].pointer, top, limit, (void **)&refs[i].pointer);
	return top;
}

static void define_layouts(void)
{
	size_t first = sizeof(struct object) / sizeof(GC_word);
	GC_word bitmap = 0;

	for (int i = 0; i < MAX_REFS; i++)
		GC_set_bit(&bitmap, first + 2 * i);
	typed_descriptor = GC_make_descriptor(&bitmap, first + 2 * MAX_REFS);
	procedure_kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_refs), 0), 0,
				     1);
}

void *allocate(size_t size)
{
	void *memory = GC_malloc(size);

	expect(memory, "no memory for %zu bytes", size);
	return memory;
}

static void *allocate_typed(size_t size)
{
	return GC_malloc_explicitly_typed(size, typed_descriptor);
}

static void *allocate_with_procedure(size_t size)
{
	return GC_generic_malloc(size, procedure_kind);
}

static void *allocate_aligned(size_t size)
{
	return GC_memalign(64, size);
}

static void *allocate_by_growing(size_t size)
{
	return GC_realloc(allocate(size / 3), size);
}

static void *allocate_from_batch(size_t size)
{
	void *first = size <= 256 ? GC_malloc_many(size) : GC_malloc(size);

	if (first)
		GC_NEXT(first) = NULL;
	return first;
}

static void *allocate_linked(size_t size)
{
	struct object *object = allocate(size);

	expect(!GC_general_register_disappearing_link((void **)&object->link, object),
	       "the link in %p was refused", object);
	return object;
}

static void break_seal(void *object, void *unused)
{
	((struct object *)object)->seal = 0;
}

static void *allocate_finalizable(size_t size)
{
	void *object = allocate(size);

	GC_register_finalizer(object, break_seal, NULL, NULL, NULL);
	return object;
}

static const struct kind {
	const char *name;
	void *(*allocate)(size_t size);
	unsigned int traits;
} kinds[] = {
	{ "plain", GC_malloc, MAY_FREE },
	{ "atomic", GC_malloc_atomic, NO_POINTERS | MAY_FREE },
	{ "uncollectable", GC_malloc_uncollectable, MUST_FREE },
	{ "off-page", GC_malloc_ignore_off_page, BASE_ONLY | MAY_FREE },
	{ "typed", allocate_typed, LAID_OUT },
	{ "procedure", allocate_with_procedure, LAID_OUT },
	{ "aligned", allocate_aligned, 0 },
	{ "reallocated", allocate_by_growing, MAY_FREE },
	{ "batch", allocate_from_batch, 0 },
	{ "linked", allocate_linked, 0 },
	{ "finalizable", allocate_finalizable, 0 },
};

static struct ref *object_refs(const struct object *object)
{
	return refs_of(object, kinds[object->kind].traits & LAID_OUT);
}

/* The seal's low bits say how far into the object its reference points. */
static struct object *object_of(const struct ref *ref)
{
	return (struct object *)(ref->pointer - ref->seal % 16);
}

/* A typed object has room for every reference that its descriptor names. */
static size_t ref_room(const struct kind *kind, unsigned int nr_refs)
{
	return (kind->traits & LAID_OUT ? MAX_REFS : nr_refs) * sizeof(struct ref);
}

static uint64_t *object_pattern(const struct object *object, size_t *nr_words)
{
	const struct kind *kind = &kinds[object->kind];
	size_t room = ref_room(kind, object->nr_refs);

	*nr_words = (object->size - sizeof(*object) - room) / sizeof(uint64_t);
	return (uint64_t *)((char *)(object + 1) + (kind->traits & LAID_OUT ? room : 0));
}

static size_t next_word(size_t word)
{
	return word + (word < DENSE_WORDS ? 1 : SPARSE_STRIDE);
}

static size_t draw_pattern_size(struct dice *dice)
{
	size_t most = one_in(dice, 400) ? 200 * KIB : one_in(dice, 12) ? 8 * KIB : 200;

	return roll(dice, most) & -sizeof(uint64_t);
}

static void object_create(struct ref *ref, unsigned int nr_refs, struct dice *dice)
{
	const struct kind *kind = one_in(dice, 2) ? kinds : pick(dice, kinds);
	uint64_t seal = roll_word(dice), *pattern;
	struct object *object;
	size_t size, nr_words;

	if (kind->traits & NO_POINTERS)
		nr_refs = 0;
	if (kind->traits & BASE_ONLY)
		seal &= -16;
	size = sizeof(*object) + ref_room(kind, nr_refs) + draw_pattern_size(dice);
	object = kind->allocate(size);
	expect(object, "no memory for a %s object of %zu bytes", kind->name, size);
	expect(kind->traits & NO_POINTERS || !(object->seal | object->size),
	       "the new %s object %p is not clear", kind->name, object);

	*object = (struct object){ seal, size, kind - kinds, nr_refs, GC_HIDE_POINTER(object) };
	pattern = object_pattern(object, &nr_words);
	for (size_t i = 0; i < nr_words; i = next_word(i))
		pattern[i] = seal + i;
	*ref = (struct ref){ (char *)object + seal % 16, seal };
}

void tree_grow(struct ref *ref, unsigned int height, struct dice *dice)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct object *object;

	pthread_once(&once, define_layouts);
	object_create(ref, height ? 1 + roll(dice, MAX_REFS) : 0, dice);
	object = object_of(ref);
	for (int i = 0; i < object->nr_refs; i++)
		tree_grow(&object_refs(object)[i], height - 1, dice);
}

void tree_check(const struct ref *ref)
{
	const struct object *object = object_of(ref);
	const uint64_t *pattern;
	size_t nr_words;

	expect(ref->pointer, "the reference at %p has been cleared", ref);
	expect(object->seal == ref->seal, "lost %p, to which %p refers: it was %s", object, ref,
	       object->seal || object->link != GC_HIDE_POINTER(object) ? "reused" : "finalized");
	expect(object->link == GC_HIDE_POINTER(object), "the link to the live %s object %p is gone",
	       kinds[object->kind].name, object);
	pattern = object_pattern(object, &nr_words);
	for (size_t i = 0; i < nr_words; i = next_word(i))
		expect(pattern[i] == ref->seal + i, "word %zu of the %s object %p was overwritten",
		       i, kinds[object->kind].name, object);
	for (int i = 0; i < object->nr_refs; i++)
		tree_check(&object_refs(object)[i]);
}

static void free_tree(struct ref *ref, struct dice *dice)
{
	struct object *object = object_of(ref);
	unsigned int traits = kinds[object->kind].traits;

	for (int i = 0; i < object->nr_refs; i++)
		free_tree(&object_refs(object)[i], dice);
	*ref = (struct ref){};
	if (traits & MUST_FREE || (traits & MAY_FREE && one_in(dice, 8)))
		GC_free(object);
}

void tree_drop(struct ref *ref, struct dice *dice)
{
	tree_check(ref);
	free_tree(ref, dice);
}

struct ref *tree_branch(const struct ref *ref, struct dice *dice)
{
	const struct object *object = object_of(ref);

	if (object->seal != ref->seal)
		tree_check(ref);
	return object->nr_refs ? &object_refs(object)[roll(dice, object->nr_refs)] : NULL;
}
