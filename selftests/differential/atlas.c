// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "subject.h"

/* No address has this bit. */
#define NO_POINTER (1ULL << 62)

static struct stretch sheets[NR_SHEETS];
/* Pointers into their middles may not be enough. */
static void *volatile objects[NR_SHEETS];

const struct stretch *atlas_sheet(unsigned int index)
{
	static const size_t sizes[NR_SHEETS] = { 256 * KIB, 256 * KIB, 512 * KIB, 2304 * KIB };
	struct stretch *sheet = &sheets[index];
	size_t size = sizes[index], page = getpagesize();

	if (sheet->words)
		return sheet;
	sheet->scanned = index % 2;
	objects[index] = sheet->scanned ? GC_malloc(size + page) : GC_malloc_atomic(size + page);
	expect(objects[index], "no memory for a sheet");
	sheet->words = (uint64_t *)(((uintptr_t)objects[index] + page - 1) & -page);
	sheet->copy = anonymous(size);
	sheet->nr_words = size / sizeof(uint64_t);
	stretch_redraw(sheet, &(struct dice){ index }, true);
	return sheet;
}

struct stretch atlas_pick(struct dice *dice, bool may_be_scanned)
{
	const struct stretch *sheet = atlas_sheet(may_be_scanned ? roll(dice, NR_SHEETS) :
								   2 * roll(dice, NR_SHEETS / 2));
	size_t inner = sheet->nr_words / page_words() - 2;
	size_t pages = 1 + roll(dice, one_in(dice, 4) ? inner : 2);
	size_t first = (1 + roll(dice, inner - pages + 1)) * page_words();

	return (struct stretch){ sheet->words + first, sheet->copy + first, pages * page_words(),
				 sheet->scanned };
}

void stretch_redraw(const struct stretch *stretch, struct dice *dice, bool store)
{
	uint64_t word = roll_word(dice);

	for (size_t i = 0; i < stretch->nr_words; i++)
		stretch->copy[i] = (word += 0x9e3779b97f4a7c15) | NO_POINTER;
	if (store)
		memcpy(stretch->words, stretch->copy, stretch_bytes(stretch));
}

void stretch_check(const struct stretch *stretch)
{
	for (size_t i = 0; i < stretch->nr_words; i++)
		expect(stretch->words[i] == stretch->copy[i], "%p holds %#lx and not %#lx",
		       &stretch->words[i], stretch->words[i], stretch->copy[i]);
}

void atlas_check(const char *step)
{
	uint64_t digest = 0;

	for (const struct stretch *sheet = sheets; sheet < sheets + NR_SHEETS; sheet++) {
		stretch_check(sheet);
		for (size_t i = 0; i < sheet->nr_words; i++)
			digest = digest * 31 + sheet->words[i];
	}
	if (digest)
		note("= %016lx after %s", digest, step);
}
