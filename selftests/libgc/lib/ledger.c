// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "scenario.h"

#include <sys/random.h>

#define PAGE_SLOTS (4 * KIB / sizeof(void *))
#define PAGES 48
/* The entries are on the first pages. The others stay clean. */
#define ENTRIES 256
#define STRIDE 8
#define WORDS (LEDGER_ENTRY / sizeof(GC_word))

struct record {
	struct record *older;
	GC_word number;
};

static GC_word **volatile table;
static GC_word stamp;
static struct record *history;
static GC_word nr_records;

void ledger_open(void)
{
	GC_INIT();
	GC_disable();
	table = GC_malloc(PAGES * PAGE_SLOTS * sizeof(*table));
	CHECK(table);
	for (int page = 0; page < PAGES; page++)
		table[page * PAGE_SLOTS + 1] = (GC_word *)table;
	ledger_rewrite();
	GC_enable();
}

void ledger_age(void)
{
	ledger_churn(4);
	ledger_rewrite();
}

void ledger_rewrite(void)
{
	CHECK(getrandom(&stamp, sizeof(stamp), GRND_INSECURE) == sizeof(stamp));
	for (int i = 0; i < ENTRIES; i++) {
		GC_word *entry = GC_malloc(LEDGER_ENTRY);

		CHECK(entry);
		for (size_t word = 0; word < WORDS; word++)
			entry[word] = stamp + i;
		table[i * STRIDE] = entry;
	}
}

void ledger_check(void)
{
	int damaged_words = 0;

	for (int i = 0; i < ENTRIES; i++)
		for (size_t word = 0; word < WORDS; word++)
			damaged_words += table[i * STRIDE][word] != stamp + i;
	CHECK_OP(damaged_words, ==, 0);
}

void ledger_churn(unsigned int collections)
{
	GC_word goal = GC_get_gc_no() + collections;

	while (GC_get_gc_no() < goal) {
		GC_word *fresh = GC_malloc(LEDGER_ENTRY);

		CHECK(fresh && !fresh[0] && !fresh[WORDS - 1]);
		memset(fresh, 0xa5, LEDGER_ENTRY);
	}
}

void ledger_exercise(void)
{
	ledger_churn(3);
	ledger_check();
	ledger_rewrite();
	ledger_churn(3);
	ledger_check();
}

bool ledger_was_tracked(void)
{
	return transcript_count(" young (") && !transcript_count("writes-untracked") &&
	       transcript_least(" dirty cards") < PAGES / 2;
}

void ledger_add_history(size_t bytes)
{
	GC_disable();
	for (size_t size = 0; size < bytes; size += 2 * sizeof(*history)) {
		struct record *record = GC_malloc(sizeof(*record));

		CHECK(record);
		*record = (struct record){ history, ++nr_records };
		history = record;
	}
	GC_enable();
}

void ledger_check_history(void)
{
	GC_word missing = nr_records;

	for (struct record *at = history; at && at->number == missing; at = at->older)
		missing--;
	CHECK_OP(missing, ==, 0);
}
