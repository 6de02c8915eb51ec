// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a descriptor means: as a layout for the collector, or traced here with the world stopped. */
#include "libgc/core/state.h"
#include "libgc/objects/objects.h"

#include <gc/gc_typed.h>
#include <stdlib.h>
#include <string.h>

#define BITMAP_BITS (GC_WORDSZ - GC_DS_TAG_BITS)
#define TOP_BIT (1UL << (GC_WORDSZ - 1))
#define MARK_STACK_ENTRIES 4096
#define FEW_WORDS 8

/* The headers keep this opaque, but mark procedures that push themselves back rely on it. */
struct GC_ms_entry {
	GC_word *start;
	GC_word descr;
};

/* The environment of LGC_LONG_BITMAP_PROC points at one. */
struct long_bitmap {
	size_t words;
	GC_word bits[];
};

static GC_mark_proc procs[GC_MAX_MARK_PROCS];
static bool has_foreign_proc;
static unsigned int nr_procs = LGC_LONG_BITMAP_PROC + 1;

static unsigned int proc_index(GC_word descr)
{
	return (descr >> GC_DS_TAG_BITS) % GC_MAX_MARK_PROCS;
}

static GC_word proc_env(GC_word descr)
{
	return descr >> (GC_DS_TAG_BITS + GC_LOG_MAX_MARK_PROCS);
}

/*
 * Young pauses and cycles trace old objects that may be dead, when what a procedure reads through them
 * may be gone. Guile's have no such memory but what finalizers release, for which scan() watches.
 */
void lgc_set_proc(unsigned int index, GC_mark_proc proc)
{
	if (index >= GC_MAX_MARK_PROCS || index == LGC_LONG_BITMAP_PROC)
		lgc_die("mark procedure number %u is not available", index);

	lgc_guard();
	procs[index] = proc;
	has_foreign_proc |= proc && !lgc_guile_notice(proc);
}

void lgc_follow_procs(void)
{
	if (has_foreign_proc)
		lk_rely_on(lgc_heap, KGC_RELIES_ON_MARK_PROCEDURES);
}

unsigned int GC_new_proc_inner(GC_mark_proc proc)
{
	unsigned int index = __atomic_fetch_add(&nr_procs, 1, __ATOMIC_RELAXED);

	lgc_set_proc(index, proc);
	return index;
}

unsigned int GC_new_proc(GC_mark_proc proc)
{
	return GC_new_proc_inner(proc);
}

GC_descr GC_make_descriptor(const GC_word *bits, size_t words)
{
	GC_descr descr = GC_DS_BITMAP;
	struct long_bitmap *bitmap;
	size_t prefix = 0, bytes;

	while (words && !GC_get_bit(bits, words - 1))
		words--;
	while (prefix < words && GC_get_bit(bits, prefix))
		prefix++;
	if (prefix == words)
		return words * WORD | GC_DS_LENGTH;

	if (words <= BITMAP_BITS) {
		for (size_t i = 0; i < words; i++)
			descr |= GC_get_bit(bits, i) ? TOP_BIT >> i : 0;
		return descr;
	}

	bytes = (words + GC_WORDSZ - 1) / GC_WORDSZ * WORD;
	bitmap = lgc_alloc_forever(sizeof(*bitmap) + bytes);
	if (!bitmap)
		return words * WORD | GC_DS_LENGTH;
	bitmap->words = words;
	memcpy(bitmap->bits, bits, bytes);
	return GC_MAKE_PROC(LGC_LONG_BITMAP_PROC, (GC_word)bitmap);
}

/* The words that @descr spans, up to its last pointer, or SIZE_MAX if only the object can tell. */
static size_t extent(GC_word descr)
{
	switch (descr & GC_DS_TAGS) {
	case GC_DS_LENGTH:
		return descr / WORD;
	case GC_DS_BITMAP:
		descr &= ~GC_DS_TAGS;
		return descr ? GC_WORDSZ - __builtin_ctzl(descr) : 0;
	case GC_DS_PROC:
		if (proc_index(descr) == LGC_LONG_BITMAP_PROC)
			return ((struct long_bitmap *)proc_env(descr))->words;
	}
	return SIZE_MAX;
}

static bool is_pointer(GC_word descr, size_t word)
{
	switch (descr & GC_DS_TAGS) {
	case GC_DS_LENGTH:
		return true;
	case GC_DS_BITMAP:
		return descr & (TOP_BIT >> word);
	default:
		return GC_get_bit(((struct long_bitmap *)proc_env(descr))->bits, word);
	}
}

