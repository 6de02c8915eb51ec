// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"

#define MAX_WATCHED (1 << 18)
#define BLOB_WORDS (BLOB_SIZE / sizeof(GC_word))

struct tree {
	struct tree *left, *right;
	GC_hidden_pointer self;
};

static GC_hidden_pointer *watched;
static int nr_watched;
int nr_finalized;

NOINLINE void scrub(void)
{
	char area[32 * KIB];

	explicit_bzero(area, sizeof(area));
}

void collect(void)
{
	scrub();
	GC_gcollect();
}

void churn(unsigned int collections)
{
	GC_word goal = GC_get_gc_no() + collections;

	scrub();
	for (size_t size = 8; GC_get_gc_no() < goal; size = size % 400 + 8) {
		memset(GC_malloc(size), 0xa5, size);
		memset(GC_malloc_atomic(size), 0xa5, size);
	}
}

void finish_cycle(void)
{
	while (GC_collect_a_little())
		sched_yield();
}

void count_finalized(void *object, void *unused)
{
	nr_finalized++;
}

void *watch(void *object)
{
	int i = __atomic_fetch_add(&nr_watched, 1, __ATOMIC_RELAXED);

	if (i >= MAX_WATCHED)
		abort();
	watched[i] = GC_HIDE_POINTER(object);
	if (GC_general_register_disappearing_link((void **)&watched[i], GC_base(object)))
		abort();
	return object;
}

/* From malloc, so that the table adds nothing to the roots. */
__attribute__((constructor)) static void watch_init(void)
{
	watched = calloc(MAX_WATCHED, sizeof(*watched));
}

void *blob(void)
{
	GC_word *words = GC_malloc_atomic(BLOB_SIZE);

	for (size_t i = 0; i < BLOB_WORDS; i++)
		words[i] = GC_HIDE_POINTER(words + i);
	return watch(words);
}

bool blob_intact(const void *blob)
{
	const GC_word *words = blob;

	for (size_t i = 0; i < BLOB_WORDS; i++)
		if (words[i] != GC_HIDE_POINTER(words + i))
			return false;
	return true;
}

int alive(void)
{
	int count = 0;

	for (int i = 0; i < nr_watched; i++)
		count += !!watched[i];
	return count;
}

int survivors(void)
{
	churn(3);
	collect();
	collect();
	return alive();
}

struct tree *tree(int depth)
{
	struct tree *node = GC_malloc(sizeof(*node));

	node->self = GC_HIDE_POINTER(node);
	if (depth) {
		node->left = tree(depth - 1);
		node->right = tree(depth - 1);
	}
	return node;
}

long tree_count(const struct tree *node)
{
	if (!node || node->self != GC_HIDE_POINTER(node))
		return 0;
	return 1 + tree_count(node->left) + tree_count(node->right);
}

int run_captured(void (*fn)(void), char *text, size_t size)
{
	int fd = memfd_create("stderr", 0);
	int pid = fork();
	ssize_t length;
	int status;

	if (!pid) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){});
		dup2(fd, STDERR_FILENO);
		fn();
		_exit(0);
	}
	status = reap(pid);
	length = pread(fd, text, size - 1, 0);
	text[length > 0 ? length : 0] = 0;
	close(fd);
	return status;
}

long proc_status(const char *field)
{
	char key[32];

	snprintf(key, sizeof(key), "\n%s:", field);
	return task_number(0, "status", key);
}

bool on_module(void)
{
	const char *backend = getenv("KGC_BACKEND");

	return backend && !strcmp(backend, "kernel");
}
