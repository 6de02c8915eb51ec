// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Events that protect, advise on and pin a part of an object. A protection or an advice may be
 * refused. One that is taken must do what it does to ordinary memory, as libgc's run confirms.
 */
#include <time.h>

#include "lib/uring.h"
#include "events.h"

#define PINNED_TREES 16

/* The call reads the set before it refuses the operation. */
static bool is_readable(const uint64_t *word)
{
	return syscall(SYS_rt_sigprocmask, -1, word, NULL, sizeof(*word)) && errno != EFAULT;
}

static bool is_writable(uint64_t *words)
{
	uint64_t before[2];
	bool writable;

	if (!is_readable(words))
		return false;
	memcpy(before, words, sizeof(before));
	writable = !syscall(SYS_clock_gettime, CLOCK_MONOTONIC, words);
	if (writable)
		memcpy(words, before, sizeof(before));
	return writable;
}

static void expect_access(uint64_t *words, int protection)
{
	expect(is_readable(words) == !!(protection & PROT_READ) &&
		       is_writable(words) == !!(protection & PROT_WRITE),
	       "%p does not have the protection %d", words, protection);
}

static void expect_protection(const struct stretch *stretch, int protection)
{
	uint64_t *end = stretch->words + stretch->nr_words;

	expect_access(stretch->words - 2, PROT_READ | PROT_WRITE);
	expect_access(stretch->words, protection);
	expect_access(end - 2, protection);
	expect_access(end, PROT_READ | PROT_WRITE);
	if (protection & PROT_READ)
		stretch_check(stretch);
#ifdef __x86_64__
	if (protection & PROT_EXEC) {
		*stretch->words = 0xc3;
		((void (*)(void))stretch->words)();
		*stretch->words = *stretch->copy;
	}
#endif
}

/* Runs @check in a child, before and after that has collected. */
static void check_in_child(void (*check)(const struct stretch *stretch, int how),
			   const struct stretch *stretch, int how)
{
	pid_t child;

	if (facts & NO_CLONE)
		return;
	child = child_fork();
	if (!child) {
		check(stretch, how);
		grove_tend(main_grove, MIB);
		GC_gcollect();
		check(stretch, how);
		_exit(0);
	}
	child_await(child);
}

void event_protect(struct dice *dice)
{
	static const int protections[] = { PROT_NONE, PROT_READ,
					   PROT_READ | PROT_WRITE | PROT_EXEC };
	int protection = *pick(dice, protections);
	struct stretch stretch = atlas_pick(dice, protection != PROT_NONE);

	note("  %zu KiB get the protection %d", stretch_bytes(&stretch) / KIB, protection);
	if (mprotect(stretch.words, stretch_bytes(&stretch), protection)) {
		note("  refused: %m");
		protection = PROT_READ | PROT_WRITE;
	}
	expect_protection(&stretch, protection);
	check_in_child(expect_protection, &stretch, protection);
	grove_prove(main_grove);
	expect_protection(&stretch, protection);

	must(mprotect(stretch.words, stretch_bytes(&stretch), PROT_READ | PROT_WRITE));
	expect_protection(&stretch, PROT_READ | PROT_WRITE);
	stretch_redraw(&stretch, dice, true);
}

enum effect {
	KEPT,
	ZEROED,
	/* Page by page. */
	KEPT_OR_ZEROED,
	UNMAPPED,
	/* Ordinary memory refuses it. */
	IMPOSSIBLE,
};

#define ADVICE(advice, ...)                                    \
	{                                                      \
		.name = #advice, .number = advice, __VA_ARGS__ \
	}

static const struct advice {
	const char *name;
	int number, undone_by;
	enum effect here, in_child;
} advices[] = {
	ADVICE(MADV_DONTNEED, .here = ZEROED, .in_child = ZEROED),
	ADVICE(MADV_FREE, .here = KEPT_OR_ZEROED, .in_child = KEPT_OR_ZEROED),
	ADVICE(MADV_REMOVE, .here = IMPOSSIBLE),
	ADVICE(MADV_WIPEONFORK, .undone_by = MADV_KEEPONFORK, .in_child = ZEROED),
	ADVICE(MADV_DONTFORK, .undone_by = MADV_DOFORK, .in_child = UNMAPPED),
	ADVICE(MADV_KEEPONFORK),
	ADVICE(MADV_DONTDUMP, .undone_by = MADV_DODUMP),
	ADVICE(MADV_PAGEOUT),
	ADVICE(MADV_WILLNEED),
	ADVICE(MADV_POPULATE_WRITE),
	ADVICE(MADV_HUGEPAGE, .undone_by = MADV_NOHUGEPAGE),
};

