/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What every benchmark needs: arguments, a clock, checks, and one line of JSON as its result. */
#ifndef BENCH_H
#define BENCH_H

#define GC_THREADS
#include <gc/gc.h>
#include <stdbool.h>
#include <stdint.h>

#define MIB (1UL << 20)

void bench_init(int argc, char **argv, const char *usage);
/* The same without asking for marker threads, as in a program that has never heard of threads. */
void bench_init_alone(int argc, char **argv, const char *usage);
uint64_t bench_argument(int position, uint64_t fallback);
uint64_t bench_live_bytes(uint64_t fallback_mib);
void *bench_alloc(size_t bytes);
uint64_t bench_now(void);
_Noreturn void bench_fail(const char *what);

/* Fields of the result. bench_finish() ends the line, and returns the exit status. */
void bench_put(const char *name, uint64_t value);
void bench_put_list(const char *name, const uint64_t *values, size_t count);
int bench_finish(void);

#define bench_check(condition) ((condition) ? (void)0 : bench_fail(#condition))

/* A number below @limit, from a 64-bit linear congruential generator's better half. */
static inline uint32_t bench_random(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 32) * limit >> 32;
}

#endif
