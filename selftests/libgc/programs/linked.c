// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Linked in each of the ways that linking.sh tries. It keeps a list in every kind of root through
 * many collections, and prints the collector's version if all are whole. With an argument, a thread
 * also ends while it holds the allocation lock, which only kgc then releases.
 */
#define GC_THREADS
#include <err.h>
#include <gc/gc.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LENGTH 1000

struct node {
	struct node *next;
	long value;
};

static struct node placeholder;
static struct node *volatile in_data = &placeholder;
static struct node *volatile in_bss;
static int finalized;

static struct node *make_list(void)
{
	struct node *list = NULL;

	for (long value = 1; value <= LENGTH; value++) {
		struct node *node = GC_NEW(struct node);

		*node = (struct node){ list, value };
		list = node;
	}
	return list;
}

static void check_list(const struct node *list, const char *root)
{
	for (long value = LENGTH; value; value--, list = list->next)
		if (!list || list->value != value)
			errx(1, "the list in %s was freed", root);
}

/* Overwrites whatever the collection has freed. */
static void churn(void)
{
	for (int round = 0; round < 3; round++) {
		GC_gcollect();
		for (int i = 0; i < 100 * LENGTH; i++)
			GC_NEW(struct node)->value = -1;
	}
}

static void count(void *object, void *data)
{
	finalized++;
}

/* On a thread that ends, so that no stack or register is left with a copy. */
static void *fill_globals(void *unused)
{
	in_data = make_list();
	in_bss = make_list();
	for (int i = 0; i < 100; i++)
		GC_register_finalizer(GC_NEW(struct node), count, NULL, NULL, NULL);
	return NULL;
}

static void check_on_exit(struct node **list)
{
	check_list(*list, "a thread's stack");
}

static void *end_thread(void *unused)
{
	pthread_exit(NULL);
}

/* The clean-up gives the program unwinding data of the same name as the library's. */
static void *hold_on_stack(void *unwind)
{
	struct node *list __attribute__((cleanup(check_on_exit))) = make_list();

	churn();
	return unwind ? GC_call_with_alloc_lock(end_thread, NULL) : NULL;
}

static void run_thread(void *(*fn)(void *), void *arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, fn, arg) || pthread_join(thread, NULL))
		errx(1, "cannot run a thread");
}

int main(int argc, char **argv)
{
	unsigned int version = GC_get_version();
	struct node *on_stack;
	int status;
	pid_t child;

	GC_set_handle_fork(1);
	GC_INIT();
	on_stack = make_list();
	run_thread(fill_globals, NULL);
	run_thread(hold_on_stack, argv[1]);

	child = fork();
	churn();
	check_list(on_stack, "the first stack");
	check_list(in_data, "initialized data");
	check_list(in_bss, "zeroed data");
	GC_invoke_finalizers();
	if (finalized < 90)
		errx(1, "only %d of 100 dead objects were finalized", finalized);
	if (!child)
		return 0;
	if (waitpid(child, &status, 0) != child || status)
		errx(1, "the child failed");
	printf("%u.%u.%u\n", version >> 16, version >> 8 & 255, version & 255);
	return 0;
}
