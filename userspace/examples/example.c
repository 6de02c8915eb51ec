// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * kgc-example: the memory manager of a tiny Lisp, which checks its own results.
 *
 * It is precise. Every value that must outlast an allocation is on the VM's stack, so the same code
 * runs on a heap that moves objects.
 */
#include <kgc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A value is NULL, a pointer, or an integer with its low bit set. */
#define INTEGER(n) ((void *)((uintptr_t)(n) << 1 | 1))
#define INTEGER_OF(value) ((uintptr_t)(value) >> 1)

struct pair {
	void *car;
	void *cdr;
};

static struct kgc_heap *heap;
static struct kgc_thread *thread;
static int pair_kind, vector_kind, weak_kind;
static void *stack[256], **top = stack;

static void check(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "kgc-example: %s failed (last error: %s)\n", what, kgc_error());
	exit(1);
}

static void visit_stack(struct kgc_visitor *visitor, void *data)
{
	kgc_visit_range(visitor, stack, top, KGC_RANGE_PRECISE);
}

static int add_kind(const struct kgc_layout *layout)
{
	int kind = kgc_add_kind(heap, layout);

	check(kind >= 0, "adding a kind");
	return kind;
}

static void start(unsigned int flags)
{
	const struct kgc_layout pair = {
		.scan = KGC_SCAN_LAYOUT,
		.fixed_words = 2,
		.fixed = { 0x3 },
		.tag_mask = 1,
	};
	const struct kgc_layout vector = {
		.scan = KGC_SCAN_LAYOUT,
		.element_words = 1,
		.element = 0x1,
		.tag_mask = 1,
	};
	const struct kgc_layout weak = { .scan = KGC_SCAN_REFERENCE, .ref_type = KGC_REF_WEAK };

	heap = kgc_heap_create(&(struct kgc_config){ .flags = flags, .root_tag_mask = 1 });
	check(heap, "creating the heap");
	thread = kgc_attach(heap, KGC_THREAD_PRECISE);
	check(thread, "attaching");
	check(!kgc_heap_set(heap, KGC_OPT_UNLOADING, 1), "enabling unloading");
	kgc_on_roots(heap, visit_stack, NULL);
	pair_kind = add_kind(&pair);
	vector_kind = add_kind(&vector);
	weak_kind = add_kind(&weak);
}

static void push(void *value)
{
	*top++ = value;
}

static void *push_new(int kind, size_t size)
{
	void *object = kgc_alloc(thread, kind, size);

	check(object, "allocating");
	push(object);
	return object;
}

/* Replaces the top two values with their pair. They are read after the allocation may move them. */
static void cons(void)
{
	struct pair *pair = push_new(pair_kind, sizeof(*pair));

	top -= 3;
	*pair = (struct pair){ top[0], top[1] };
	push(pair);
}

static void collect(void)
{
	check(!kgc_collect(thread, KGC_PAUSE_FULL, 0), "collecting");
}

static void push_tree(int depth, uintptr_t leaf)
{
	if (!depth) {
		push(INTEGER(leaf));
		return;
	}
	push_tree(depth - 1, leaf);
	push_tree(depth - 1, leaf);
	cons();
}

static uintptr_t sum(const struct pair *tree)
{
	return (uintptr_t)tree & 1 ? INTEGER_OF(tree) : sum(tree->car) + sum(tree->cdr);
}

/* The table grows old, and plain stores put young trees in it. */
static void run_cache(void)
{
	enum {
		ENTRIES = 1000,
		DEPTH = 6,
		REQUESTS = 30 * ENTRIES
	};
	void ***table = (void ***)top;

	push_new(vector_kind, ENTRIES * sizeof(void *));
	for (uintptr_t request = 0; request < REQUESTS; request++) {
		uintptr_t entry = request * 7 % ENTRIES;

		if (request >= ENTRIES)
			check(sum((*table)[entry]) == (request - ENTRIES) << DEPTH, "the cache");
		push_tree(DEPTH, request);
		(*table)[entry] = *--top;
	}
	top--;
	printf("cache: %d trees replaced and checked\n", REQUESTS);
}

