// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "bench.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static char **arguments;
static int nr_arguments;
static const char *synopsis;
static char separator = '{';

static _Noreturn void fail_usage(void)
{
	errx(2, "usage: %s %s", arguments[0], synopsis);
}

void bench_init_alone(int argc, char **argv, const char *usage)
{
	arguments = argv;
	nr_arguments = argc;
	synopsis = usage;

	GC_INIT();
}

void bench_init(int argc, char **argv, const char *usage)
{
	bench_init_alone(argc, argv, usage);
	/* Otherwise libgc marks alone until the program creates a thread. */
	GC_start_mark_threads();
}

uint64_t bench_argument(int position, uint64_t fallback)
{
	uint64_t value;
	char *end;

	if (position >= nr_arguments)
		return fallback;
	value = strtoull(arguments[position], &end, 10);
	if (*end || end == arguments[position] || value > UINT32_MAX)
		fail_usage();
	return value;
}

uint64_t bench_live_bytes(uint64_t fallback_mib)
{
	uint64_t mib = bench_argument(1, fallback_mib);

	if (!mib || mib > 65536)
		fail_usage();
	return mib * MIB;
}

void *bench_alloc(size_t bytes)
{
	void *object = GC_MALLOC(bytes);

	bench_check(object);
	return object;
}

uint64_t bench_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void bench_fail(const char *what)
{
	errx(1, "check failed: %s", what);
}

static void put_name(const char *name)
{
	printf("%c\"%s\":", separator, name);
	separator = ',';
}

void bench_put(const char *name, uint64_t value)
{
	put_name(name);
	printf("%" PRIu64, value);
}

void bench_put_list(const char *name, const uint64_t *values, size_t count)
{
	put_name(name);
	putchar('[');
	for (size_t i = 0; i < count; i++)
		printf("%s%" PRIu64, i ? "," : "", values[i]);
	putchar(']');
}

int bench_finish(void)
{
	bench_put("collections", GC_get_gc_no());
	bench_put("heap_bytes", GC_get_heap_size());
	puts("}");
	return fflush(stdout) ? 1 : 0;
}
