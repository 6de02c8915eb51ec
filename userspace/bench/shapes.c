// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Ordinary shapes of program, each of which leans on one part of a collector. Each is as large
 * as its scale says, and checks what it built.
 */
#include "lib/bench.h"
#include "lib/tree.h"
#include "lib/watch.h"

/* Second, so that they see GC_THREADS. */
#include <gc/gc_mark.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 64
#define PAGE 4096
#define STEPS_PER_TICK 256

struct cell {
	struct cell *next;
	uint64_t value;
};

static void *volatile sink, *volatile kept;
static uint64_t scale, random_state = 1;

static void garbage(uint64_t mib)
{
	for (uint64_t i = 0; i < mib * MIB / 64; i++)
		sink = GC_MALLOC(56);
}

static void **new_table(uint64_t count)
{
	return kept = bench_alloc(count * sizeof(void *));
}

static struct cell *cons(struct cell *next, uint64_t value)
{
	struct cell *cell = bench_alloc(sizeof(*cell) - 1);

	cell->next = next;
	*(uint32_t *)&cell->value = value;
	return cell;
}

static uint64_t sum_of(const struct cell *cell)
{
	uint64_t sum = 0;

	for (; cell; cell = cell->next)
		sum += (uint32_t)cell->value;
	return sum;
}

static void ignore(void *object, void *unused)
{
}

static uint64_t finalizers(void)
{
	uint64_t count = 30000 * scale, frees = 100 * scale;
	void **all = new_table(count);

	for (uint64_t i = 0; i < count; i++) {
		all[i] = bench_alloc(16);
		if (i >= frees)
			GC_register_finalizer_no_order(all[i], ignore, NULL, NULL, NULL);
	}
	for (uint64_t i = 0; i < frees; i++) {
		garbage(1);
		GC_FREE(all[i]);
		all[i] = NULL;
	}
	return count;
}

static uint64_t roots(void)
{
	uint64_t words = 6 * scale * MIB / sizeof(void *), sum = 0;
	struct cell **table = calloc(words, sizeof(void *));

	bench_check(table);
	GC_add_roots(table, table + words);
	for (uint64_t i = 0; i < words; i += 512)
		table[i] = cons(NULL, i);
	garbage(50 * scale);
	for (uint64_t i = 0; i < words; i += 512)
		sum += sum_of(table[i]);
	return sum;
}

static uint64_t large_objects(void)
{
	uint64_t count = 10000 * scale;
	void **all = new_table(count);

	for (uint64_t i = 0; i < count; i++) {
		all[i] = GC_MALLOC_ATOMIC(40000);
		bench_check(all[i]);
	}
	return count;
}

static uint64_t free_buffers(void)
{
	void **window = new_table(64);

	for (uint64_t i = 0; i < 20000 * scale; i++) {
		GC_FREE(window[i % 64]);
		window[i % 64] = GC_MALLOC_ATOMIC(MIB);
		*(char *)window[i % 64] = 1;
	}
	return 0;
}

static uint64_t free_sizes(void)
{
	void **window = new_table(1024);

	for (uint64_t i = 0; i < 100000 * scale; i++) {
		uint32_t at = bench_random(&random_state, 1024);
		uint32_t size = 16U << bench_random(&random_state, 13);

		GC_FREE(window[at]);
		window[at] = bench_alloc(size + bench_random(&random_state, size));
		*(char *)window[at] = 1;
	}
	return 0;
}

static struct GC_ms_entry *mark_next(GC_word *node, struct GC_ms_entry *top,
				     struct GC_ms_entry *end, GC_word unused)
{
	return GC_MARK_AND_PUSH((void *)*node, top, end, (void **)node);
}

static uint64_t mark_procedure(void)
{
	int kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_next), 0), 0, 1);

	for (uint64_t i = 0; i < 100000 * scale; i++) {
		struct cell *cell = GC_generic_malloc(sizeof(*cell), kind);

		*cell = (struct cell){ kept, i };
		kept = cell;
	}
	garbage(25 * scale);
	return sum_of(kept);
}