static void expect_effect(const struct stretch *stretch, int effect)
{
	expect(effect != IMPOSSIBLE, "ordinary memory refuses that advice");
	expect(stretch->words[-1] == stretch->copy[-1] &&
		       stretch->words[stretch->nr_words] == stretch->copy[stretch->nr_words],
	       "the advice reached the pages beside %p", stretch->words);
	if (effect == UNMAPPED) {
		expect(!is_readable(stretch->words), "%p is mapped", stretch->words);
		return;
	}
	for (size_t i = 0; i < stretch->nr_words; i++) {
		uint64_t word = stretch->words[i];

		expect((effect != ZEROED && word == stretch->copy[i]) || (effect != KEPT && !word),
		       "%p holds %#lx after the advice", &stretch->words[i], word);
	}
}

/* Writes to such pages must still be noticed. */
static void keep_tree_in(const struct stretch *stretch, struct dice *dice)
{
	struct ref *ref = (struct ref *)stretch->words;

	tree_grow(ref, 1, dice);
	grove_prove(main_grove);
	tree_drop(ref, dice);
}

void event_advise(struct dice *dice)
{
	static const struct advice refused;
	const struct advice *advice = pick(dice, advices);
	struct stretch stretch = atlas_pick(dice, advice->in_child != UNMAPPED);

	note("  %s on %zu KiB", advice->name, stretch_bytes(&stretch) / KIB);
	if (madvise(stretch.words, stretch_bytes(&stretch), advice->number)) {
		note("  refused: %m");
		advice = &refused;
	}
	expect_effect(&stretch, advice->here);
	check_in_child(expect_effect, &stretch, advice->in_child);
	grove_tend(main_grove, 16 * MIB);
	expect_effect(&stretch, advice->here);
	if (stretch.scanned)
		keep_tree_in(&stretch, dice);

	/* Where only the undoing is refused, the advice must have had nothing to undo. */
	if (advice->undone_by && madvise(stretch.words, stretch_bytes(&stretch), advice->undone_by))
		note("  its undoing is refused: %m");
	stretch_redraw(&stretch, dice, true);
	if (advice->undone_by)
		check_in_child(expect_effect, &stretch, KEPT);
}

/* Returns false where ordinary memory cannot be pinned, or, as before Linux 6.5, only that can. */
static bool pin(struct uring *ring, const struct stretch *stretch)
{
	size_t size = getpagesize();

	if (uring_create(ring) && uring_start(ring) && uring_pin(ring, stretch->copy, size)) {
		if (uring_unpin(ring) && uring_pin(ring, stretch->words, size))
			return true;
		expect(errno == EOPNOTSUPP, "the heap cannot be pinned: %m");
	}
	note("  refused: %m");
	return false;
}

static void deliver(struct uring *ring, void *to, const void *from, size_t size)
{
	if (ring)
		expect(uring_deliver(ring, to, from, size), "nothing came through the ring: %m");
	else
		memcpy(to, from, size);
}

static void deliver_tree(struct uring *ring, struct ref *to, struct dice *dice)
{
	struct ref tree;

	tree_grow(&tree, 1, dice);
	deliver(ring, to, &tree, sizeof(tree));
}

/* A child that lives meanwhile has its heap on loan, and must see none of what arrives. */
void event_pin(struct dice *dice)
{
	bool with_child = one_in(dice, 2) && !(facts & NO_CLONE), unpin_early = one_in(dice, 2);
	struct stretch stretch = atlas_pick(dice, true);
	struct ref *trees = (struct ref *)stretch.words;
	int nr_trees = stretch.scanned ? PINNED_TREES : 0;
	struct uring storage, *ring = &storage;
	struct sleeper sleeper;

	stretch.nr_words = page_words();
	note("  for %d trees, with%s a child", nr_trees, with_child ? "" : "out");
	if (with_child && !sleeper_fork(&sleeper)) {
		stretch_check(&stretch);
		_exit(0);
	}
	if (!pin(ring, &stretch))
		ring = NULL;
	/* Until the page is old, and has been found clean. */
	for (int pauses = 0; pauses < 7; pauses++)
		grove_tend(main_grove, 16 * MIB);

	stretch_redraw(&stretch, dice, false);
	deliver(ring, stretch.words, stretch.copy, stretch_bytes(&stretch));
	stretch_check(&stretch);
	for (int i = 0; i < nr_trees; i++)
		deliver_tree(ring, &trees[i], dice);
	if (unpin_early)
		uring_close(&storage);
	grove_prove(main_grove);
	for (int i = 0; i < nr_trees; i++)
		tree_drop(&trees[i], dice);
	if (!unpin_early)
		uring_close(&storage);
	stretch_redraw(&stretch, dice, true);
	if (with_child)
		sleeper_finish(&sleeper);
}