static bool same_name(const void *symbol, const void *name)
{
	return !strcmp(symbol, name);
}

static uint64_t hash_of(const char *name)
{
	uint64_t hash = 0;

	while (*name)
		hash = hash * 31 + *name++;
	return hash;
}

static void push_symbol(struct kgc_weak_set *symbols, const char *name)
{
	size_t size = strlen(name) + 1;
	void *symbol = memcpy(push_new(KGC_KIND_POINTER_FREE, size), name, size);

	top[-1] = kgc_weak_set_add(thread, symbols, hash_of(name), same_name, symbol);
	check(top[-1], "interning");
}

static void run_symbols(void)
{
	struct kgc_weak_set *symbols = kgc_weak_set_new(heap);

	check(symbols, "making the symbol table");
	push_symbol(symbols, "lambda");
	push_symbol(symbols, "unused");
	top--;
	collect();
	push_symbol(symbols, "lambda");
	check(top[-1] == top[-2], "finding a symbol again");
	check(!kgc_weak_set_find(heap, symbols, hash_of("unused"), same_name, "unused"),
	      "forgetting a symbol");
	top -= 2;
	kgc_weak_set_free(heap, symbols);
	puts("symbols: one kept, one forgotten");
}

static void close_port(void *port, void *closed)
{
	*(uintptr_t *)closed = sum(port);
}

static void run_finalizer(void)
{
	uintptr_t closed = 0;
	struct kgc_finalizer finalizer = { close_port, &closed, KGC_FINALIZE_UNORDERED };
	void **weak = top, **port = top + 1;

	push(NULL);
	push_tree(1, 21);
	*weak = kgc_ref_new(thread, weak_kind, *port, NULL);
	check(*weak && !kgc_set_finalizer(heap, *port, &finalizer, NULL), "opening a port");
	collect();
	check(kgc_ref_get(heap, *weak) == *port, "keeping a weak reference");

	top--;
	collect();
	check(kgc_ref_take(heap) == *weak && !kgc_ref_get(heap, *weak), "clearing it");
	check(kgc_run_finalizers(thread, SIZE_MAX) == 1 && closed == 42, "closing the port");
	top--;
	puts("port: weak reference cleared, finalizer run");
}

static void free_code(void *code, void *unloaded)
{
	free(code);
	*(bool *)unloaded = true;
}

/* Byte code with a constant in it: one byte of opcode, then an unaligned pointer. */
static void run_code(void)
{
	static const uint32_t constants[] = { 1, 1 };
	bool unloaded = false;
	char *code = calloc(1, 1 + sizeof(void *));
	struct kgc_code unit = {
		code, code + 1 + sizeof(void *), constants, 0, free_code, &unloaded
	};
	void *constant;

	check(code, "compiling");
	push_tree(3, 5);
	memcpy(code + 1, &top[-1], sizeof(void *));
	check(!kgc_add_code(heap, &unit), "adding the code");
	check(!kgc_collect(thread, KGC_PAUSE_YOUNG, 0), "collecting");
	memcpy(&constant, code + 1, sizeof(void *));
	check(constant == top[-1] && sum(constant) == 40, "running the code");

	top--;
	collect();
	check(unloaded, "unloading the code");
	puts("code: unloaded with its constant");
}

int main(int argc, char **argv)
{
	bool moving = argc == 2 && !strcmp(argv[1], "--moving");
	bool help = argc == 2 && !strcmp(argv[1], "--help");

	if (argc > 1 && !moving) {
		fputs("usage: kgc-example [--moving]\n", help ? stdout : stderr);
		return help ? 0 : 2;
	}
	start(moving ? KGC_HEAP_MOVING : 0);
	run_cache();
	run_symbols();
	run_finalizer();
	run_code();
	check(!kgc_heap_verify(thread), "verifying the heap");
	printf("ok: %llu collections of a %s heap on the %s back end\n",
	       kgc_heap_status(heap)->collections, moving ? "moving" : "non-moving",
	       kgc_heap_backend(heap));
	kgc_detach(thread);
	return kgc_heap_destroy(heap) ? 1 : 0;
}
