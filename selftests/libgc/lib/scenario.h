/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A scenario is a test's body in a process of its own, which may hang, clone or confine itself.
 * Its standard error is a file that it can read back without opening anything.
 */
#ifndef SELFTESTS_LIBGC_SCENARIO_H
#define SELFTESTS_LIBGC_SCENARIO_H

#include "client.h"

/* Tests whose body is a scenario: it uses CHECK(), may hang, and can read its standard error. */
#define SCENARIO(name) SCENARIO_IF(name, true, "")
#define SCENARIO_IF(name, condition, excuse) DEFINE_SCENARIO(TEST(name), name, condition, excuse)
#define SCENARIO_F(fixture, name) DEFINE_SCENARIO(TEST_F(fixture, name), name, true, "")
#define DEFINE_SCENARIO(test, name, condition, excuse)   \
	static void name##_body(void);                   \
	test                                             \
	{                                                \
		if (!(condition))                        \
			SKIP(return, "%s", excuse);      \
		EXPECT_EQ(0, scenario_run(name##_body)); \
	}                                                \
	static void name##_body(void)

/* Returns reap() of the scenario, which is killed if it hangs. A failure shows its last output. */
int scenario_run(void (*body)(void));

/* False under Boehm's own library, against which the tests can be checked with LD_PRELOAD. */
bool running_on_kgc(void);
bool running_in_guest(void);
/* Whether a process that is not confined gets dirty bits. */
bool machine_tracks_writes(void);

/* Call before the heap exists: logs each pause to standard error, and makes pauses frequent. */
void transcript_log_pauses(void);
/* The next two look only at what any process has written since this one's last call of this. */
void transcript_skip(void);
int transcript_count(const char *text);
/* The least number that stands before @text, or LONG_MAX. */
long transcript_least(const char *text);

/* A semaphore at 0 that children share. */
sem_t *baton_new(void);
/* Returns once that thread of this process sleeps in the kernel. */
void await_sleep_of(pid_t tid);

/*
 * ledger.c: A scenario's evidence that its heap works: an old table of young, stamped entries, which only
 * dirty bits tell of. The functions end the scenario when they find damage.
 */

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