/* Each object has a descriptor of its own, as in a runtime with vtables. */
static uint64_t descriptors(void)
{
	int kind = GC_new_kind(GC_new_free_list(), 16 | GC_DS_PER_OBJECT, 0, 1);
	uint64_t count = 100000 * scale, sum = 0;
	void **all = new_table(count);

	for (uint64_t i = 0; i < count; i++) {
		GC_word *object = GC_generic_malloc(32, kind);

		object[2] = 8 | GC_DS_LENGTH;
		object[0] = (GC_word)cons(NULL, i);
		all[i] = object;
	}
	garbage(50 * scale);
	for (uint64_t i = 0; i < count; i++)
		sum += sum_of(all[i]);
	return sum;
}

static uint64_t list(void)
{
	for (uint64_t i = 0; i < 2000000 * scale; i++)
		kept = cons(kept, i);
	return sum_of(kept);
}

static uint64_t queue(void)
{
	struct cell *head = cons(NULL, 0), *tail = head;
	uint64_t length = 100000 * scale;

	for (uint64_t i = 1; i < 30 * length; i++) {
		tail = tail->next = cons(NULL, i);
		if (i >= length) {
			struct cell *done = head;

			head = head->next;
			done->next = NULL;
		}
	}
	return sum_of(head);
}

static uint64_t graph(void)
{
	uint64_t count = 100000 * scale;
	void **nodes = new_table(count);

	for (uint64_t i = 0; i < 6 * count; i++) {
		void **node = bench_alloc(5 * sizeof(void *)), **old = nodes[i % count];

		for (int edge = 0; edge < 4; edge++)
			node[edge] = nodes[bench_random(&random_state, count)];
		/* Otherwise the whole history would stay reachable. */
		if (old)
			memset(old, 0, 4 * sizeof(void *));
		nodes[i % count] = node;
	}
	return count;
}

static uint64_t vectors(void)
{
	uint64_t sum = 0;

	for (int round = 0; round < 8; round++) {
		struct cell **vector = NULL;
		uint64_t room = 0, count = 200000 * scale;

		for (uint64_t i = 0; i < count; i++) {
			if (i == room) {
				room += room / 2 + 4;
				vector = GC_REALLOC(vector, room * sizeof(void *));
			}
			vector[i] = cons(NULL, i);
		}
		for (uint64_t i = 0; i < count; i++)
			sum += sum_of(vector[i]);
	}
	return sum;
}

/* By copying, as with immutable strings. */
static uint64_t strings(void)
{
	uint64_t sum = 0;

	for (uint64_t round = 0; round < 10 * scale; round++) {
		char *text = NULL;

		for (size_t length = 0; length < 80000; length += 40) {
			char *longer = GC_MALLOC_ATOMIC(length + 40);

			memset(mempcpy(longer, text ?: "", length), 'x', 40);
			text = longer;
		}
		sum += text[round];
	}
	return sum;
}

static void *churn(void *result)
{
	struct cell *recent = NULL;

	for (uint64_t i = 0; i < 100000 * scale; i++)
		recent = cons(i % 1000 ? recent : NULL, i);
	*(uint64_t *)result = sum_of(recent);
	return NULL;
}

static uint64_t threads(void)
{
	uint64_t results[THREADS], sum = 0;
	pthread_t ids[THREADS];

	for (int i = 0; i < THREADS; i++)
		bench_check(!pthread_create(&ids[i], NULL, churn, &results[i]));
	for (int i = 0; i < THREADS; i++) {
		bench_check(!pthread_join(ids[i], NULL));
		sum += results[i];
	}
	return sum;
}

static uint64_t page_growth(void)
{
	uint64_t per_page = PAGE / sizeof(void *), count = 200 * scale * per_page, sum = 0;
	struct cell **vector = NULL;

	for (uint64_t i = 0; i < count; i++) {
		if (i % per_page == 0)
			vector = GC_REALLOC(vector, (i + per_page) * sizeof(void *));
		vector[i] = i % 16 ? vector[i - 1] : cons(NULL, i);
	}
	for (uint64_t i = 0; i < count; i++)
		sum += sum_of(vector[i]);
	return sum;
}

