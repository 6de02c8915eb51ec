/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A scenario's evidence that its heap works: an old table of young, stamped entries, which only
 * dirty bits tell of. The functions end the scenario when they find damage.
 */
#ifndef SELFTESTS_LIBGC_LEDGER_H
#define SELFTESTS_LIBGC_LEDGER_H

#include <stdbool.h>
#include <stddef.h>

/* The size of an entry, and of the garbage that would overwrite a lost one. */
#define LEDGER_ENTRY 56

/* Makes the table without a pause. ledger_age() makes it old, and its entries young again. */
void ledger_open(void);
void ledger_age(void);
/* Replaces every entry by a new one with a stamp that no other process uses. */
void ledger_rewrite(void);
void ledger_check(void);
/* Makes garbage until that many collections have started by themselves. */
void ledger_churn(unsigned int collections);
/* Checks that the present entries, and then new ones, outlast several pauses. */
void ledger_exercise(void);
/* Whether the transcript has a young pause that left the clean pages of the table alone. */
bool ledger_was_tracked(void);

/* A list of @bytes that keeps a marker busy, since no two workers can share it. */
void ledger_add_history(size_t bytes);
void ledger_check_history(void);

#endif