bool lgc_descr_to_layout(GC_word descr, size_t stride, struct kgc_layout *layout)
{
	size_t words = extent(descr);
	uint64_t *bits = stride ? &layout->element : layout->fixed;

	if (words > (stride ?: KGC_MAX_FIXED_WORDS) || stride > KGC_MAX_ELEMENT_WORDS)
		return false;
	*layout = (struct kgc_layout){ .scan = KGC_SCAN_NONE };
	if (!words)
		return true;

	layout->scan = KGC_SCAN_LAYOUT;
	layout->flags = KGC_KIND_AMBIGUOUS;
	layout->fixed_words = stride ? 0 : words;
	layout->element_words = stride;
	for (size_t i = 0; i < words; i++)
		if (is_pointer(descr, i))
			GC_set_bit(bits, i);
	return true;
}

bool lgc_descr_is_self_contained(GC_word descr)
{
	return (descr & GC_DS_TAGS) != GC_DS_PROC || proc_index(descr) == LGC_LONG_BITMAP_PROC;
}

bool lgc_descr_is_in_type(GC_word descr)
{
	return (descr & GC_DS_TAGS) == GC_DS_PER_OBJECT && (GC_signed_word)descr < 0;
}

static GC_word per_object_descr(const GC_word *object, GC_word descr)
{
	GC_signed_word offset = (GC_signed_word)(descr - GC_DS_PER_OBJECT);

	/* A finalizer may leave rubbish in place of the descriptor, for a young pause to find. */
	if (lgc_stage == KGC_STAGE_JUDGING || offset < 0)
		lk_rely_on(lgc_heap, KGC_RELIES_ON_TYPE_DESCRIPTORS);
	if (offset >= 0)
		return object[offset / WORD];
	/* A new object has no type yet. */
	return *object ? *(GC_word *)(*object - offset - GC_INDIR_PER_OBJ_BIAS) : 0;
}

/* Scans one entry, and returns the new top of a stack that ends at @limit. */
static struct GC_ms_entry *scan(struct GC_ms_entry entry, struct GC_ms_entry *top,
				struct GC_ms_entry *limit)
{
	GC_word descr = entry.descr;
	size_t words = extent(descr);

	if ((descr & GC_DS_TAGS) == GC_DS_PER_OBJECT) {
		*++top = (struct GC_ms_entry){ entry.start, per_object_descr(entry.start, descr) };
	} else if (words == SIZE_MAX) {
		if (!procs[proc_index(descr)])
			lgc_die("object %p names mark procedure %u, which does not exist",
				entry.start, proc_index(descr));
		if (lgc_stage == KGC_STAGE_JUDGING)
			lk_rely_on(lgc_heap, KGC_RELIES_ON_MARK_PROCEDURES);
		top = procs[proc_index(descr)](entry.start, top, limit, proc_env(descr));
	} else if ((descr & GC_DS_TAGS) == GC_DS_LENGTH) {
		/* Single words are what a chain is followed by. */
		for (size_t i = 0; words <= FEW_WORDS && lgc_interior && i < words; i++)
			kgc_visit(lgc_visitor, (void *)entry.start[i]);
		if (words > FEW_WORDS || !lgc_interior)
			kgc_visit_range(lgc_visitor, entry.start, entry.start + words, 0);
	} else {
		for (size_t i = 0; i < words; i++)
			if (is_pointer(descr, i))
				kgc_visit(lgc_visitor, (void *)entry.start[i]);
	}
	return top;
}

void lgc_trace(struct kgc_visitor *visitor, void *object, GC_word descr)
{
	/* The pausing thread may be on a small fiber. */
	static struct GC_ms_entry stack[MARK_STACK_ENTRIES];
	struct GC_ms_entry *top = &stack[1];

	lgc_visitor = visitor;
	*top = (struct GC_ms_entry){ object, descr };
	while (top > stack)
		top = scan(*top, top - 1, &stack[MARK_STACK_ENTRIES]);
	lgc_visitor = NULL;
}

struct GC_ms_entry *GC_mark_and_push(void *object, struct GC_ms_entry *top,
				     struct GC_ms_entry *limit, void **source)
{
	if (likely(lgc_visitor))
		kgc_visit(lgc_visitor, object);
	else
		GC_set_mark_bit(object);
	return top;
}