static void *buffer(size_t bytes, uint64_t first_word)
{
	uint64_t *words = GC_MALLOC_ATOMIC(bytes);

	bench_check(words);
	*words = first_word;
	return words;
}

/* Buffers that are sized for the worst case, among small objects. Only their first bytes are used. */
static uint64_t unwritten(void)
{
	uint64_t slots = 25 * scale, sum = 0;
	void **window = new_table(21 * slots);

	for (uint64_t i = 0; i < 40 * slots; i++) {
		window[i % slots] = buffer(MIB / 16 + bench_random(&random_state, MIB), i);
		window[slots + i % (20 * slots)] = buffer(30000, i);
		for (int j = 0; j < 500; j++)
			sink = cons(NULL, j);
	}
	for (uint64_t i = 0; i < 21 * slots; i++)
		sum += *(uint64_t *)window[i];
	return sum;
}

/* It is filled in order, and then written at random. */
static uint64_t huge_array(void)
{
	uint64_t count = 800000 * scale, sum = 0;
	void **array = new_table(count);
	struct watch watch;

	watch_start(&watch);
	for (uint64_t i = 0; i < 2 * count; i++) {
		struct cell *cell = cons(NULL, i);

		if (i < count)
			array[i] = cell;
		else if (i % 64 == 0)
			array[bench_random(&random_state, count)] = cell;
		if (i % STEPS_PER_TICK == 0)
			watch_tick(&watch);
	}
	watch_put(&watch);
	for (uint64_t i = 0; i < count; i++)
		sum += sum_of(array[i]);
	return sum;
}

/* It keeps half of the trees that it builds. */
static uint64_t lone_builder(void)
{
	uint64_t count = grove_size(25 * scale * MIB), sum = 0;
	void **trees = new_table(count);
	struct watch watch;

	watch_start(&watch);
	for (uint64_t i = 0; i < count; i++) {
		sink = tree_build(GROVE_LEVELS, i);
		trees[i] = tree_build(GROVE_LEVELS, i);
		if (i % (STEPS_PER_TICK / 16) == 0)
			watch_tick(&watch);
	}
	watch_put(&watch);
	for (uint64_t i = 0; i < count; i++)
		sum += tree_check(trees[i], GROVE_LEVELS, i);
	return sum;
}

static void *errand(void *list)
{
	for (int i = 0; i < 10; i++) {
		list = cons(list, i);
		sink = GC_MALLOC_ATOMIC(20 * i);
	}
	return list;
}

static uint64_t short_threads(void)
{
	uint64_t sum = 0;

	for (uint64_t i = 0; i < 1000 * scale; i++) {
		pthread_t id;
		void *list;

		bench_check(!pthread_create(&id, NULL, errand, cons(NULL, i)));
		bench_check(!pthread_join(id, &list));
		sum += sum_of(list);
	}
	return sum;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		uint64_t (*run)(void);
	} shapes[] = {
		{ "finalizers", finalizers },
		{ "roots", roots },
		{ "large-objects", large_objects },
		{ "free-buffers", free_buffers },
		{ "free-sizes", free_sizes },
		{ "mark-procedure", mark_procedure },
		{ "descriptors", descriptors },
		{ "list", list },
		{ "queue", queue },
		{ "graph", graph },
		{ "vectors", vectors },
		{ "strings", strings },
		{ "threads", threads },
		{ "page-growth", page_growth },
		{ "unwritten", unwritten },
		{ "huge-array", huge_array },
		{ "lone-builder", lone_builder },
		{ "short-threads", short_threads },
	};

	bench_init_alone(argc, argv, "SHAPE [SCALE]");
	scale = bench_argument(2, 1);
	for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (!strcmp(argv[1], shapes[i].name)) {
			if (shapes[i].run != lone_builder)
				GC_start_mark_threads();
			bench_put("checksum", shapes[i].run());
			return bench_finish();
		}
	}
	bench_fail("there is such a shape");
}
