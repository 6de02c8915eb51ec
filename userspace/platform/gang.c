// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The gang. Its threads are all donated, if only by the library itself. */
#include "platform/os.h"

#include <limits.h>
#include <sched.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

/* An offer is one word, so that a helper takes an id and is counted as busy in a single step. */
#define ONE_TAKEN (1ULL << 0)
#define ONE_WANTED (1ULL << 8)
#define ONE_BUSY (1ULL << 16)
#define ONE_SERIAL (1ULL << 24)
#define FIELD(offer, one) ((unsigned int)((offer) / (one)&0xff))
#define SERIAL(offer) ((offer) / ONE_SERIAL)

/* About what a sleep and a wake-up would cost. */
#define SPIN_NS 50000
#define SPIN_ROUNDS 64
#define YIELD_ROUNDS 192
#define BRIEF_ROUNDS 208
#define FINISH_ROUNDS 128

_Static_assert(KGC_MAX_WORKERS < 0xff, "an offer's fields are bytes");

static unsigned int load(const unsigned int *word)
{
	return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

static void ring(struct lk_gang *gang, int count)
{
	lk_add(&gang->bell, 1);
	if (load(&gang->sleepers))
		lk_futex_wake(&gang->bell, count);
}

void kgc_os_gang_start(struct kgc_os *os, struct kgc_gang_job *job)
{
	struct lk_gang *gang = &os->gang;
	uint64_t serial = SERIAL(lk_load(&gang->offer)) + 1;

	/* It goes on when the program does, which can then pin pages. */
	if (job->background)
		lk_store(&os->pins.excluded, false);
	gang->job = job;
	lk_store_release(&gang->offer, serial * ONE_SERIAL + job->helpers * ONE_WANTED);
	if (job->helpers)
		ring(gang, (int)job->helpers);
}

static bool busy(struct lk_gang *gang)
{
	return FIELD(__atomic_load_n(&gang->offer, __ATOMIC_SEQ_CST), ONE_BUSY);
}

void kgc_os_gang_finish(struct kgc_os *os)
{
	struct lk_gang *gang = &os->gang;

	__atomic_and_fetch(&gang->offer, ~(0xff * ONE_WANTED), __ATOMIC_SEQ_CST);
	for (unsigned int round = 0; round < FINISH_ROUNDS; round++) {
		if (!busy(gang))
			return;
		kgc_os_relax(round);
	}

	__atomic_store_n(&gang->awaited, true, __ATOMIC_SEQ_CST);
	for (unsigned int seen = load(&gang->departures); busy(gang);
	     seen = load(&gang->departures))
		lk_futex_wait(&gang->departures, seen, 0);
	lk_store(&gang->awaited, false);
}

/* Takes a place in the job on offer, unless that is job @served, and does the work. */
static bool serve(struct lk_gang *gang, uint64_t *served)
{
	uint64_t offer = lk_load(&gang->offer);

	do {
		if (SERIAL(offer) == *served || FIELD(offer, ONE_TAKEN) >= FIELD(offer, ONE_WANTED))
			return false;
	} while (!lk_cas(&gang->offer, &offer, offer + ONE_TAKEN + ONE_BUSY));

	*served = SERIAL(offer);
	gang->job->run(gang->job, FIELD(offer, ONE_TAKEN) + 1);

	lk_add(&gang->offer, -ONE_BUSY);
	lk_add(&gang->departures, 1);
	if (__atomic_load_n(&gang->awaited, __ATOMIC_SEQ_CST))
		lk_futex_wake(&gang->departures, 1);
	return true;
}

static void wait_for_bell(struct lk_gang *gang, unsigned int rung)
{
	uint64_t deadline = lk_now_ns() + SPIN_NS;

	while (lk_load(&gang->in_pause) && lk_now_ns() < deadline) {
		if (load(&gang->bell) != rung)
			return;
		lk_cpu_relax();
	}
	lk_add(&gang->sleepers, 1);
	lk_futex_wait(&gang->bell, rung, 0);
	lk_add(&gang->sleepers, -1);
}

void lk_gang_work(struct lk_gang *gang)
{
	unsigned int dismissals = load(&gang->dismissals);
	uint64_t served = 0;

	lk_add(&gang->members, 1);
	for (;;) {
		unsigned int rung = load(&gang->bell);

		if (load(&gang->dismissals) != dismissals)
			break;
		if (!serve(gang, &served))
			wait_for_bell(gang, rung);
	}
	lk_add(&gang->members, -1);
}

bool kgc_os_gang_is_empty(struct kgc_os *os)
{
	return !load(&os->gang.members);
}

void lk_gang_dismiss(struct lk_gang *gang)
{
	lk_add(&gang->dismissals, 1);
	ring(gang, INT_MAX);
}

void kgc_os_relax(unsigned int round)
{
	if (round < SPIN_ROUNDS)
		lk_cpu_relax();
	else if (round < YIELD_ROUNDS)
		sched_yield();
	else
		lk_sleep_us(round < BRIEF_ROUNDS ? 20 : 200);
}

bool kgc_os_killed(void)
{
	return false;
}

void kgc_os_filter(struct kgc_filter *filter)
{
#ifdef __x86_64__
	if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI1))
		return kgc_filter_scalar(filter);
#endif
	kgc_filter_vector(filter);
}
